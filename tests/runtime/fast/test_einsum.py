import numpy as np
import pytest

import graphtool as gt


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("abc,cde->abde", (2, 17, 8), (8, 3, 5)),
        ("aecd,abcd->acbe", (2, 18, 3, 4), (2, 17, 3, 4)),
        ("acbe,aecd->abcd", (2, 3, 17, 6), (2, 6, 3, 4)),
        ("abcd,cde->abe", (1, 20, 3, 4), (3, 4, 9)),
        ("...ij,...jk->...ki", (2, 17, 3), (2, 3, 5)),
        ("i,j->ji", (17,), (6,)),
        ("i,i->", (7,), (7,)),
        ("...ij,...jk->...ik", (1, 17, 3), (2, 3, 5)),
        ("ii,ij->j", (4, 4), (4, 5)),
        ("ij,k->ik", (4, 3), (5,)),
    ],
)
def test_a_repeated_einsum_keeps_its_results(equation, left, right, is_constant, backend, replays):
    rng = np.random.default_rng(0)
    weights = rng.standard_normal(right, np.float32)
    with gt.Graph().as_default() as graph:
        x = gt.placeholder(gt.float32, left)
        y = gt.constant(weights) if is_constant else gt.placeholder(gt.float32, right)
        z = gt.raw_ops.Relu(features=gt.raw_ops.Einsum(inputs=[x, y], equation=equation) + 0.5)
    session = gt.Session(graph)
    for _ in range(6):
        value = rng.standard_normal(left, np.float32)
        result = session.run(z, {x: value} if is_constant else {x: value, y: weights})
        np.testing.assert_allclose(result, np.maximum(np.einsum(equation, value, weights) + 0.5, 0), atol=1e-4)
    assert replays
