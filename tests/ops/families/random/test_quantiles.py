import numpy as np
import pytest

from graphtool.ops.families.random.philox import Stream
from graphtool.ops.families.random.quantiles import stateless_binomial, stateless_bounded_normal
from graphtool.tensors import dtypes

SHAPE, SEED = np.array([4000, 2]), np.array([1, 2])


def test_binomial_samples_have_the_right_moments():
    samples = stateless_binomial(SHAPE, SEED, np.array([10.0, 400.0]), np.array(0.25), dtype=dtypes.int64)
    assert samples.mean(axis=0) == pytest.approx([2.5, 100], rel=0.03)
    assert samples.var(axis=0) == pytest.approx([1.875, 75], rel=0.08)


def test_a_normal_bounded_at_its_mean_is_half_normal():
    parameters = map(np.array, (1.0, [1.0, 3.0], 1.0, np.inf))
    samples = stateless_bounded_normal(SHAPE, SEED, *parameters, dtype=dtypes.float32)
    assert samples.min() >= 1
    assert samples.mean(axis=0) == pytest.approx(1 + np.array([1, 3]) * np.sqrt(2 / np.pi), rel=0.03)


def test_unseeded_streams_differ():
    assert Stream.seeded(0, 0) != Stream.seeded(0, 0)
