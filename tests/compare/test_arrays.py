import numpy as np
import pytest

from graphtool.compare.arrays import compare_arrays


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.float32([1, np.nan, np.inf]), np.float64([1.00001, np.nan, np.inf])),
        (np.array([b"a"], object), np.array(["a"])),
        (np.int32(3), np.int64(3)),
    ],
)
def test_arrays_that_agree(actual, expected):
    assert compare_arrays(np.asarray(actual), np.asarray(expected)) is None


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        ([[1.0, 2.0]], [[1.0, 2.5]], "1 of 2 values differs by up to 0.5: at [0, 1] it is 2.0, not 2.5"),
        ([np.nan], [1.0], "it is nan"),
        ([10**9], [10**9 + 1], "by up to 1"),
        ([1.0], [[1.0]], "shape [1] where [1,1]"),
        ([1.0], [1], "floats where integers"),
        (True, False, "it is True, not False"),
    ],
)
def test_arrays_that_differ(actual, expected, words):
    assert words in compare_arrays(np.array(actual), np.array(expected)).description
