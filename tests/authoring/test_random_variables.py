import numpy as np
import pytest
from scipy import special, stats

import graphtool as gt
from graphtool import Bernoulli, Categorical, GraphError, Normal, Uniform

LOGITS = np.array([0.0, 1.0, -1.0])
MASSES = special.softmax(LOGITS)
FAMILIES = [
    (Normal, {"loc": 1.0, "scale": 2.0}, stats.norm(1, 2), [-1, 0.5]),
    (Uniform, {"low": -1.0, "high": 3.0}, stats.uniform(-1, 4), [-2, 0.5, 4]),
    (Bernoulli, {"probs": 0.3}, stats.bernoulli(0.3), [0, 1]),
    (Bernoulli, {"probs": 1.0}, stats.bernoulli(1), [0, 1]),
    (Bernoulli, {"logits": 2.0}, stats.bernoulli(special.expit(2)), [0, 1]),
    (Categorical, {"logits": LOGITS}, stats.rv_discrete(values=(range(3), MASSES)), [0, 2, 3]),
    (Categorical, {"probs": [0.5, 0, 0.5]}, stats.rv_discrete(values=(range(3), [0.5, 0, 0.5])), [0, 1]),
]


@pytest.mark.parametrize(("family", "parameters", "reference", "points"), FAMILIES)
def test_log_prob_agrees_with_scipy(evaluate, family, parameters, reference, points):
    expected = (reference.logpdf if hasattr(reference, "logpdf") else reference.logpmf)(points)
    np.testing.assert_allclose(evaluate(lambda: family(**parameters).log_prob(points)), expected, rtol=1e-5)


@pytest.mark.parametrize(("family", "parameters", "reference", "_points"), FAMILIES)
def test_samples_have_the_right_moments(session, family, parameters, reference, _points):
    gt.set_random_seed(1)
    samples = family(**parameters, sample_shape=20_000).eval()
    np.testing.assert_allclose([samples.mean(), samples.std()], [reference.mean(), reference.std()], atol=0.04)


def test_shapes_dtypes_and_given_values(session):
    batch = Normal(np.zeros(3), [[1], [2]], sample_shape=5)
    classes = Categorical(np.zeros((2, 4), np.float32), sample_shape=[7])
    assert (batch.shape, batch.dtype, classes.shape, classes.dtype) == ([5, 2, 3], gt.float64, [7, 2], gt.int32)
    assert classes.log_prob(classes).shape == [7, 2] and (Normal(0, 1, value=4) + 1).eval() == 5
    with pytest.raises(GraphError, match="a sample has"):
        Normal(0, 1, value=[1, 2])
    with pytest.raises(GraphError, match="either logits or probs"):
        Bernoulli()
