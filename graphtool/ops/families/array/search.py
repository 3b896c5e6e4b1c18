"""Ops that find elements: the true ones, the distinct ones, those missing from another list."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import replaced, unknown_sizes
from graphtool.ops.operands import vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, normalize_axis, with_rank, with_rank_at_least

_UNIQUE = ("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")


@kernel("Where")
def where(condition: Array) -> Array:
    with_rank_at_least(condition.shape, 1, "the condition")
    return np.argwhere(condition)


@shape_rule("Where")
def where_shape(condition: Fact) -> Shape:
    return (None, condition.rank)


def _equality_codes(x: Array) -> Array:
    """Return an integer for each element, the same for equal ones. No NaN equals another."""
    if x.dtype.hasobject:
        seen: dict[Any, int] = {}
        return np.array([seen.setdefault(item, len(seen)) for item in x.flat], np.int64).reshape(x.shape)
    if x.dtype.kind in "iub":
        return x
    sortable = x if x.dtype.kind in "fc" else x.astype(np.float32)
    return np.unique(sortable.ravel(), return_inverse=True, equal_nan=False)[1].reshape(x.shape)


def _unique_axis(axes: list[int], rank: int) -> int:
    if len(axes) > 1:
        raise OpError(f"expected at most one axis, but found {axes}")
    if not axes and rank != 1:
        raise OpError(f"without an axis the input must be a vector, but is rank {rank}")
    return normalize_axis(axes[0], rank) if axes else 0


@kernel(*_UNIQUE)
def unique(x: Array, axes: Array | None = None, *, op: str) -> tuple[Array, ...]:
    """Return the distinct slices in the order in which they first appear, and which of them each slice is."""
    axis = _unique_axis([] if axes is None else vector_of(axes, "axis"), x.ndim)
    _, firsts, inverse, counts = np.unique(
        _equality_codes(x), return_index=True, return_inverse=True, return_counts=True, axis=axis
    )
    order = np.argsort(firsts)
    results = x.take(firsts[order], axis), np.argsort(order)[inverse.ravel()]
    return (*results, counts[order]) if "Counts" in op else results


@shape_rule(*_UNIQUE)
def unique_shape(x: Fact, axes: Fact | None = None, *, op: str) -> tuple[Shape, ...]:
    results: tuple[Shape, Shape]
    if axes is None or axes.dims == (0,):
        results = (None,), with_rank(x.dims, 1, "the input")
    elif x.dims is None or (axes.value is None and x.rank != 1):
        results = unknown_sizes(x.rank), (None,)
    else:
        axis = _unique_axis([] if axes.value is None else vector_of(axes.value, "axis"), len(x.dims))
        results = replaced(x.dims, axis, None), (x.dims[axis],)
    return (*results, (None,)) if "Counts" in op else results


@kernel("ListDiff")
def list_diff(x: Array, y: Array) -> tuple[Array, Array]:
    with_rank(x.shape, 1, "x")
    with_rank(y.shape, 1, "y")
    codes = _equality_codes(np.concatenate([x, y]))
    kept = np.flatnonzero(~np.isin(codes[: len(x)], codes[len(x) :]))
    return x[kept], kept


@shape_rule("ListDiff")
def list_diff_shape(x: Fact, y: Fact) -> tuple[Shape, Shape]:
    with_rank(x.dims, 1, "x")
    with_rank(y.dims, 1, "y")
    return (None,), (None,)
