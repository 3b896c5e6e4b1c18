"""Ops that measure tensors, or compute on shapes."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import vector_entries
from graphtool.ops.operands import check_indices, check_sizes, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Dim, Shape, broadcast, compatible, element_count, format_shape, merge, with_rank


def _fitting(size: Dim, dtype: DType) -> Dim:
    """A size that the result's type cannot hold must not wrap around into a wrong one."""
    return size if size is not None and size < 2 ** (8 * dtype.size - 1) else None


@kernel("Shape")
def shape_of(x: Array, *, out_type: DType) -> Array:
    return np.array(x.shape, out_type.numpy)


@shape_rule("Shape")
def shape_of_shape(x: Fact, *, out_type: DType) -> Fact:
    return Fact((None,)) if x.dims is None else Fact.of_vector([_fitting(size, out_type) for size in x.dims])


@kernel("ShapeN")
def shapes_of(tensors: list[Array], *, out_type: DType) -> list[Array]:
    return [shape_of(x, out_type=out_type) for x in tensors]


@shape_rule("ShapeN")
def shapes_of_shape(tensors: list[Fact], *, out_type: DType) -> list[Fact]:
    return [shape_of_shape(x, out_type=out_type) for x in tensors]


def _integer(value: Dim) -> Fact:
    return Fact((), value=None if value is None else np.array(value))


@kernel("Size")
def size(x: Array, *, out_type: DType) -> Array:
    return np.array(x.size, out_type.numpy)


@shape_rule("Size")
def size_shape(x: Fact, *, out_type: DType) -> Fact:
    return _integer(_fitting(element_count(x.dims), out_type))


@kernel("Rank")
def rank(x: Array) -> Array:
    return np.array(x.ndim, np.int32)


@shape_rule("Rank")
def rank_shape(x: Fact) -> Fact:
    return _integer(x.rank)


def _check_ensured(found: Shape, expected: Shape) -> None:
    if not compatible(found, expected):
        raise OpError(f"shape {format_shape(found)} is not compatible with expected shape {format_shape(expected)}")


@kernel("EnsureShape")
def ensure_shape(x: Array, *, shape: Shape) -> Array:
    _check_ensured(x.shape, shape)
    return x


@shape_rule("EnsureShape")
def ensure_shape_shape(x: Fact, *, shape: Shape) -> Fact:
    _check_ensured(x.dims, shape)
    return Fact(merge(x.dims, shape), partial=x.partial, handle=x.handle)


@kernel("BroadcastArgs")
def broadcast_args(first: Array, second: Array) -> Array:
    return np.array(broadcast(tuple(vector_of(first, "s0")), tuple(vector_of(second, "s1"))), first.dtype)


@shape_rule("BroadcastArgs")
def broadcast_args_shape(first: Fact, second: Fact) -> Fact:
    first_sizes, second_sizes = vector_entries(first, "s0"), vector_entries(second, "s1")
    if first_sizes is None or second_sizes is None:
        return Fact((None,))
    try:
        return Fact.of_vector(broadcast(first_sizes, second_sizes) or ())
    except OpError:  # TensorFlow imports such a node, which may be on a branch that never runs.
        return Fact((max(len(first_sizes), len(second_sizes)),))


@kernel("BroadcastGradientArgs")
def broadcast_gradient_args(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the axes along which each operand of a broadcasting op was repeated."""
    shapes = tuple(vector_of(first, "s0")), tuple(vector_of(second, "s1"))
    if shapes[0] == shapes[1]:
        return first[:0], first[:0]
    result_rank = len(broadcast(*shapes) or ())

    def repeated_axes(sizes: tuple[int, ...]) -> Array:
        padded = (1,) * (result_rank - len(sizes)) + sizes
        return np.array([axis for axis, length in enumerate(padded) if length == 1], first.dtype)

    return repeated_axes(shapes[0]), repeated_axes(shapes[1])


@shape_rule("BroadcastGradientArgs")
def broadcast_gradient_args_shape(first: Fact, second: Fact) -> tuple[Shape, Shape]:
    with_rank(first.dims, 1, "s0")
    with_rank(second.dims, 1, "s1")
    return (None,), (None,)


@kernel("UnravelIndex")
def unravel_index(indices: Array, dims: Array) -> Array:
    sizes = vector_of(dims, "dims")
    check_sizes(sizes, "dims")
    if indices.ndim > 1 or indices.size == 0:
        raise OpError(f"indices must be a scalar or a non-empty vector, but has shape {format_shape(indices.shape)}")
    check_indices(indices, element_count(sizes) or 0)
    return np.array(np.unravel_index(indices, sizes), indices.dtype)


@shape_rule("UnravelIndex")
def unravel_index_shape(indices: Fact, dims: Fact) -> Shape:
    length = with_rank(dims.dims, 1, "dims")
    if indices.dims is None:
        return None
    return (*length, element_count(indices.dims)) if indices.dims else length
