"""Ops that pick slices by index."""

from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import carried, scalar_entry, unknown_sizes
from graphtool.ops.operands import check_indices, scalar_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, format_shape, merge, normalize_axis, with_rank_at_least


def _batch_rank(batch_dims: int, indices_rank: int) -> int:
    if abs(batch_dims) > indices_rank:
        raise OpError(f"expected batch_dims in the range [{-indices_rank}, {indices_rank}], but got {batch_dims}")
    return batch_dims + indices_rank if batch_dims < 0 else batch_dims


def _gather_axes(params: Dims, indices: Dims, axis: int, batch_dims: int) -> tuple[int, int]:
    """Return the axis and the number of batch axes, counted from the front."""
    axis, batch_dims = normalize_axis(axis, len(params)), _batch_rank(batch_dims, len(indices))
    if batch_dims > axis:
        raise OpError(f"batch_dims ({batch_dims}) must be less than or equal to axis ({axis})")
    return axis, batch_dims


def gather_along(params: Array, indices: Array, axis: int = 0, batch_dims: int = 0) -> Array:
    """Return a new array of the slices at `indices` along an axis. The first `batch_dims` axes pair up."""
    axis, batch_dims = _gather_axes(params.shape, indices.shape, axis, batch_dims)
    batch, inner = params.shape[:batch_dims], params.shape[axis + 1 :]
    merge(batch, indices.shape[:batch_dims], "the batch shapes of params and indices")
    shape = (*params.shape[:axis], *indices.shape[batch_dims:], *inner)
    if 0 in shape:
        return np.empty(shape, params.dtype)
    check_indices(indices, params.shape[axis])
    if indices.ndim == 0:
        return params[(*(slice(None),) * axis, indices.item(), ...)].copy()
    check_allocation(shape, params.itemsize)
    if not batch:
        return params.take(indices, axis)
    rows = params.reshape(prod(batch), -1, params.shape[axis], prod(inner))
    batches, outer = np.arange(rows.shape[0])[:, None, None], np.arange(rows.shape[1])[:, None]
    return rows[batches, outer, indices.reshape(len(rows), 1, -1)].reshape(shape)


@kernel("Gather", "GatherV2")
def gather(params: Array, indices: Array, axis: Array | None = None, *, batch_dims: int = 0) -> Array:
    return gather_along(params, indices, 0 if axis is None else scalar_of(axis, "the axis"), batch_dims)


@shape_rule("Gather", "GatherV2")
def gather_shape(params: Fact, indices: Fact, axis: Fact | None = None, *, batch_dims: int = 0) -> Fact:
    with_rank_at_least(params.dims, 1, "params")
    position = 0 if axis is None else scalar_entry(axis, "the axis")
    if params.dims is None or indices.dims is None:
        return Fact(None)
    if position is None:
        return Fact(
            unknown_sizes(len(params.dims) + len(indices.dims) - 1 - _batch_rank(batch_dims, len(indices.dims)))
        )
    position, batch_dims = _gather_axes(params.dims, indices.dims, position, batch_dims)
    dims = (*params.dims[:position], *indices.dims[batch_dims:], *params.dims[position + 1 :])
    chosen = indices.value
    if params.partial is None or chosen is None or np.any((chosen < 0) | (chosen >= len(params.partial))):
        return Fact(dims, handle=params.handle)
    return carried(params, dims, lambda elements: elements[chosen])


def rows_in_bounds(rows: Array, shape: tuple[int, ...], bad_indices_policy: str) -> Array | None:
    """Check a matrix of indices into `shape`. If the policy lets bad rows pass, return a mask of the good ones."""
    if bad_indices_policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise OpError(f"bad_indices_policy must be DEFAULT, ERROR or IGNORE, but is {bad_indices_policy!r}")
    inside = (rows >= 0) & (rows < np.array(shape[: rows.shape[1]], np.int64))
    if inside.all():
        return None
    good = np.asarray(inside.all(axis=1))
    if bad_indices_policy != "IGNORE":
        bad = int(good.argmin())
        raise OpError(f"indices[{bad}] = {rows[bad].tolist()} does not index into shape {format_shape(shape)}")
    return good


def _check_index_depth(depth: int, rank: int) -> None:
    if depth > rank:
        raise OpError(f"index innermost dimension length must be <= params rank, but saw {depth} vs. {rank}")


@kernel("GatherNd")
def gather_nd(params: Array, indices: Array, *, bad_indices_policy: str = "") -> Array:
    with_rank_at_least(params.shape, 1, "params")
    with_rank_at_least(indices.shape, 1, "indices")
    *outer, depth = indices.shape
    _check_index_depth(depth, params.ndim)
    shape = (*outer, *params.shape[depth:])
    check_allocation(shape, params.itemsize)
    if params.size == 0 and prod(outer):
        raise OpError(f"requested more than 0 entries, but params is empty, with shape {format_shape(params.shape)}")
    if depth == 0:
        return np.broadcast_to(params, shape).copy()
    rows = indices.reshape(-1, depth)
    good = rows_in_bounds(rows, params.shape, bad_indices_policy)
    if good is None:
        gathered: Array = params[tuple(rows.T)]
        return gathered.reshape(shape)
    result = zeros((len(rows), *params.shape[depth:]), params.dtype)
    result[good] = params[tuple(rows[good].T)]
    return result.reshape(shape)


@shape_rule("GatherNd")
def gather_nd_shape(params: Fact, indices: Fact) -> Shape:
    with_rank_at_least(indices.dims, 1, "indices")
    if params.dims is None or indices.dims is None or (depth := indices.dims[-1]) is None:
        return None
    _check_index_depth(depth, len(params.dims))
    return (*indices.dims[:-1], *params.dims[depth:])
