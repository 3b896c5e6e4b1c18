"""Shapes and tensor descriptions as users write and read them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any

from graphtool import proto
from graphtool.authoring.errors import BuildError
from graphtool.diagnostics import GraphError
from graphtool.tensors import dtypes, shapes
from graphtool.tensors.shapes import Dim, Dims, Shape


def as_shape(value: Any) -> Shape:
    """Return the shape meant by None, a size, a sequence of sizes, a TensorShape or its message. -1 is unknown too."""
    if value is None or isinstance(value, TensorShape):
        return None if value is None else value.dims
    if isinstance(value, proto.TensorShapeProto):
        return shapes.shape_from_proto(value)
    try:
        sizes = [-1 if size is None else operator.index(size) for size in _listed(value)]
    except TypeError:
        raise BuildError("bad-argument", f"{value!r} is not a shape", hint="write it as in [None, 3]") from None
    if min(sizes, default=0) < -1:
        raise GraphError("bad-argument", f"the sizes in a shape must not be negative, but are {sizes}")
    return tuple([None if size == -1 else size for size in sizes])


def _listed(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, bytes) else [value]


class TensorShape:
    """A partly known shape, equal to the list or tuple of its sizes. `dims` is that tuple, or None for any rank."""

    __slots__ = ("dims",)

    def __init__(self, dims: Any) -> None:
        self.dims = as_shape(dims)

    @property
    def rank(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    ndims = rank

    def as_list(self) -> list[Dim]:
        return list(self._known())

    def as_proto(self) -> proto.TensorShapeProto:
        return shapes.shape_to_proto(self.dims)

    def num_elements(self) -> int | None:
        return shapes.element_count(self.dims)

    def is_fully_defined(self) -> bool:
        return self.num_elements() is not None

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one tensor could have both shapes."""
        return shapes.compatible(self.dims, as_shape(other))

    def merge_with(self, other: Any) -> TensorShape:
        return TensorShape(shapes.merge(self.dims, as_shape(other)))

    def __add__(self, other: Any) -> TensorShape:
        tail = as_shape(other)
        return TensorShape(None if self.dims is None or tail is None else self.dims + tail)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other) + self

    def __getitem__(self, key: int | slice) -> Any:
        found = None if self.dims is None else self.dims[key]
        return TensorShape(found) if isinstance(key, slice) else found

    def __iter__(self) -> Iterator[Dim]:
        return iter(self._known())

    def __len__(self) -> int:
        return len(self._known())

    def __bool__(self) -> bool:
        return self.dims is not None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, list | tuple):
            return self.dims == tuple(other)
        return self.dims == as_shape(other) if other is None or isinstance(other, TensorShape) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.dims)

    def __repr__(self) -> str:
        return f"TensorShape({None if self.dims is None else list(self.dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self.dims is None else str(self.dims)

    def _known(self) -> Dims:
        if self.dims is None:
            raise GraphError("bad-argument", "a shape of unknown rank has no sizes to list")
        return self.dims


class TensorSpec:
    """Describes the tensors that an argument takes. `name` names its placeholder."""

    __slots__ = ("dtype", "name", "shape")

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype).base
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether a tensor, an array or another spec has this dtype and could have this shape."""
        return dtypes.as_dtype(other.dtype).base is self.dtype and self.shape.is_compatible_with(other.shape)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return NotImplemented
        return (self.shape, self.dtype, self.name) == (other.shape, other.dtype, other.name)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype}, name={self.name!r})"
