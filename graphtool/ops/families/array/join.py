"""Ops that put tensors side by side."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import FIRST_PRODUCER_WITH_STRICT_SCALARS, replaced, total, unknown_sizes
from graphtool.ops.operands import scalar_of, single_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Shape, compatible, format_shape, merge, normalize_axis, with_rank


def concatenated_shape(shapes: Sequence[Shape], axis: int | None) -> Shape:
    known = [shape for shape in shapes if shape is not None]
    if not known:
        return None
    if () in known:
        raise OpError("can't concatenate scalars", hint="stack them with Pack")
    rank = len(known[0])
    if axis is None:
        return unknown_sizes(rank)
    axis = normalize_axis(axis, rank)
    common: Shape = None
    for shape in known:
        others = replaced(with_rank(shape, rank, "each shape to concatenate"), axis, None)
        if not compatible(common, others):
            found = f"{format_shape(common)} and {format_shape(shape)}"
            raise OpError(f"dimensions other than {axis} must be equal in all inputs, but found {found}")
        common = merge(common, others)
    return replaced(common or (), axis, total(None if shape is None else shape[axis] for shape in shapes))


@kernel("ConcatV2")
def concat(values: list[Array], axis: Array) -> Array:
    position = single_of(axis, "the axis")
    check_allocation([sum([value.size for value in values])], values[0].itemsize)
    try:
        return np.concatenate(values, position)
    except ValueError:
        concatenated_shape([value.shape for value in values], position)  # Raises a better message.
        raise


@kernel("Concat")
def concat_v1(axis: Array, values: list[Array]) -> Array:
    return concat(values, axis)


def _joined_entries(values: Sequence[Fact]) -> Fact | None:
    """Return integer scalars or vectors end to end, if any of their elements is known."""
    if not values[0].dtype.is_integer or all(value.value is None and value.partial is None for value in values):
        return None
    joined: list[Dim] = []
    for value in values:
        entries = value.entries()
        if entries is None:
            return None
        joined += entries
    return Fact.of_vector(joined)


@shape_rule("ConcatV2")
def concat_shape(values: list[Fact], axis: Fact, *, producer: int) -> Fact:
    if producer >= FIRST_PRODUCER_WITH_STRICT_SCALARS:
        with_rank(axis.dims, 0, "the axis")
    dims = concatenated_shape([value.dims for value in values], axis.integer())
    return (dims is not None and len(dims) == 1 and _joined_entries(values)) or Fact(dims)


@shape_rule("Concat")
def concat_v1_shape(axis: Fact, values: list[Fact], *, producer: int) -> Fact:
    return concat_shape(values, axis, producer=producer)


@kernel("ConcatOffset")
def concat_offset(axis: Array, shapes: list[Array]) -> list[Array]:
    """Return where each input of a Concat starts in its result."""
    sizes = [tuple(vector_of(shape, "each shape")) for shape in shapes]
    position = scalar_of(axis, "the axis")
    concatenated_shape(sizes, position)
    offsets = np.zeros((len(sizes), len(sizes[0])), shapes[0].dtype)
    offsets[1:, position] = np.cumsum([shape[position] for shape in sizes[:-1]])
    return list(offsets)


@shape_rule("ConcatOffset")
def concat_offset_shape(_axis: Fact, shapes: list[Fact]) -> list[Shape]:
    return [with_rank(shape.dims, 1, "each shape") for shape in shapes]


def _common_shape(shapes: Sequence[Shape]) -> Shape:
    return reduce(lambda first, second: merge(first, second, "the shapes of all inputs"), shapes)


@kernel("Pack")
def pack(values: list[Array], *, axis: int) -> Array:
    shape = values[0].shape
    _common_shape([value.shape for value in values])
    at = normalize_axis(axis, len(shape) + 1)
    check_allocation((len(values), *shape), values[0].itemsize)
    return np.stack(values, at) if at or values[0].dtype.hasobject else np.array(values)  # The latter is quicker.


@shape_rule("Pack")
def pack_shape(values: list[Fact], *, axis: int) -> Fact:
    dims = _common_shape([value.dims for value in values])
    handle = values[0].handle if all(value.handle == values[0].handle for value in values) else None
    if dims is None:  # Used as a shape it must be a vector, and then its length is known.
        return Fact(None, partial=(None,) * len(values) if values[0].dtype.is_integer else None, handle=handle)
    at = normalize_axis(axis, len(dims) + 1)
    if not dims and values[0].dtype.is_integer:
        return Fact.of_vector(value.integer() for value in values)
    return Fact((*dims[:at], len(values), *dims[at:]), handle=handle)


@kernel("ParallelConcat")
def parallel_concat(values: list[Array], *, shape: Shape) -> Array:
    result = concat(values, np.array(0))
    merge(result.shape, shape, "the joined and the declared shape")
    return result


@shape_rule("ParallelConcat")
def parallel_concat_shape(values: list[Fact], *, shape: Shape) -> Shape:
    return merge(concatenated_shape([value.dims for value in values], 0), shape, "the joined and the declared shape")
