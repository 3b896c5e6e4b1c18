"""Python-style indexing: StridedSlice, its gradient and its update.

Other ops with the five masks can use `with_masks`, `strided_view` and `assign_slice`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from types import EllipsisType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import carried, vector_entries
from graphtool.ops.operands import vector_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Dims, Shape, format_shape, merge

T = TypeVar("T")
Index = int | slice | EllipsisType | None
UNKNOWN: Any = object()  # In a shape rule's index, a position that is not known. None means an open end.


class Masks(NamedTuple):
    """Bit i of each mask says how to read entry i of begin, end and strides."""

    begin: int
    end: int
    ellipsis: int
    new_axis: int
    shrink_axis: int


def with_masks(function: Callable[..., T]) -> Callable[..., T]:
    """Make a kernel or rule of a function whose parameters are the op's inputs and then its `Masks`."""

    def with_mask_attrs(
        *inputs: Any, begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int
    ) -> T:
        return function(*inputs, Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask))

    return with_mask_attrs


def _index_item(bit: int, begin: int, end: int, stride: int, masks: Masks) -> Index:
    if masks.ellipsis & bit:
        return ...
    if masks.new_axis & bit:
        return None
    if stride == 0:
        raise OpError(f"strides[{bit.bit_length() - 1}] must be non-zero")
    if not masks.shrink_axis & bit:
        return slice(None if masks.begin & bit else begin, None if masks.end & bit else end, stride)
    if stride is not UNKNOWN and stride < 0:
        raise OpError(f"a single index needs a positive stride, but found {stride}")
    return begin


@lru_cache(maxsize=4096)
def _index(begin: Sequence[int], end: Sequence[int], strides: Sequence[int], masks: Masks) -> tuple[Index, ...]:
    """Return the NumPy index. It always has an ellipsis, so that even a single element comes as a view."""
    if not len(begin) == len(end) == len(strides):
        raise OpError(f"begin, end and strides must be equally long, but have {len(begin)}, {len(end)}, {len(strides)}")
    if masks.ellipsis & (masks.ellipsis - 1):
        raise OpError("multiple ellipses in slice spec not allowed")
    items = tuple([_index_item(1 << at, *entry, masks) for at, entry in enumerate(zip(begin, end, strides))])
    return items if ... in items else (*items, ...)


def _range_length(item: slice, size: Dim) -> Dim:
    if size is None or UNKNOWN in (item.start, item.stop, item.step):
        return 0 if size == 0 else None
    return len(range(size)[item])


def _sliced_sizes(dims: Dims, index: Sequence[Index]) -> Iterator[Dim]:
    indexed = sum(item is not None and item is not ... for item in index)
    if indexed > len(dims):
        raise OpError(f"index out of range: {indexed} axes are indexed, but the input has only {len(dims)}")
    axes = enumerate(dims)
    for item in index:
        if item is None:
            yield 1
        elif item is ...:
            yield from [next(axes)[1] for _ in range(len(dims) - indexed)]
        elif isinstance(item, slice):
            yield _range_length(item, next(axes)[1])
        else:
            axis, size = next(axes)
            if item is not UNKNOWN and size is not None and not -size <= item < size:
                raise OpError(f"slice index {item} of dimension {axis} out of bounds for size {size}")


def strided_view(x: Array, begin: Array, end: Array, strides: Array, masks: Masks) -> Array:
    """Return the selected part of `x` as a view, through which it can be assigned."""
    index = _index(
        tuple(vector_of(begin, "begin")), tuple(vector_of(end, "end")), tuple(vector_of(strides, "strides")), masks
    )
    try:
        return x[index]
    except IndexError:
        list(_sliced_sizes(x.shape, index))  # Raises the same complaint in TensorFlow's words.
        raise


kernel("StridedSlice")(with_masks(strided_view))


def known_index(begin: Fact, end: Fact, strides: Fact, masks: Masks) -> tuple[Index, ...] | None:
    """Return the NumPy index, with `UNKNOWN` for what is not known; None if even its length is not."""
    vectors = [vector_entries(begin, "begin"), vector_entries(end, "end"), vector_entries(strides, "strides")]
    lengths = merge(merge(begin.dims, end.dims), strides.dims, "the shapes of begin, end and strides")
    if (blank := Fact(lengths).entries()) is None:
        return None
    marked = [tuple([UNKNOWN if entry is None else entry for entry in vector or blank]) for vector in vectors]
    return _index(*marked, masks)


@shape_rule("StridedSlice")
@with_masks
def strided_slice_shape(x: Fact, begin: Fact, end: Fact, strides: Fact, masks: Masks) -> Fact:
    index = known_index(begin, end, strides, masks)
    if x.dims is None or index is None:
        return Fact(None)
    dims = tuple(_sliced_sizes(x.dims, index))
    return Fact(dims, handle=x.handle) if UNKNOWN in index else carried(x, dims, lambda elements: elements[index])


def assign_slice(target: Array, begin: Array, end: Array, strides: Array, value: Array, masks: Masks) -> None:
    """Overwrite the selected part of `target`, in place, with a value that broadcasts to it."""
    view = strided_view(target, begin, end, strides, masks)
    if view.size == 0:
        return
    try:
        np.copyto(view, value)
    except ValueError:
        shapes = f"{format_shape(value.shape)} to the slice's shape {format_shape(view.shape)}"
        raise OpError(f"cannot broadcast the value's shape {shapes}") from None


@kernel("TensorStridedSliceUpdate")
@with_masks
def strided_slice_update(x: Array, begin: Array, end: Array, strides: Array, value: Array, masks: Masks) -> Array:
    result = x.copy()
    assign_slice(result, begin, end, strides, value, masks)
    return result


shape_rule("TensorStridedSliceUpdate")(like_first)


@kernel("StridedSliceGrad")
@with_masks
def strided_slice_grad(shape: Array, begin: Array, end: Array, strides: Array, dy: Array, masks: Masks) -> Array:
    result = zeros(vector_of(shape, "the shape"), dy.dtype)
    view = strided_view(result, begin, end, strides, masks)
    merge(dy.shape, view.shape, "the shapes of dy and the slice")
    view[...] = dy
    return result


@shape_rule("StridedSliceGrad")
def strided_slice_grad_shape(shape: Fact, *_others: Fact) -> Shape:
    return shape.as_shape()
