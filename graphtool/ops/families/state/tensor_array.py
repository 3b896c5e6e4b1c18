"""The TensorArray itself, apart from the ops that reach it."""

import copy
from collections.abc import Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.families.state import elements
from graphtool.ops.operands import zeros
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge


class TensorArray:
    """A mutable array of tensors of one dtype. Each index is written once, unless `allow_overwrite`.

    Every method raises OpError for what TensorFlow refuses.
    """

    def __init__(
        self,
        dtype: DType,
        size: int,
        *,
        element_shape: Shape = None,
        dynamic_size: bool = False,
        clear_after_read: bool = True,
        identical_element_shapes: bool = False,
        allow_overwrite: bool = False,
    ) -> None:
        if size < 0:
            raise OpError(f"the size of a TensorArray must not be negative, but is {size}")
        self.dtype = dtype
        self.element_shape = element_shape
        self.dynamic_size = dynamic_size
        self.clear_after_read = clear_after_read
        self.identical_element_shapes = identical_element_shapes
        self.allow_overwrite = allow_overwrite
        self._size = size
        self._is_closed = False
        self._adds_writes = False
        self._values: dict[int, Array] = {}
        self._shapes: dict[int, tuple[int, ...]] = {}  # They outlive cleared values, for the gradient's zeros.
        self._read: set[int] = set()
        self._gradients: dict[str, TensorArray] = {}

    def size(self) -> int:
        self._check_open()
        return self._size

    def close(self) -> None:
        self._is_closed = True
        self._values.clear()

    def snapshot(self) -> "TensorArray":
        """Return an array with the same elements, whose reads clear nothing in this one."""
        twin = copy.copy(self)
        twin._values, twin._read = dict(self._values), set(self._read)
        return twin

    def check_dtype(self, dtype: DType) -> None:
        if dtype is not self.dtype:
            raise OpError(f"TensorArray dtype is {self.dtype} but the op has dtype {dtype}")

    def write(self, index: int, value: Array) -> None:
        self._check_writable(index, value)
        if self._adds_writes and index in self._values:
            value = elements.added(self._values[index], value)
        if self.identical_element_shapes:
            self.element_shape = value.shape
        self._size = max(self._size, index + 1)
        self._values[index] = value
        self._shapes[index] = value.shape
        self._read.discard(index)

    def read(self, index: int) -> Array:
        if not 0 <= index < self.size():
            raise OpError(f"tried to read from index {index} but array size is {self._size}")
        if self.clear_after_read and index in self._read:
            raise OpError(
                f"could not read index {index} twice because it was cleared after a previous read",
                hint="set clear_after_read to false",
            )
        value = self._values.pop(index, None) if self.clear_after_read else self._values.get(index)
        if value is None:
            shape = self._shapes.get(index, self.element_shape)
            value = zeros(elements.known_sizes(shape, f"reading the unwritten index {index}"), self.dtype.numpy)
        self._read.add(index)
        return value

    def gather(self, indices: Sequence[int], element_shape: Shape = None) -> Array:
        self._check_open()
        self.element_shape = merge(self.element_shape, element_shape, "the element shapes of the array and the op")
        if not indices:
            return zeros((0, *elements.known_sizes(self.element_shape, "gathering nothing")), self.dtype.numpy)
        return elements.stacked(self._read_many(indices))

    def stack(self, element_shape: Shape = None) -> Array:
        return self.gather(range(self.size()), element_shape)

    def concat(self, element_shape_except0: Shape = None) -> tuple[Array, Array]:
        """Return the elements joined along axis 0, and the length of each."""
        if self.size() == 0:
            sizes = elements.known_sizes(element_shape_except0, "concatenating nothing")
            return zeros((0, *sizes), self.dtype.numpy), np.zeros(0, np.int64)
        joined, lengths = elements.concatenated(self._read_many(range(self._size)))
        merge(joined.shape[1:], element_shape_except0, "the shapes after axis 0 of the elements and the op")
        return joined, lengths

    def scatter(self, indices: Sequence[int], value: Array) -> None:
        self._write_many(indices, elements.rows(value, len(indices)))

    def unstack(self, value: Array) -> None:
        items = elements.rows(value)
        self._write_many(range(len(items)), items)

    def split(self, value: Array, lengths: Sequence[int]) -> None:
        items = elements.pieces(value, lengths)
        if len(items) < self.size() or (len(items) > self._size and not self.dynamic_size):
            raise OpError(f"TensorArray's size is not equal to the size of lengths ({self._size} vs. {len(items)})")
        self._write_many(range(len(items)), items)

    def gradient(self, source: str, leading_sizes: tuple[int, ...] = ()) -> "TensorArray":
        """Return the array in which the gradients for `source` add up. This array can no longer grow."""
        self.dynamic_size = False
        if source not in self._gradients:
            shape = None if self.element_shape is None else (*leading_sizes, *self.element_shape)
            gradient = self._gradients[source] = TensorArray(self.dtype, self.size(), element_shape=shape)
            gradient._adds_writes = True
            gradient._shapes = {index: (*leading_sizes, *sizes) for index, sizes in self._shapes.items()}
        return self._gradients[source]

    def _read_many(self, indices: Sequence[int]) -> list[Array]:
        """Read each index, refusing early if unwritten elements would be too many zeros."""
        first = self.read(indices[0])
        if len(indices) > len(self._values) + 1:
            check_allocation([len(indices)], max(first.nbytes, np.dtype(object).itemsize))
        return [first, *map(self.read, indices[1:])]

    def _write_many(self, indices: Sequence[int], items: Sequence[Array]) -> None:
        for index, item in zip(indices, items):
            self.write(index, item)

    def _check_open(self) -> None:
        if self._is_closed:
            raise OpError("the TensorArray has already been closed")

    def _check_writable(self, index: int, value: Array) -> None:
        self._check_open()
        if index < 0 or (index >= self._size and not self.dynamic_size):
            raise OpError(f"tried to write to index {index} but array is not resizeable and size is {self._size}")
        if value.dtype != self.dtype.numpy:
            self.check_dtype(as_dtype(value.dtype))
        if not compatible(self.element_shape, value.shape):
            shapes = f"{format_shape(value.shape)}, but the element shape is {format_shape(self.element_shape)}"
            raise OpError(f"could not write to TensorArray index {index} because the value's shape is {shapes}")
        if self.allow_overwrite:
            return
        if index in self._read:
            raise OpError(f"could not write to TensorArray index {index} because it has already been read")
        if index in self._values and not self._adds_writes:
            raise OpError(f"could not write to TensorArray index {index} because it has already been written to")
