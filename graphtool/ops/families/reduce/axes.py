"""Reductions over axes, and the positions of extremes."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import conjugated, is_integer, scalar_integer, widened
from graphtool.ops.families.reduce._identities import value_range
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, format_shape, normalize_axis, with_rank

Axes = tuple[int, ...]
_FIRST_PRODUCER_WITH_FLAT_AXES = 21
_LONG_SUM = 2**13


def _sum(x: Array, axes: Axes, keep: bool) -> Array:
    # NumPy sums pairwise only along the contiguous axis. Along others, a long float32 sum would drift.
    if x.size > _LONG_SUM and x.dtype == np.float32:
        run = prod([x.shape[axis] for axis in axes if x.strides[axis] != x.itemsize])
        if run > _LONG_SUM:
            return np.asarray(x.sum(axes, np.float64, keepdims=keep), np.float32)
    return np.asarray(x.sum(axes, x.dtype, keepdims=keep))


def _mean(x: Array, axes: Axes, keep: bool) -> Array:
    count = prod([x.shape[axis] for axis in axes])
    if not is_integer(x):
        return np.asarray(_sum(x, axes, keep) / count)
    total: Array = x.sum(axes, keepdims=keep)  # In 64 bits, as in TensorFlow.
    return np.asarray((total - np.fmod(total, count)) // count)


_REDUCTIONS: dict[str, Callable[[Array, Axes, bool], Any]] = {
    "All": lambda x, axes, keep: x.all(axes, keepdims=keep),
    "Any": lambda x, axes, keep: x.any(axes, keepdims=keep),
    "EuclideanNorm": lambda x, axes, keep: np.sqrt(_sum(x * conjugated(x), axes, keep)),
    "Max": lambda x, axes, keep: x.max(axes, keepdims=keep, initial=value_range(x)[0]),
    "Mean": _mean,
    "Min": lambda x, axes, keep: x.min(axes, keepdims=keep, initial=value_range(x)[1]),
    "Prod": lambda x, axes, keep: x.prod(axes, x.dtype, keepdims=keep),
    "Sum": _sum,
}


def _reduced_axes(indices: Array, rank: int) -> Axes:
    axes = indices.ravel().tolist()
    for axis in axes:
        if not -rank <= axis < rank:
            raise OpError(f"invalid reduction dimension {axis} for input with {rank} dimensions")
    return tuple([axis % rank for axis in axes])


@kernel(*_REDUCTIONS)
def reduction(x: Array, indices: Array, *, keep_dims: bool, op: str) -> Array:
    axes = _reduced_axes(indices, x.ndim)
    if len(set(axes)) < len(axes):
        raise OpError(f"the axes {indices.tolist()} contain a duplicate dimension")
    if x.size == 0:  # Reducing an empty axis away makes elements out of nothing.
        check_allocation([size for axis, size in enumerate(x.shape) if axis not in axes], x.itemsize)
    return np.asarray(_REDUCTIONS[op](widened(x), axes, keep_dims))


def _shape_after_unknown_axes(x: Fact, indices: Fact, keep_dims: bool) -> Shape:
    if x.dims is None:
        return None
    if keep_dims:
        return tuple([1 if size == 1 else None for size in x.dims])
    entries = indices.entries()
    return None if entries is None or len(entries) > len(x.dims) else (None,) * (len(x.dims) - len(entries))


@shape_rule(*_REDUCTIONS)
def reduction_shape(x: Fact, indices: Fact, *, keep_dims: bool, op: str, producer: int) -> Fact | Shape:
    if producer >= _FIRST_PRODUCER_WITH_FLAT_AXES and (indices.rank or 0) > 1:
        raise OpError(f"the axes must be at most rank 1 but are rank {indices.rank}")
    if x.dims is None or indices.value is None:
        return _shape_after_unknown_axes(x, indices, keep_dims)
    axes = _reduced_axes(indices.value, len(x.dims))
    dims = tuple([1 if axis in axes else size for axis, size in enumerate(x.dims) if keep_dims or axis not in axes])
    if op == "Prod" and axes and 0 in (x.partial or ()):
        return Fact(dims, value=np.zeros((1,) * len(dims), np.int64))
    return dims


@kernel("ArgMax", "ArgMin")
def arg_extreme(x: Array, dimension: Array, *, op: str) -> Array:
    axis = normalize_axis(scalar_integer(dimension, "dimension"), x.ndim)
    if x.shape[axis] == 0:
        raise OpError(f"reduction axis {axis} is empty in shape {format_shape(x.shape)}")
    x = widened(x)
    if x.dtype.kind == "f" and np.isnan(x).any():  # NumPy would pick the NaN; TensorFlow passes over it.
        x = np.where(np.isnan(x), -np.inf if op == "ArgMax" else np.inf, x)
    return np.asarray(x.argmax(axis) if op == "ArgMax" else x.argmin(axis))


@shape_rule("ArgMax", "ArgMin")
def arg_extreme_shape(x: Fact, dimension: Fact) -> Shape:
    with_rank(dimension.dims, 0, "dimension")
    if x.dims is None:
        return None
    axis = dimension.integer()
    if axis is None or len(x.dims) <= 1:
        return (None,) * (len(x.dims) - 1)
    axis = normalize_axis(axis, len(x.dims))
    return x.dims[:axis] + x.dims[axis + 1 :]
