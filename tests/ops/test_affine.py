"""Both users of the merge: the executor's fused layers, and `optimize`."""

import numpy as np
import pytest

from graphtool import Graph, Session, optimize
from graphtool.ops.affine import merged_affine
from tests.builders import add, constant, placeholder

FEEDS = {"x:0": np.full((1, 8), 0.3, np.float32)}
STEPS = {
    "rounding": [("BiasAdd", 12582912.0), ("AddV2", -12582912.0)],
    "rounding to a grid": [("BiasAdd", 49152.0), ("Mul", 2.0), ("AddV2", -98304.0)],
    "near overflow": [("Mul", 3e38)],
    "overflow and back": [("Mul", 3e38), ("Mul", 4.0), ("Mul", 1e-38)],
    "underflow and back": [("Mul", 1e-30), ("Mul", 1e-30), ("Mul", 1e30), ("Mul", 1e30)],
    "ordinary": [("BiasAdd", 0.5), ("Mul", 3.0), ("AddV2", -1.5)],
}


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_merged_constants_give_the_plain_result(steps):
    graph = Graph()
    placeholder(graph, "x", (1, 8))
    last = add(graph, "product", "MatMul", "x", constant(graph, "w", np.eye(8, dtype=np.float32) * 2).name).name
    for index, (op, value) in enumerate(steps):
        last = add(graph, f"n{index}", op, last, constant(graph, f"c{index}", [value] * 8).name).name
    plain, session = Session(graph, fast_paths=False).run(f"{last}:0", FEEDS), Session(graph)
    for _ in range(6):
        np.testing.assert_allclose(session.run(f"{last}:0", FEEDS), plain, rtol=1e-5)
    np.testing.assert_allclose(Session(optimize(graph, last)).run(f"{last}:0", FEEDS), plain, rtol=1e-5)


def test_a_bias_and_a_batch_norm_merge():
    assert merged_affine((1.0, 4.0), (0.5, -2.0)) == (0.5, 0.0)
