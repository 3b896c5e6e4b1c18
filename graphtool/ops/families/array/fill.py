"""Ops that repeat a value or a tensor."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import (
    FIRST_PRODUCER_WITH_STRICT_SCALARS,
    scalar_entry,
    sizes_in,
    times,
    unknown_sizes,
    vector_entries,
)
from graphtool.ops.operands import (
    check_sizes,
    filled,
    scalar_of,
    scalar_or_vector_of,
    single_of,
    vector_of,
    zeros,
)
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, boxed
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, format_shape, merge_dim, with_rank


@kernel("Fill")
def fill(dims: Array, value: Array) -> Array:
    single_of(value, "the value")
    return filled(scalar_or_vector_of(dims, "dims"), value.reshape(()))


@shape_rule("Fill")
def fill_shape(dims: Fact, value: Fact, *, producer: int) -> Fact:
    if producer >= FIRST_PRODUCER_WITH_STRICT_SCALARS:
        with_rank(value.dims, 0, "the value")
    if dims.value is not None:
        check_sizes(dims.entries() or (), "fill dimensions")
    return Fact(sizes_in(dims, producer), handle=value.handle)


@kernel("Empty")
def empty(shape: Array, *, dtype: DType) -> Array:
    """Always zeros, which also serves where the contents are left open."""
    return zeros(vector_of(shape, "the shape"), dtype.numpy)


shape_rule("Empty")(Fact.as_shape)


@shape_rule("ImmutableConst")
def immutable_constant_shape(*, shape: Shape) -> Shape:
    """Its elements are in a memory-mapped package outside the graph, so it has no kernel."""
    return shape


@kernel("ZerosLike")
def zeros_like(x: Array, *, T: DType) -> Array:
    if T is not dtypes.variant:
        return zeros(x.shape, x.dtype)
    content = scalar_of(x, "a variant")
    if not hasattr(content, "zeros_like"):
        raise OpError(f"a variant that holds a {type(content).__name__} has no zero")
    return boxed(content.zeros_like())


@shape_rule("ZerosLike")
def zeros_like_shape(x: Fact) -> Fact:
    return Fact(x.dims, handle=x.handle)


@kernel("OnesLike")
def ones_like(x: Array) -> Array:
    return np.ones(x.shape, x.dtype)


shape_rule("OnesLike")(like_first)


def _one_hot_axis(axis: int, rank: int) -> int:
    if not -1 <= axis <= rank:
        raise OpError(f"expected axis to be -1 or between [0, {rank + 1}), but received {axis}")
    return rank if axis == -1 else axis


@kernel("OneHot")
def one_hot(indices: Array, depth: Array, on_value: Array, off_value: Array, *, axis: int) -> Array:
    at = _one_hot_axis(axis, indices.ndim)
    classes = scalar_of(depth, "depth")
    scalar_of(on_value, "on_value")
    scalar_of(off_value, "off_value")
    result = filled((*indices.shape[:at], classes, *indices.shape[at:]), off_value)
    # The extra leading axis makes a scalar index no special case.
    valid = ((indices >= 0) & (indices < classes))[np.newaxis]
    np.moveaxis(result, at, -1)[np.newaxis][(*np.nonzero(valid), indices[np.newaxis][valid])] = on_value
    return result


@shape_rule("OneHot")
def one_hot_shape(indices: Fact, depth: Fact, *_values: Fact, axis: int) -> Shape:
    classes = scalar_entry(depth, "depth")
    check_sizes([classes], "depth")
    if indices.dims is None:
        return None
    at = _one_hot_axis(axis, len(indices.dims))
    return (*indices.dims[:at], classes, *indices.dims[at:])


def _check_multiples(rank: int | None, multiples: Dims) -> None:
    merge_dim(rank, len(multiples), "the input's rank and the number of multiples")
    check_sizes(multiples, "multiples")


@kernel("Tile")
def tile(x: Array, multiples: Array) -> Array:
    counts = vector_of(multiples, "multiples")
    _check_multiples(x.ndim, tuple(counts))
    check_allocation([size * count for size, count in zip(x.shape, counts)], x.itemsize)
    return np.tile(x, counts)


@shape_rule("Tile")
def tile_shape(x: Fact, multiples: Fact) -> Shape:
    counts = vector_entries(multiples, "multiples")
    if counts is None:
        return unknown_sizes(x.rank)
    counts = tuple([None if count == -1 else count for count in counts])
    _check_multiples(x.rank, counts)
    return tuple(map(times, with_rank(x.dims, len(counts)), counts))


@kernel("TileGrad")
def tile_grad(dy: Array, multiples: Array) -> Array:
    counts = vector_of(multiples, "multiples")
    _check_multiples(dy.ndim, tuple(counts))
    if any(count == 0 or size % count for size, count in zip(dy.shape, counts)):
        raise OpError(f"shape {format_shape(dy.shape)} is not divisible by the multiples {format_shape(counts)}")
    tiles = dy.reshape([length for size, count in zip(dy.shape, counts) for length in (count, size // count)])
    return np.asarray(tiles.sum(tuple(range(0, tiles.ndim, 2)), dy.dtype))


@shape_rule("TileGrad")
def tile_grad_shape(dy: Fact, _multiples: Fact) -> Shape:
    return unknown_sizes(dy.rank)


def _broadcast_target(dims: Dims, target: Dims) -> Dims:
    extra = len(target) - len(dims)
    pairs = list(zip(dims, target[extra:]))
    if extra < 0 or any(wanted is not None and size not in (1, None, wanted) for size, wanted in pairs):
        raise OpError(f"unable to broadcast tensor of shape {format_shape(dims)} to shape {format_shape(target)}")
    return (*target[:extra], *[wanted if size in (1, None) else size for size, wanted in pairs])


@kernel("BroadcastTo")
def broadcast_to(x: Array, shape: Array) -> Array:
    sizes = vector_of(shape, "the shape")
    check_sizes(sizes)
    _broadcast_target(x.shape, tuple(sizes))
    check_allocation(sizes, x.itemsize)  # The view is free, but what reads it is not.
    return np.broadcast_to(x, sizes)


@shape_rule("BroadcastTo")
def broadcast_to_shape(x: Fact, shape: Fact) -> Shape:
    check_sizes(vector_entries(shape, "the shape") or ())
    target = shape.as_shape()
    return target if target is None or x.dims is None else _broadcast_target(x.dims, target)
