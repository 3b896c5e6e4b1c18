"""Stacks, in which a v1 loop keeps each iteration's values for its gradient."""

from dataclasses import dataclass, field

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext, Ref
from graphtool.ops.facts import Fact
from graphtool.ops.families.state.handles import PAIR, Handle, held, no_outputs, pair, ref_handle
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.shapes import Shape


@dataclass(eq=False)
class Stack:
    dtype: DType
    max_size: int = -1  # Negative for no limit.
    items: list[Array] = field(default_factory=list)
    is_closed: bool = False


def _open_stack(handle: Handle) -> Stack:
    stack = held(handle, Stack)
    if stack.is_closed:
        raise OpError("the stack has already been closed")
    return stack


@kernel("Stack")
def create_ref(*, elem_type: DType, context: KernelContext) -> Ref:
    return ref_handle(Stack(elem_type), context.node_name)


@kernel("StackV2")
def create(max_size: Array, *, elem_type: DType) -> Array:
    return np.full(PAIR, Stack(elem_type, scalar_of(max_size, "the stack's size")), object)


@kernel("StackPush", "StackPushV2")
def push(handle: Handle, item: Array) -> Array:
    stack = _open_stack(handle)
    if item.dtype != stack.dtype.numpy:
        raise OpError(f"the stack holds {stack.dtype}, but the element is {as_dtype(item.dtype)}")
    if len(stack.items) == stack.max_size:
        raise OpError(f"the stack overflowed its max_size ({stack.max_size})")
    stack.items.append(item)
    return item


@shape_rule("StackPush", "StackPushV2")
def push_shape(_handle: Fact, item: Fact) -> Shape:
    return item.dims


@kernel("StackPop", "StackPopV2")
def pop(handle: Handle, *, elem_type: DType) -> Array:
    stack = _open_stack(handle)
    if elem_type is not stack.dtype:
        raise OpError(f"the stack holds {stack.dtype}, but the op asks for {elem_type}")
    if not stack.items:
        raise OpError("the stack is empty when calling pop")
    return stack.items.pop()


@shape_rule("StackPop", "StackPopV2")
def pop_shape(_handle: Fact) -> Shape:
    return None


@kernel("StackClose", "StackCloseV2")
def close(handle: Handle) -> None:
    stack = held(handle, Stack)
    stack.items.clear()
    stack.is_closed = True


shape_rule("Stack", "StackV2")(pair)
shape_rule("StackClose", "StackCloseV2")(no_outputs)
