"""The value inside a tensor list's variant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.families.state import elements
from graphtool.ops.families.state.persistent import PersistentMap
from graphtool.ops.operands import zeros
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge


class ListType(NamedTuple):
    """What no update changes. A `max_length` of -1 is no limit."""

    dtype: DType
    element_shape: Shape
    max_length: int = -1


class TensorList:
    """An immutable list of tensors, in which unset elements take no room and read as zeros."""

    __slots__ = ("_items", "length", "type")

    def __init__(self, list_type: ListType, length: int, items: PersistentMap | None = None) -> None:
        if length < 0:
            raise OpError(f"the length of a list must not be negative, but is {length}")
        self.type = list_type
        self.length = length
        self._items = items or PersistentMap({})

    @classmethod
    def of(cls, list_type: ListType, length: int, items: Mapping[int, Array]) -> TensorList:
        return cls(list_type, length, PersistentMap(dict(items)))

    def __repr__(self) -> str:
        return f"<list of {self.length} {self.type.dtype} {format_shape(self.type.element_shape)}>"

    def set_items(self) -> dict[int, Array]:
        return self._items.to_dict()

    def with_item(self, index: int, item: Array) -> TensorList:
        """Return the list with an element set, grown if need be."""
        if index < 0:
            raise OpError(f"indices in a list must not be negative, but found {index}")
        if not compatible(self.type.element_shape, item.shape):
            shapes = f"{format_shape(item.shape)} in a list of {format_shape(self.type.element_shape)}"
            raise OpError(f"tried to put a tensor with incompatible shape {shapes}")
        return TensorList(self.type, max(self.length, index + 1), self._items.updated(index, item))

    def with_items(self, indices: Sequence[int], items: Sequence[Array]) -> TensorList:
        result = self
        for index, item in zip(indices, items):
            result = result.with_item(index, item)
        return result

    def resized(self, length: int) -> TensorList:
        if self.length - length > self._items.count():
            return TensorList.of(self.type, length, {i: item for i, item in self.set_items().items() if i < length})
        items = self._items
        for index in range(length, self.length):
            items = items.updated(index, None)
        return TensorList(self.type, length, items)

    def item(self, index: int, element_shape: Array, *, like_others: bool = False) -> Array:
        """Return an element. An unset one has the op's `element_shape`, completed from the others if `like_others`."""
        item = self._stored(index)
        if item is not None:
            return item
        shape = self.merged_shape(element_shape)
        if like_others and (shape is None or None in shape):
            for other in self.set_items().values():
                shape = merge(shape, other.shape, "the shapes of the list's elements")
        return zeros(elements.known_sizes(shape, f"reading the unset element {index}"), self.type.dtype.numpy)

    def gather(self, indices: Sequence[int], element_shape: Array) -> Array:
        shape = self.merged_shape(element_shape)
        check_allocation([len(indices)], np.dtype(object).itemsize)
        items = list(map(self._stored, indices))
        shape = merge(shape, next((item.shape for item in items if item is not None), None), "the element shapes")
        sizes = elements.known_sizes(shape, "stacking no elements, or only unset ones,")
        if not items:
            return zeros((0, *sizes), self.type.dtype.numpy)
        zero = zeros(sizes, self.type.dtype.numpy)
        return elements.stacked([zero if item is None else item for item in items])

    def merged_shape(self, element_shape: Array) -> Shape:
        return merge(self.type.element_shape, shape_in(element_shape), "the element shapes of the list and the op")

    def zeros_like(self) -> TensorList:
        zeros = {index: elements.zeros_like(item) for index, item in self.set_items().items()}
        return TensorList.of(self.type, self.length, zeros)

    def __add__(self, other: TensorList) -> TensorList:
        """Add element by element. Time follows the sparser list, since a loop's gradient adds one element a step."""
        if not isinstance(other, TensorList) or (self.type.dtype, self.length) != (other.type.dtype, other.length):
            raise OpError(f"only lists of one dtype and length can be added, but found {self} and {other}")
        shape = merge(self.type.element_shape, other.type.element_shape, "the element shapes of the lists")
        sparser, total = sorted((self._items, other._items), key=PersistentMap.count)
        for index, item in sparser.to_dict().items():
            present = total.get(index)
            total = total.updated(index, item if present is None else elements.added(present, item))
        return TensorList(ListType(self.type.dtype, shape), self.length, total)

    def _stored(self, index: int) -> Array | None:
        if not 0 <= index < self.length:
            raise OpError(f"trying to access element {index} in a list with {self.length} elements")
        return self._items.get(index)


def shape_in(tensor: Array) -> Shape:
    """Return the partial shape that a tensor holds: -1 is an unknown size, and a scalar -1 an unknown rank."""
    sizes = tensor.tolist()
    if sizes == -1:
        return None
    if tensor.ndim != 1 or min(sizes, default=0) < -1:
        raise OpError(f"an element shape must be a vector of sizes or the scalar -1, but is {sizes}")
    return tuple([None if size == -1 else size for size in sizes])
