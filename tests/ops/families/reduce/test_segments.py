import numpy as np
import pytest

from tests.ops.numeric_harness import compute


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("Sum", [5, 0, 4, 0]), ("Prod", [6, 1, 4, 1]), ("Max", [3, -128, 4, -128]), ("Min", [2, 127, 4, 127])],
)
def test_counted_segments_fill_gaps_with_the_identity(kind, expected):
    result = compute(f"Segment{kind}V2", np.array([2, 3, 4], np.int8), np.array([0, 0, 2]), np.array(4))
    assert result.tolist() == expected


def test_gradient_of_no_rows_is_zero():
    none = np.zeros(0, np.int32)
    assert compute("SparseSegmentMeanGrad", np.ones((2, 1)), none, none, np.array(3)).tolist() == [[0], [0], [0]]
