"""Ops that write slices by index. `scatter_nd_into` also serves the ops that update variables."""

from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.array.gather import rows_in_bounds
from graphtool.ops.operands import vector_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge, with_rank_at_least

_TENSOR_SCATTERS: dict[str, np.ufunc | None] = {
    "ScatterNdNonAliasingAdd": np.add,
    "TensorScatterAdd": np.add,
    "TensorScatterMax": np.maximum,
    "TensorScatterMin": np.minimum,
    "TensorScatterSub": np.subtract,
    "TensorScatterUpdate": None,
}
_ROW_UPDATES: dict[str, np.ufunc | None] = {"InplaceAdd": np.add, "InplaceSub": np.subtract, "InplaceUpdate": None}


def check_scatter_shapes(target: Shape, indices: Shape, updates: Shape) -> None:
    """Refuse updates whose shape is not that of one slice of the target for each index."""
    if target is None or indices is None or not indices or (depth := indices[-1]) is None:
        return
    if depth > len(target):
        raise OpError(f"indices of length {depth} are too long for shape {format_shape(target)}")
    expected = (*indices[:-1], *target[depth:])
    if not compatible(updates, expected):
        raise OpError(
            f"updates must have shape indices.shape[:-1] + shape[{depth}:] = {format_shape(expected)}, "
            f"but has shape {format_shape(updates)}"
        )


def _effective_updates(updates: Array, combine: np.ufunc | None) -> Array:
    """A maximum or a minimum passes over an update that is NaN, though it keeps a NaN that is already there."""
    if combine not in (np.maximum, np.minimum) or updates.dtype.kind in "iub":
        return updates
    return np.where(np.isnan(updates), np.array(-np.inf if combine is np.maximum else np.inf, updates.dtype), updates)


def _combine_at(target: Array, index: tuple[Array, ...], updates: Array, combine: np.ufunc | None) -> None:
    if combine is None:
        target[index] = updates
    elif target.flags.c_contiguous:  # NumPy's unbuffered update is many times faster on single elements of a vector.
        width = prod(updates.shape[1:])
        starts = np.ravel_multi_index(index, target.shape[: len(index)]) * width
        combine.at(target.reshape(-1), (starts[:, None] + np.arange(width)).ravel(), updates.ravel())
    else:
        combine.at(target, index, updates)


def scatter_nd_into(
    target: Array, indices: Array, updates: Array, combine: np.ufunc | None = None, bad_indices_policy: str = ""
) -> None:
    """Update `target` in place: combine each indexed slice with its update, or without `combine` replace it.

    Repeated indices apply in order. Raises OpError, before anything is written, for wrong shapes or a bad index.
    """
    with_rank_at_least(target.shape, 1, "the output")
    with_rank_at_least(indices.shape, 1, "indices")
    if indices.size == 0 and updates.size == 0:
        return
    if indices.ndim == 1:  # TensorFlow reads a vector as that many indices into the first axis.
        indices = indices[:, np.newaxis]
    check_scatter_shapes(target.shape, indices.shape, updates.shape)
    depth = indices.shape[-1]
    if depth == 0 or target.size == 0:
        raise OpError(f"indices of shape {format_shape(indices.shape)} select nothing in {format_shape(target.shape)}")
    rows = indices.reshape(-1, depth)
    slices = updates.reshape(len(rows), *target.shape[depth:])
    if (good := rows_in_bounds(rows, target.shape, bad_indices_policy)) is not None:
        rows, slices = rows[good], slices[good]
    _combine_at(target, tuple(rows.T), _effective_updates(slices, combine), combine)


def _scattered(result: Array, indices: Array, updates: Array, combine: np.ufunc | None, policy: str) -> Array:
    if indices.size:  # Only the ops on variables take a vector of indices.
        with_rank_at_least(indices.shape, 2, "indices")
    scatter_nd_into(result, indices, updates, combine, policy)
    return result


@kernel("ScatterNd")
def scatter_nd(indices: Array, updates: Array, shape: Array, *, bad_indices_policy: str = "") -> Array:
    return _scattered(zeros(vector_of(shape, "the shape"), updates.dtype), indices, updates, np.add, bad_indices_policy)


@shape_rule("ScatterNd")
def scatter_nd_shape(indices: Fact, updates: Fact, shape: Fact) -> Shape:
    with_rank_at_least(updates.dims, 1, "updates")
    return tensor_scatter_shape(Fact(shape.as_shape()), indices, updates)


@kernel(*_TENSOR_SCATTERS)
def tensor_scatter(tensor: Array, indices: Array, updates: Array, *, op: str, bad_indices_policy: str = "") -> Array:
    return _scattered(tensor.copy(), indices, updates, _TENSOR_SCATTERS[op], bad_indices_policy)


@shape_rule(*_TENSOR_SCATTERS)
def tensor_scatter_shape(tensor: Fact, indices: Fact, updates: Fact) -> Shape:
    with_rank_at_least(indices.dims, 1, "indices")
    if 0 not in (updates.dims or ()):
        check_scatter_shapes(tensor.dims, indices.dims, updates.dims)
    return tensor.dims


@kernel(*_ROW_UPDATES)
def update_rows(x: Array, rows: Array, updates: Array, *, op: str) -> Array:
    """TensorFlow writes into x's own buffer; here only the result changes. Row numbers wrap around."""
    with_rank_at_least(x.shape, 1, "x")
    merge(updates.shape, (len(vector_of(rows, "i")), *x.shape[1:]), "the shapes of v and the rows that it updates")
    result = x.copy()
    if x.size:
        _combine_at(result, (rows % len(x),), updates, _ROW_UPDATES[op])
    return result


shape_rule(*_ROW_UPDATES)(like_first)
