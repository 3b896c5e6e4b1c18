"""Reductions of the rows that share a segment id: sorted, unsorted, and sparse, which gathers the rows first."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import is_integer, known_size_from, size_from, widened
from graphtool.ops.families.reduce._identities import finite_range, value_range
from graphtool.ops.families.reduce._scatter import check_indices, combine_rows
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Shape, merge, merge_dim, with_rank, with_rank_at_least

_COMBINERS: dict[str, np.ufunc] = {"Max": np.maximum, "Min": np.minimum, "Prod": np.multiply, "Sum": np.add}
_SORTED = {f"Segment{kind}": kind for kind in (*_COMBINERS, "Mean")}
_COUNTED = {f"Segment{kind}V2": kind for kind in _COMBINERS}
_UNSORTED = {f"UnsortedSegment{kind}": kind for kind in _COMBINERS}
_SPARSE_KINDS = ("Mean", "SqrtN", "Sum")
_SPARSE = {f"SparseSegment{kind}{suffix}": kind for kind in _SPARSE_KINDS for suffix in ("", "WithNumSegments")}
_SPARSE_GRADIENTS = {f"SparseSegment{kind}Grad": kind for kind in _SPARSE_KINDS}
_COMPACT_GRADIENTS = {f"{op}V2": kind for op, kind in _SPARSE_GRADIENTS.items()}


def _combined(rows: Array, ids: Array, count: int, kind: str, extremes: tuple[Any, Any]) -> Array:
    start = {"Max": extremes[0], "Min": extremes[1], "Prod": 1}.get(kind, 0)
    return combine_rows(widened(rows), ids, count, _COMBINERS.get(kind, np.add), start)


def _segment_sizes(ids: Array, count: int, rank: int) -> Array:
    """Return how many rows each segment has, shaped to broadcast against rows of this rank."""
    check_allocation((count,), np.dtype(np.intp).itemsize)
    return np.bincount(ids.astype(np.intp), minlength=count).reshape((count,) + (1,) * (rank - 1))


def _averaged(sums: Array, ids: Array, kind: str) -> Array:
    """Divide each segment's row by what a mean or SqrtN asks for."""
    if kind not in ("Mean", "SqrtN"):
        return sums
    sizes = np.maximum(_segment_sizes(ids, len(sums), sums.ndim), 1)
    if is_integer(sums):
        return np.asarray((sums - np.fmod(sums, sizes)) // sizes)
    return np.asarray(sums / (np.sqrt(sizes) if kind == "SqrtN" else sizes).astype(sums.dtype))


def _sorted_segment_count(ids: Array) -> int:
    if (ids[1:] < ids[:-1]).any():
        raise OpError("segment ids are not increasing")
    if ids.size and ids[0] < 0:
        raise OpError(f"segment ids must be >= 0, but the first is {ids[0]}")
    return int(ids[-1]) + 1 if ids.size else 0


def _rows_like(data: Shape, count: Dim) -> Shape:
    with_rank_at_least(data, 1, "data")
    return data and (count, *data[1:])


@kernel(*_SORTED)
def sorted_segments(data: Array, ids: Array, *, op: str) -> Array:
    with_rank_at_least(data.shape, 1, "data")
    merge_dim(len(data), with_rank(ids.shape, 1, "segment_ids")[0], "the numbers of rows and segment ids")
    kind, count = _SORTED[op], _sorted_segment_count(ids)
    result = _combined(data, ids, count, kind, value_range(data))
    if kind in ("Max", "Min"):
        return np.where(_segment_sizes(ids, count, data.ndim) > 0, result, 0)
    return _averaged(result, ids, kind)


@shape_rule(*_SORTED)
def sorted_segments_shape(data: Fact, ids: Fact) -> Shape:
    with_rank(ids.dims, 1, "segment_ids")
    return _rows_like(data.dims, None)


def _unsorted_shape(data: Shape, ids: Shape, count: Dim) -> Shape:
    if data is None or ids is None:
        return None
    merge(data[: len(ids)], ids, "the leading dimensions of data and the shape of segment_ids")
    return (count, *data[len(ids) :])


@kernel(*_UNSORTED, *_COUNTED)
def unsorted_segments(data: Array, ids: Array, num_segments: Array, *, op: str) -> Array:
    count = size_from(num_segments, "num_segments")
    _unsorted_shape(data.shape, ids.shape, count)
    rows, ids = data.reshape(ids.size, *data.shape[ids.ndim :]), ids.ravel()
    check_indices(ids, count, "segment_ids", allow_negative=True)
    if not (kept := ids >= 0).all():  # A negative id drops its row.
        rows, ids = rows[kept], ids[kept]
    return _combined(rows, ids, count, _UNSORTED.get(op) or _COUNTED[op], finite_range(data))


@shape_rule(*_UNSORTED, *_COUNTED)
def unsorted_segments_shape(data: Fact, ids: Fact, num_segments: Fact) -> Shape:
    return _unsorted_shape(data.dims, ids.dims, known_size_from(num_segments, "num_segments"))


def _check_selection(indices: Shape, ids: Shape) -> None:
    lengths = with_rank(indices, 1, "indices")[0], with_rank(ids, 1, "segment_ids")[0]
    merge_dim(*lengths, "the sizes of indices and segment_ids")


@kernel(*_SPARSE)
def sparse_segments(data: Array, indices: Array, ids: Array, num_segments: Array | None = None, *, op: str) -> Array:
    with_rank_at_least(data.shape, 1, "data")
    _check_selection(indices.shape, ids.shape)
    check_indices(indices, len(data), "indices")
    count = _sorted_segment_count(ids)
    if num_segments is not None:
        count = size_from(num_segments, "num_segments")
        check_indices(ids, count, "segment_ids")
    check_allocation((len(indices), *data.shape[1:]), data.itemsize)
    return _averaged(combine_rows(widened(data[indices]), ids, count), ids, _SPARSE[op])


@shape_rule(*_SPARSE, *_SPARSE_GRADIENTS)
def sparse_segments_shape(data: Fact, indices: Fact, ids: Fact, row_count: Fact | None = None) -> Shape:
    _check_selection(indices.dims, ids.dims)
    return _rows_like(data.dims, None if row_count is None else known_size_from(row_count, "the number of rows"))


def _gradient_rows(grad: Array, indices: Array, ids: Array, row_count: int, kind: str) -> Array:
    """Return the gradient of each gathered row."""
    with_rank_at_least(grad.shape, 1, "grad")
    _check_selection(indices.shape, ids.shape)
    check_indices(indices, row_count, "indices")
    check_indices(ids, len(grad), "segment_ids")
    check_allocation((len(ids), *grad.shape[1:]), grad.itemsize)
    return np.asarray(_averaged(widened(grad), ids, kind)[ids])


@kernel(*_SPARSE_GRADIENTS)
def sparse_segments_gradient(grad: Array, indices: Array, ids: Array, output_dim0: Array, *, op: str) -> Array:
    count = size_from(output_dim0, "output_dim0")
    return combine_rows(_gradient_rows(grad, indices, ids, count, _SPARSE_GRADIENTS[op]), indices, count)


@kernel(*_COMPACT_GRADIENTS)
def compact_gradient(grad: Array, indices: Array, ids: Array, dense_dim0: Array, *, op: str) -> tuple[Array, Array]:
    rows = _gradient_rows(grad, indices, ids, size_from(dense_dim0, "dense_output_dim0"), _COMPACT_GRADIENTS[op])
    unique, targets = np.unique(indices, return_inverse=True)
    return combine_rows(rows, targets, len(unique)), unique


@shape_rule(*_COMPACT_GRADIENTS)
def compact_gradient_shape(grad: Fact, indices: Fact, ids: Fact, dense_dim0: Fact) -> tuple[Shape, Shape]:
    with_rank(dense_dim0.dims, 0, "dense_output_dim0")
    return sparse_segments_shape(grad, indices, ids), (None,)
