"""Optionals, in which a v2 cond hands the taken branch's values to its gradient."""

from __future__ import annotations

from dataclasses import dataclass

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import scalar
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.state import elements
from graphtool.ops.families.state.handles import held
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.shapes import Shape, merge


@dataclass(frozen=True, eq=False)
class OptionalValue:
    """Some tensors, or None."""

    components: list[Array] | None

    def zeros_like(self) -> OptionalValue:
        return self if self.components is None else OptionalValue(list(map(elements.zeros_like, self.components)))

    def __add__(self, other: OptionalValue) -> OptionalValue:
        if self.components is None and other.components is None:
            return self
        if self.components is None or other.components is None or len(self.components) != len(other.components):
            raise OpError("cannot add optionals that hold different numbers of tensors")
        return OptionalValue(list(map(elements.added, self.components, other.components)))


@kernel("OptionalFromValue", "OptionalNone")
def optional(components: list[Array] | None = None) -> OptionalValue:
    return OptionalValue(components)


@shape_rule("OptionalFromValue")
def optional_shape(components: list[Fact]) -> Fact:
    return Fact((), handle=tuple(Content(component.dtype, component.dims) for component in components))


@kernel("OptionalHasValue")
def has_value(handle: Array) -> bool:
    return held(handle, OptionalValue).components is not None


@kernel("OptionalGetValue")
def get_value(handle: Array, *, output_types: tuple[DType, ...], output_shapes: tuple[Shape, ...]) -> list[Array]:
    components = held(handle, OptionalValue).components
    if components is None:
        raise OpError("the given optional does not have a value")
    for component, dtype, shape in zip(components, output_types, output_shapes):
        if component.dtype != dtype.numpy:
            raise OpError(f"the optional holds {as_dtype(component.dtype)}, but the op asks for {dtype}")
        merge(component.shape, shape, "the shapes in the optional and the op")
    return components


@shape_rule("OptionalGetValue")
def get_value_shape(_handle: Fact, *, output_shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return output_shapes


shape_rule("OptionalNone", "OptionalHasValue")(scalar)
