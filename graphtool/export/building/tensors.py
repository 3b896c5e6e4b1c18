"""The tensors that rules take and give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx_ir as ir

from graphtool.ops.facts import Fact
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Dims, Shape, normalize_axis

if TYPE_CHECKING:
    from graphtool.export.building.builder import Builder

Permutation = tuple[int, ...]


class Refusal(Exception):
    """ONNX cannot compute a node exactly. The text says why, as a clause that follows the node's name."""


@dataclass(eq=False, slots=True)
class Source:
    """A node's output in the ONNX graph `scope`, or a constant; and the transposes of it that have been made."""

    scope: ir.Graph
    value: ir.Value | None = None
    array: Array | None = None
    views: dict[Permutation | None, ir.Value] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    """A source with its axes in the order `permutation`. The transpose is only added if a node must read it so.

    Operators add ONNX's ops, with ONNX's meaning: `/` truncates integers. A Python number takes the other's dtype.
    A resource or variant is a Tensor too. Its `content` is whatever the rules of its family hand to one another.
    """

    builder: Builder
    fact: Fact
    source: Source
    permutation: Permutation | None = None
    content: Any = None

    @property
    def dtype(self) -> DType:
        return self.fact.dtype

    @property
    def dims(self) -> Shape:
        return self.fact.dims

    @property
    def rank(self) -> int | None:
        return self.fact.rank

    @property
    def value(self) -> Array | None:
        """The elements of a constant."""
        array = self.source.array
        return array if array is None or self.permutation is None else array.transpose(self.permutation)

    def known_value(self, what: str) -> Array:
        """Return the elements, or refuse. `what` names the tensor, as in "axis"."""
        if (value := self.value) is None:
            raise Refusal(f"its {what} must be a constant")
        return value

    def known_dims(self) -> Dims:
        """Return the sizes, of which some may be None. Refuses an unknown rank."""
        if self.dims is None:
            raise Refusal("the rank of its input is unknown; give the model's inputs a shape")
        return self.dims

    def known_size(self, axis: int) -> int:
        dims = self.known_dims()
        if (size := dims[normalize_axis(axis, len(dims))]) is None:
            raise Refusal(f"the size of axis {axis} of its input is unknown; give the model's inputs a shape")
        return size

    def with_dims(self, dims: Shape) -> Tensor:
        """Return the same tensor, known to have these sizes."""
        return replace(self, fact=Fact(dims, dtype=self.dtype, handle=self.fact.handle))

    def transposed(self, order: Sequence[int]) -> Tensor:
        dims = self.dims or (None,) * len(order)
        if len(dims) != len(order):
            raise Refusal(f"its input must be rank {len(order)}, but is rank {len(dims)}")
        whole = tuple(self.permutation[axis] for axis in order) if self.permutation else tuple(order)
        fact = Fact(tuple(dims[axis] for axis in order), dtype=self.dtype)
        return Tensor(self.builder, fact, self.source, None if list(whole) == sorted(whole) else whole)

    def cast(self, dtype: DType) -> Tensor:
        return self.builder.cast(self, dtype)

    def __add__(self, other: Operand) -> Tensor:
        return self.builder.op("Add", self, other)

    def __radd__(self, other: Operand) -> Tensor:
        return self.builder.op("Add", other, self)

    def __sub__(self, other: Operand) -> Tensor:
        return self.builder.op("Sub", self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return self.builder.op("Sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return self.builder.op("Mul", self, other)

    def __rmul__(self, other: Operand) -> Tensor:
        return self.builder.op("Mul", other, self)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.builder.op("Div", self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return self.builder.op("Div", other, self)

    def __neg__(self) -> Tensor:
        return self.builder.op("Neg", self)

    def __lt__(self, other: Operand) -> Tensor:
        return self.builder.op("Less", self, other)

    def __le__(self, other: Operand) -> Tensor:
        return self.builder.op("LessOrEqual", self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.builder.op("Greater", self, other)

    def __ge__(self, other: Operand) -> Tensor:
        return self.builder.op("GreaterOrEqual", self, other)

    def __and__(self, other: Operand) -> Tensor:
        return self.builder.op("And", self, other)

    def __or__(self, other: Operand) -> Tensor:
        return self.builder.op("Or", self, other)

    def __invert__(self) -> Tensor:
        return self.builder.op("Not", self)

    def equals(self, other: Operand) -> Tensor:
        return self.builder.op("Equal", self, other)

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no truth value until the model runs")


Operand = Tensor | Array | np.generic | float | bytes | Sequence[Any]


def inverse(permutation: Sequence[int]) -> Permutation:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))
