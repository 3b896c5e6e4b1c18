"""The Levenshtein distance between sequences that are the innermost rows of sparse tensors."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array.gather import rows_in_bounds
from graphtool.ops.families.sparse._tensor import Sparse, count_and_rank, distinct_rows
from graphtool.ops.operands import zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Shape, merge_dim


def _levenshtein(first: Array, second: Array) -> int:
    shorter, longer = sorted((first, second), key=len)
    steps = np.arange(len(longer) + 1)
    costs = steps
    for item in shorter[:, np.newaxis]:  # NumPy would strip the trailing zero bytes of a bare string.
        without_insertions = np.append(costs[0] + 1, np.minimum(costs[1:] + 1, costs[:-1] + (longer != item)))
        costs = np.minimum.accumulate(without_insertions - steps) + steps
    return int(costs[-1])


def _sequences(values: Array, owners: Array, count: int) -> list[Array]:
    ends = np.cumsum(np.bincount(owners, minlength=count))
    return np.split(values[np.argsort(owners, kind="stable")], ends)[:-1]


def _check_ranks(hypothesis: Dim, truth: Dim) -> None:
    rank = merge_dim(hypothesis, truth, "the ranks of hypothesis and truth")
    if rank is not None and rank < 2:
        raise OpError(f"the sparse tensors must be at least rank 2 but are rank {rank}")


@kernel("EditDistance")
def edit_distance(*parts: Array, normalize: bool) -> Array:
    hypothesis, truth = Sparse.of(*parts[:3]), Sparse.of(*parts[3:])
    _check_ranks(len(hypothesis.shape), len(truth.shape))
    result = zeros(np.maximum(hypothesis.shape, truth.shape)[:-1].tolist(), np.dtype(np.float32))
    places, owners = distinct_rows(np.concatenate([hypothesis.indices, truth.indices])[:, :-1])
    rows_in_bounds(places, result.shape, "ERROR")
    hypotheses = _sequences(hypothesis.values, owners[: len(hypothesis.values)], len(places))
    truths = _sequences(truth.values, owners[len(hypothesis.values) :], len(places))
    distances = np.array(list(map(_levenshtein, hypotheses, truths)), np.float32)
    result[tuple(places.T)] = distances / list(map(len, truths)) if normalize else distances
    return result


@shape_rule("EditDistance")
def edit_distance_shape(*parts: Fact) -> Shape:
    _check_ranks(count_and_rank(*parts[:3])[1], count_and_rank(*parts[3:])[1])
    first, second = parts[2].as_shape(), parts[5].as_shape()
    if first is None or second is None:
        return None
    return tuple([None if a is None or b is None else max(a, b) for a, b in zip(first[:-1], second[:-1])])
