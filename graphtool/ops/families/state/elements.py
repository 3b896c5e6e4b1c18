"""What arrays, lists and optionals all do with the tensors that they hold."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Shape, format_shape, with_rank_at_least


def known_sizes(shape: Shape, what: str) -> tuple[int, ...]:
    if shape is None or None in shape:
        raise OpError(f"{what} needs a fully defined element shape, but it is {format_shape(shape)}")
    return tuple(size or 0 for size in shape)


def _zero_like_object(item: Any) -> Any:
    if isinstance(item, bytes):
        return b""
    return item.zeros_like() if hasattr(item, "zeros_like") else item


def zeros_like(tensor: Array) -> Array:
    if tensor.dtype != object:
        return np.zeros_like(tensor)
    return np.fromiter(map(_zero_like_object, tensor.flat), object, tensor.size).reshape(tensor.shape)


def added(first: Array, second: Array) -> Array:
    if first.shape != second.shape:
        raise OpError(f"cannot add elements of shapes {format_shape(first.shape)} and {format_shape(second.shape)}")
    return np.add(first, second, out=np.empty_like(first))


def rows(tensor: Array, count: int | None = None) -> list[Array]:
    """Return the slices along axis 0, of which there must be `count`."""
    with_rank_at_least(tensor.shape, 1, "the value")
    if count is not None and count != len(tensor):
        raise OpError(f"expected one row for each of the {count} indices, but the value has {len(tensor)}")
    check_allocation([len(tensor)], np.dtype(object).itemsize)  # Empty rows take no room until they are listed.
    return [tensor[index, ...] for index in range(len(tensor))]


def pieces(tensor: Array, lengths: Sequence[int]) -> list[Array]:
    """Return the tensor cut along axis 0."""
    with_rank_at_least(tensor.shape, 1, "the value")
    if sum(lengths) != len(tensor) or min(lengths, default=0) < 0:
        raise OpError(f"expected lengths that sum to the {len(tensor)} rows of the value, but found {list(lengths)}")
    return [tensor[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _check_alike(shapes: Sequence[tuple[int, ...]], what: str) -> None:
    for index, shape in enumerate(shapes):
        if shape != shapes[0]:
            found = f"element 0 has {format_shape(shapes[0])} and element {index} has {format_shape(shape)}"
            raise OpError(f"inconsistent {what}: {found}")


def stacked(items: Sequence[Array]) -> Array:
    _check_alike([item.shape for item in items], "shapes")
    check_allocation((len(items), *items[0].shape), items[0].itemsize)
    return np.stack(items) if items[0].dtype == object else np.array(items)


def concatenated(items: Sequence[Array]) -> tuple[Array, Array]:
    """Return the items joined along axis 0, and the length of each."""
    if any(item.ndim == 0 for item in items):
        raise OpError("concat saw a scalar element, but requires at least vectors")
    _check_alike([item.shape[1:] for item in items], "shapes after axis 0")
    check_allocation([sum(item.size for item in items)], items[0].itemsize)
    return np.concatenate(items), np.array([len(item) for item in items], np.int64)


def with_leading(size: Dim, shape: Shape) -> Shape:
    return None if shape is None else (size, *shape)


def without_leading(shape: Shape) -> Shape:
    return None if shape is None else shape[1:]
