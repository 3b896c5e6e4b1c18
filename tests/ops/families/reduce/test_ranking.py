import numpy as np
import pytest

from graphtool.ops.facts import Fact
from tests.ops.numeric_harness import compute, infer


@pytest.mark.parametrize("k", [1, 7, 50, 200])
def test_top_k_of_long_rows_keeps_ties_in_order(k):
    rows = np.random.default_rng(k).integers(0, 30, (3, 200)).astype(np.float32)
    values, positions = compute("TopK", rows, k=k)
    assert positions.tolist() == [sorted(range(200), key=lambda at: -row[at])[:k] for row in rows]
    assert values.tolist() == [sorted(row, reverse=True)[:k] for row in rows]


@pytest.mark.parametrize(("is_max_k", "values", "positions"), [(True, [[5, 9]], [[2, 0]]), (False, [[1, 2]], [[0, 1]])])
def test_approximate_top_k_is_exact_along_any_axis(is_max_k, values, positions):
    found = compute("ApproxTopK", np.array([[1.0, 9], [3, 2], [5, 4]]), k=1, reduction_dimension=0, is_max_k=is_max_k)
    assert [part.tolist() for part in found] == [values, positions]
    assert infer("ApproxTopK", Fact((3, 2)), k=1, reduction_dimension=0, aggregate_to_topk=True) == ((1, 2), (1, 2))
