"""The transforms that TensorFlow cannot run on a CPU, against those that it can."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from tests.ops.numeric_harness import compute, infer

SIGNAL = np.random.default_rng(0).normal(size=(4, 6, 2))


@pytest.mark.parametrize("kind", ["FFT", "IFFT", "RFFT", "IRFFT"])
def test_transform_over_chosen_axes_equals_that_over_the_last(kind):
    x, lengths, axes = SIGNAL if kind == "RFFT" else SIGNAL * (1 + 2j), np.array([4, 6]), np.array([0, -2])
    expected = compute(f"{kind}2D", np.moveaxis(x, 2, 0), *([lengths] if "R" in kind else []))
    result = compute(f"{kind}ND", x, lengths, axes)
    assert_allclose(np.moveaxis(result, 2, 0), expected)
    assert infer(f"{kind}ND", Fact(x.shape), Fact((2,), value=lengths), Fact((2,), value=axes)) == result.shape


def test_an_axis_is_transformed_only_once():
    with pytest.raises(OpError, match="distinct axes"):
        compute("FFTND", SIGNAL, np.array([4, 4]), np.array([0, -3]))


@pytest.mark.parametrize("op", ["FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D"])
def test_old_batch_names_are_the_same_transforms(op):
    assert_allclose(compute(f"Batch{op}", SIGNAL + 0j), compute(op, SIGNAL + 0j))
