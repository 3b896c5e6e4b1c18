"""Python's operators, for all that stands for a tensor."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import TensorShape
from graphtool.tensors.dtypes import DType

if TYPE_CHECKING:
    from graphtool.authoring.tensors import Tensor


def _applied(name: str, *operands: Any) -> Tensor:
    from graphtool.authoring.arithmetic import apply_operator  # It is built on the classes that derive from this one.

    return apply_operator(name, *operands)


def _operator(name: str) -> Callable[..., Tensor]:
    return lambda *operands: _applied(name, *operands)


def _both_ways(name: str) -> tuple[Callable[[Any, Any], Tensor], Callable[[Any, Any], Tensor]]:
    return _operator(name), lambda right, left: _applied(name, left, right)


class TensorLike(ABC):
    """A tensor, a variable or a random variable: an op takes any of them as an input."""

    __array_priority__ = 100  # Makes `array * tensor` the tensor's job.
    dtype: DType

    @property
    @abstractmethod
    def shape(self) -> TensorShape:
        """What is known of the shape before anything runs."""

    @abstractmethod
    def value(self) -> Tensor:
        """Return the tensor that an op reads when it is given this."""

    def get_shape(self) -> TensorShape:
        return self.shape

    def __getitem__(self, key: Any) -> Tensor:
        from graphtool.authoring.slicing import sliced

        return sliced(self.value(), key)

    def __iter__(self) -> Iterator[Tensor]:
        tensor = self.value()
        return (tensor[index] for index in range(self._row_count()))

    def _row_count(self) -> int:
        dims = self.shape.dims
        if not dims or dims[0] is None:
            hint = None if dims == () else "loop with graphtool.while_loop"
            raise BuildError("no-value", f"a tensor of shape {self.shape} has no known number of rows", hint=hint)
        return dims[0]

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lt__ = _operator("Less")
    __le__ = _operator("LessEqual")
    __gt__ = _operator("Greater")
    __ge__ = _operator("GreaterEqual")
    __neg__ = _operator("Neg")
    __abs__ = _operator("Abs")
    __invert__ = _operator("invert")

    def _compares_elements(self, other: object) -> bool:
        """Whether `==` is an op. As in TensorFlow it is, eagerly and in traced functions, but not in a plain graph."""
        return False

    def __eq__(self, other: object) -> Any:
        if isinstance(other, _COMPARABLE) and self._compares_elements(other):
            return _applied("Equal", self, other)
        return self is other

    def __ne__(self, other: object) -> Any:
        if isinstance(other, _COMPARABLE) and self._compares_elements(other):
            return _applied("NotEqual", self, other)
        return not self == other

    def __hash__(self) -> int:
        return object.__hash__(self)


_COMPARABLE = (TensorLike, np.ndarray, np.generic, int, float, complex, str, bytes, list, tuple)
