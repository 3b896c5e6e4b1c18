"""Ops that give the same bytes another shape."""

from collections.abc import Sequence
from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import carried, sizes_in
from graphtool.ops.operands import scalar_or_vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Dims, Shape, element_count, format_shape, normalize_axis


def resolved_sizes(shape: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """Return the sizes that a tensor of `shape` is reshaped to, with a -1 worked out."""
    if min(sizes, default=0) < -1 or sizes.count(-1) > 1:
        raise OpError(f"sizes must be non-negative, and only one may be -1, but found {format_shape(sizes)}")
    # With a zero among the sizes any value would do for -1. TensorFlow picks it by leaving out the zeros.
    available = prod(filter(None, shape)) if 0 in sizes else prod(shape)
    missing = available // prod(size for size in sizes if size > 0)
    resolved = [missing if size == -1 else size for size in sizes]
    if prod(resolved) != prod(shape):
        wanted = f"requires a multiple of {-prod(sizes)}" if -1 in sizes else f"has {prod(sizes)}"
        raise OpError(
            f"input to reshape is a tensor with {prod(shape)} values, "
            f"but the requested shape {format_shape(sizes)} {wanted}"
        )
    return resolved


@kernel("Reshape")
def reshape(x: Array, shape: Array) -> Array:
    sizes = scalar_or_vector_of(shape, "the shape")
    if not sizes or min(sizes) >= -1:
        try:
            return x.reshape(sizes)
        except ValueError:
            pass  # Either an empty tensor with a -1, or a mistake that deserves a better message.
    return x.reshape(resolved_sizes(x.shape, sizes))


def _reshaped(dims: Shape, sizes: Shape) -> Shape:
    if dims is None or sizes is None:
        return sizes
    have, want = (prod(size for size in shape if size is not None) for shape in (dims, sizes))
    count = 0 if have == 0 else element_count(dims)
    if None not in sizes:
        fits = want % have == 0 if count is None else want == count
    elif count is not None and sizes.count(None) == 1 and want:
        fits = count % want == 0
    elif count and not want:
        fits = False
    else:
        return sizes
    if not fits:
        elements = f"a multiple of {have}" if count is None else count
        raise OpError(f"cannot reshape a tensor with {elements} elements to shape {format_shape(sizes)}")
    return tuple([have // want if size is None else size for size in sizes])


@shape_rule("Reshape")
def reshape_shape(x: Fact, shape: Fact, *, producer: int) -> Fact:
    if (shape.entries() or ()).count(-1) > 1:
        raise OpError(f"only one size may be -1, but found {format_shape(shape.entries())}")
    return carried(x, _reshaped(x.dims, sizes_in(shape, producer)), np.ravel)


@kernel("ExpandDims")
def expand_dims(x: Array, axis: Array) -> Array:
    if axis.size != 1:
        raise OpError(f"the axis must be a single value, but has shape {format_shape(axis.shape)}")
    at = normalize_axis(axis.item(), x.ndim + 1)
    return x.reshape((*x.shape[:at], 1, *x.shape[at:]))


@shape_rule("ExpandDims")
def expand_dims_shape(x: Fact, axis: Fact) -> Fact:
    position = axis.integer()
    if x.dims is None:
        return Fact(None)
    if position is None:
        return Fact((None,) * (len(x.dims) + 1) if x.dims else (1,))
    at = normalize_axis(position, len(x.dims) + 1)
    return Fact((*x.dims[:at], 1, *x.dims[at:]), handle=x.handle)


def _squeezed_axes(dims: Dims, chosen: Sequence[int]) -> tuple[int, ...]:
    if not chosen:
        return tuple([axis for axis, size in enumerate(dims) if size == 1])
    axes = {normalize_axis(axis, len(dims)) for axis in chosen}
    for axis in axes:
        if dims[axis] not in (1, None):
            raise OpError(f"can not squeeze dim[{axis}], expected a dimension of 1, got {dims[axis]}")
    return tuple(axes)


@kernel("Squeeze")
def squeeze(x: Array, *, squeeze_dims: Sequence[int]) -> Array:
    return x.squeeze(_squeezed_axes(x.shape, squeeze_dims))


@shape_rule("Squeeze")
def squeeze_shape(x: Fact, *, squeeze_dims: Sequence[int]) -> Fact:
    if x.dims is None or (not squeeze_dims and None in x.dims):
        return Fact(None)
    axes = _squeezed_axes(x.dims, squeeze_dims)
    return carried(x, tuple([size for axis, size in enumerate(x.dims) if axis not in axes]), np.ravel)


def _bitcast_dims(dims: Dims, source: DType, target: DType) -> Dims:
    if not source.size or not target.size:
        raise OpError(f"cannot bitcast {source} to {target}, because one of them has no fixed size")
    if source.size >= target.size:
        return dims if source.size == target.size else (*dims, source.size // target.size)
    parts = target.size // source.size
    if not dims or dims[-1] not in (parts, None):
        raise OpError(f"to bitcast {source} to {target} the last size must be {parts}, but found {format_shape(dims)}")
    return dims[:-1]


@kernel("Bitcast")
def bitcast(x: Array, *, T: DType, type_: DType) -> Array:
    dims = _bitcast_dims(x.shape, T, type_)
    return x.ravel().view(type_.numpy).reshape([size or 0 for size in dims])


@shape_rule("Bitcast")
def bitcast_shape(x: Fact, *, T: DType, type_: DType) -> Shape:
    return None if x.dims is None else _bitcast_dims(x.dims, T, type_)
