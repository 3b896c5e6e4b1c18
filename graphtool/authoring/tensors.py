"""Tensors, and the kind that holds a value."""

from __future__ import annotations

import operator
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from graphtool.authoring.errors import BuildError
from graphtool.authoring.operators import TensorLike
from graphtool.authoring.specs import TensorShape, as_shape
from graphtool.graph.node import Output
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.basic.sources import MAX_KNOWN_ELEMENTS
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import merge


class NumberLike(TensorLike):
    """A tensor or a variable: `bool`, `int` and `float` take its value, where it has one."""

    @abstractmethod
    def numpy(self) -> Any: ...

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())


class Tensor(NumberLike):
    """The result of an op: a value outside any graph, and a node's output in one."""

    @property
    @abstractmethod
    def fact(self) -> Fact:
        """All that is known of it; for a handle, `fact.handle` has the dtype and shape of what is behind it."""

    @abstractmethod
    def numpy(self) -> Any:
        """Return a copy of an eager tensor's value: an array, or a NumPy scalar or bytes."""

    @abstractmethod
    def as_graph_element(self) -> Output: ...

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.fact.dims)

    @property
    def ndim(self) -> int | None:
        return self.fact.rank

    def value(self) -> Self:
        return self

    def set_shape(self, shape: Any) -> None:
        """State more of the shape than was inferred, for the ops that are built from now on."""
        merge(self.fact.dims, as_shape(shape), "the tensor's shape and the stated one")

    def __len__(self) -> int:
        return self._row_count()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype or self.dtype.numpy)

    def __index__(self) -> int:
        return operator.index(self.numpy())

    def __deepcopy__(self, _memo: Any) -> Self:
        return self


class EagerTensor(Tensor):
    """A value. Nothing may write to its `array`."""

    def __init__(self, array: Array, dtype: DType, handle: tuple[Content, ...] | None = None) -> None:
        self.array = array
        self.dtype = dtype
        self._contents = handle

    @property
    def fact(self) -> Fact:
        value = None if self.dtype.is_object or self.array.size > MAX_KNOWN_ELEMENTS else self.array
        return Fact(self.array.shape, dtype=self.dtype, value=value, handle=self._contents)

    def numpy(self) -> Any:
        return self.array.copy()[()]

    def as_graph_element(self) -> Output:
        raise BuildError("out-of-scope", "an eager tensor is in no graph", hint="its value is `tensor.numpy()`")

    def _compares_elements(self, other: object) -> bool:
        return True

    def __format__(self, style: str) -> str:
        return format(self.numpy(), style)

    def __repr__(self) -> str:
        return f"<Tensor shape={self.shape} dtype={self.dtype} numpy={self.array[()]!s}>"
