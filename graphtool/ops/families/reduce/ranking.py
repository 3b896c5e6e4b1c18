"""Ops that order the elements of each row."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import is_integer, known_size_from, scalar_integer, size_from, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Shape, merge_dim, normalize_axis, with_rank, with_rank_at_least

_SHORT_ROW = 64  # Up to this length, sorting a whole row is quicker than selecting from it first.


def _descending_keys(x: Array) -> Array:
    return ~x if is_integer(x) else -widened(x)  # Negating would overflow the least integer.


def _first_in_order(keys: Array, k: int) -> Array:
    """Return the positions of each row's `k` least keys, in order. Of equal keys the earlier comes first."""
    length = keys.shape[-1]
    if length <= _SHORT_ROW or not 0 < k <= length // 4 or keys.size == 0 or np.isnan(keys).any():
        return np.argsort(keys, axis=-1, kind="stable")[..., :k]
    if k == 1:
        return np.asarray(keys.argmin(axis=-1, keepdims=True))
    last = np.partition(keys, k - 1, axis=-1)[..., k - 1 : k]
    chosen = keys <= last
    surplus = np.count_nonzero(chosen, axis=-1, keepdims=True) - k
    if surplus.any():
        tied = keys == last
        chosen &= ~tied | (np.cumsum(tied[..., ::-1], axis=-1)[..., ::-1] > surplus)
    positions = (np.flatnonzero(chosen) % length).reshape(*keys.shape[:-1], k)
    order = np.argsort(np.take_along_axis(keys, positions, -1), axis=-1, kind="stable")
    return np.take_along_axis(positions, order, -1)


def _top_shape(dims: Shape, k: Dim) -> Shape:
    with_rank_at_least(dims, 1, "input")
    if dims and dims[-1] is not None and k is not None and dims[-1] < k:
        raise OpError(f"input must have at least k columns, but has {dims[-1]} where k is {k}")
    return dims and (*dims[:-1], k)


@kernel("TopK")
def top_k(x: Array, *, k: int) -> tuple[Array, Array]:
    _top_shape(x.shape, k)
    positions = _first_in_order(_descending_keys(x), k)
    return np.take_along_axis(x, positions, -1), positions


@shape_rule("TopK")
def top_k_shape(x: Fact, *, k: Dim) -> tuple[Shape, Shape]:
    dims = _top_shape(x.dims, k)
    return dims, dims


@kernel("TopKV2")
def top_k_v2(x: Array, k: Array) -> tuple[Array, Array]:
    return top_k(x, k=size_from(k, "k"))


@shape_rule("TopKV2")
def top_k_v2_shape(x: Fact, k: Fact) -> tuple[Shape, Shape]:
    return top_k_shape(x, k=known_size_from(k, "k"))


@kernel("ApproxTopK")
def approximate_top_k(x: Array, *, k: int, reduction_dimension: int, is_max_k: bool) -> tuple[Array, Array]:
    """The exact answer meets any recall target."""
    axis = normalize_axis(reduction_dimension, x.ndim)
    rows = x.swapaxes(axis, -1)
    _top_shape(rows.shape, k)
    positions = _first_in_order(_descending_keys(rows) if is_max_k else widened(rows), k).swapaxes(axis, -1)
    return np.take_along_axis(x, positions, axis), positions


@shape_rule("ApproxTopK")
def approximate_top_k_shape(
    x: Fact, *, k: int, reduction_dimension: int, aggregate_to_topk: bool
) -> tuple[Shape, Shape]:
    if x.dims is None:
        return None, None
    axis = normalize_axis(reduction_dimension, len(x.dims))
    dims = (*x.dims[:axis], k if aggregate_to_topk else None, *x.dims[axis + 1 :])
    return dims, dims


def _in_top_k_shape(predictions: Shape, targets: Shape) -> Shape:
    batches = with_rank(predictions, 2, "predictions")[0], with_rank(targets, 1, "targets")[0]
    return (merge_dim(*batches, "the numbers of predictions and targets"),)


@kernel("InTopK")
def in_top_k(predictions: Array, targets: Array, *, k: int) -> Array:
    _in_top_k_shape(predictions.shape, targets.shape)
    if predictions.size == 0:
        return np.zeros(targets.shape, bool)
    valid = (targets >= 0) & (targets < predictions.shape[1]) & np.isfinite(predictions).all(axis=1)
    scores = np.take_along_axis(predictions, np.where(valid, targets, 0)[:, None], 1)
    return np.asarray(valid & (np.count_nonzero(predictions > scores, axis=1) < k))


@kernel("InTopKV2")
def in_top_k_v2(predictions: Array, targets: Array, k: Array) -> Array:
    return in_top_k(predictions, targets, k=scalar_integer(k, "k"))


@shape_rule("InTopK", "InTopKV2")
def in_top_k_shape(predictions: Fact, targets: Fact, *_k: Fact) -> Shape:
    return _in_top_k_shape(predictions.dims, targets.dims)


def _nth_element_shape(dims: Shape, n: Dim) -> Shape:
    with_rank_at_least(dims, 1, "input")
    if dims and dims[-1] is not None and n is not None and dims[-1] <= n:
        raise OpError(f"input must have last dimension > n = {n}, but it is {dims[-1]}")
    return dims and dims[:-1]


@kernel("NthElement")
def nth_element(x: Array, n: Array, *, reverse: bool) -> Array:
    position = size_from(n, "n")
    _nth_element_shape(x.shape, position)
    if reverse:
        position = x.shape[-1] - 1 - position
    return np.partition(widened(x), position, axis=-1)[..., position]


@shape_rule("NthElement")
def nth_element_shape(x: Fact, n: Fact) -> Shape:
    return _nth_element_shape(x.dims, known_size_from(n, "n"))


@kernel("LowerBound", "UpperBound")
def bound(sorted_inputs: Array, values: Array, *, op: str) -> Array:
    batches = with_rank(sorted_inputs.shape, 2, "sorted_inputs")[0], with_rank(values.shape, 2, "values")[0]
    merge_dim(*batches, "the leading dimensions of sorted_inputs and values")
    # A binary search of all rows at once; NumPy's own takes a single row.
    first = np.zeros(values.shape, np.intp)
    remaining = np.full(values.shape, sorted_inputs.shape[1])
    while (searching := remaining > 0).any():
        half = remaining // 2
        middle = np.take_along_axis(sorted_inputs, np.where(searching, first + half, 0), 1)
        beyond = searching & (middle < values if op == "LowerBound" else ~(values < middle))
        first += beyond * (half + 1)
        remaining = np.where(beyond, remaining - half - 1, half)
    return first


@shape_rule("LowerBound", "UpperBound")
def bound_shape(sorted_inputs: Fact, values: Fact) -> Shape:
    with_rank(sorted_inputs.dims, 2, "sorted_inputs")
    return with_rank(values.dims, 2, "values")
