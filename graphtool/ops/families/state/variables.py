"""Ref and resource variables: creating, reading and assigning them.

A variable's array is read-only and is replaced by an update, so a read is a snapshot that costs nothing.
"""

import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_both, like_first, scalar
from graphtool.ops.context import KernelContext, Ref
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.state.handles import DEFAULT_CONTAINER, Handle, held, held_shape, no_outputs
from graphtool.ops.operands import scalar_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, boxed
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge, with_rank

# TensorFlow's shared name for "share with nobody".
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


class Variable(Ref):
    """A variable's cell. `declared` is the shape that a ref variable's first assignment is checked against."""

    __slots__ = ("declared",)

    def __init__(self, name: str, value: Array | None = None) -> None:
        super().__init__(name, value)
        self.declared: Shape = None


def variable_cell(resources: dict[Hashable, Any], container: str, name: str) -> Variable:
    """Return the cell of a ref or resource variable in a session's `resources`, made unset if it is new.

    `name` is the node's `shared_name`, or the node's name if that is empty. Read the cell with `.read()` and set it
    through `.value`. Its resource handle is `boxed(cell)`.
    """
    key = ("variable", container or DEFAULT_CONTAINER, name)
    if key not in resources:
        resources[key] = Variable(name)
    cell: Variable = resources[key]
    return cell


def cell_of(variable: Handle) -> Ref:
    """Return the cell of a ref, or of a resource handle."""
    return variable if isinstance(variable, Ref) else held(variable, Ref)


def read_as(cell: Ref, dtype: np.dtype[Any]) -> Array:
    value = cell.read()
    if value.dtype != dtype:
        found, wanted = as_dtype(value.dtype), as_dtype(dtype)
        raise OpError(f"trying to use variable {cell.name!r} with wrong dtype: it holds {found}, not {wanted}")
    return value


def store(cell: Ref, fresh: Array) -> None:
    """Give a variable an array that nothing else will write to."""
    cell.value = np.asarray(fresh)
    cell.value.setflags(write=False)


def _holders(cell: Ref) -> int:
    return sys.getrefcount(cell.value)


_HELD_BY_CELL_ALONE = _holders(Ref("", np.empty(0)))


@contextmanager
def editing(cell: Ref) -> Iterator[Array]:
    """Lend out the variable's array for writing. It is copied first only if a snapshot or a view of it is alive."""
    is_private = _holders(cell) == _HELD_BY_CELL_ALONE and cell.read().flags.owndata
    array = cell.read() if is_private else cell.read().copy()
    array.setflags(write=True)
    try:
        yield array
    finally:
        store(cell, array)


def content_shape(variable: Fact, dtype: DType | None = None) -> Shape:
    """Return the shape of a variable's value from the fact of its ref or handle, which must hold `dtype`."""
    if variable.dtype.kind != "resource":
        return variable.dims
    if dtype and variable.handle and variable.handle[0].dtype is not dtype:
        raise OpError(f"trying to use variable with wrong dtype: it holds {variable.handle[0].dtype}, not {dtype}")
    return held_shape(variable)


@shape_rule("Variable", "VariableV2", "TemporaryVariable")
def ref_variable_shape(*, shape: Shape, op: str) -> Shape:
    """The oldest op could not tell a scalar from an unknown shape."""
    return None if op == "Variable" and shape == () else shape


@kernel("Variable", "VariableV2")
def ref_variable(*, shape: Shape, container: str, shared_name: str, op: str, context: KernelContext) -> Ref:
    cell = variable_cell(context.resources, container, shared_name or context.node_name)
    cell.declared = ref_variable_shape(shape=shape, op=op)
    return cell


@kernel("TemporaryVariable")
def temporary_variable(*, shape: Shape, dtype: DType, context: KernelContext) -> Ref:
    return Variable(context.node_name, zeros([size or 0 for size in shape or ()], dtype.numpy))


@kernel("DestroyTemporaryVariable")
def destroy_temporary_variable(cell: Ref) -> Array:
    return cell.read()


@kernel("VarHandleOp")
def variable_handle(*, container: str, shared_name: str, context: KernelContext) -> Array:
    if shared_name == _ANONYMOUS:
        return boxed(Variable(context.node_name))
    return boxed(variable_cell(context.resources, container, shared_name or context.node_name))


@shape_rule("VarHandleOp")
def variable_handle_shape(*, dtype: DType, shape: Shape) -> Fact:
    return Fact((), handle=(Content(dtype, shape),))


@kernel("ReadVariableOp")
def read_variable(handle: Array, *, dtype: DType) -> Array:
    return read_as(held(handle, Ref), dtype.numpy)


@shape_rule("ReadVariableOp")
def read_variable_shape(handle: Fact, *, dtype: DType) -> Fact:
    return Fact(content_shape(handle, dtype), handle=(handle.handle or ())[1:] or None)


@kernel("_ReadVariablesOp")
def read_variables(handles: list[Array], *, dtypes: tuple[DType, ...]) -> list[Array]:
    return [read_variable(handle, dtype=dtype) for handle, dtype in zip(handles, dtypes, strict=True)]


@shape_rule("_ReadVariablesOp")
def read_variables_shape(handles: list[Fact]) -> list[Shape]:
    return list(map(held_shape, handles))


def _check_same_shape(cell: Ref, shape: Shape, value: Array) -> None:
    if not compatible(shape, value.shape):
        raise OpError(
            f"assigning requires shapes of both tensors to match, but variable {cell.name!r} has shape "
            f"{format_shape(shape)} and the value {format_shape(value.shape)}"
        )


@kernel("Assign", "AssignVariableOp")
def assign(variable: Handle, value: Array, *, validate_shape: bool) -> Ref:
    cell = cell_of(variable)
    if cell.value is not None:
        expected: Shape = read_as(cell, value.dtype).shape
    else:
        expected = cell.declared if isinstance(cell, Variable) else None
    if validate_shape:
        _check_same_shape(cell, expected, value)
    store(cell, value.copy() if value.flags.writeable else value)  # It may be a feed, which its owner can change.
    return cell


@shape_rule("Assign")
def assign_shape(variable: Fact, value: Fact, *, validate_shape: bool) -> Shape:
    return like_both(variable, value) if validate_shape else value.dims


@kernel("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def assign_sum(variable: Handle, value: Array, *, op: str) -> Ref:
    cell = cell_of(variable)
    current = read_as(cell, value.dtype)
    _check_same_shape(cell, current.shape, value)
    store(cell, current + value if op.startswith("AssignAdd") else current - value)
    return cell


@shape_rule("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")
def assign_resource_shape(handle: Fact, value: Fact, *, dtype: DType) -> None:
    merge(content_shape(handle, dtype), value.dims, "the shapes of the variable and the value")


@kernel("IsVariableInitialized", "VarIsInitializedOp")
def is_initialized(variable: Handle) -> bool:
    return cell_of(variable).value is not None


@kernel("VariableShape")
def variable_shape(handle: Array) -> tuple[int, ...]:
    return held(handle, Ref).read().shape


@shape_rule("VariableShape")
def variable_shape_shape(handle: Fact) -> Fact:
    dims = held_shape(handle)
    return Fact((None,)) if dims is None else Fact.of_vector(dims)


@kernel("CountUpTo", "ResourceCountUpTo")
def count_up_to(variable: Handle, *, limit: int) -> Array:
    cell = cell_of(variable)
    before = cell.read()
    if scalar_of(before, "the counter") >= limit:
        raise OpError(f"reached limit of {limit}")
    store(cell, before + 1)
    return before


@shape_rule("CountUpTo", "ResourceCountUpTo")
def count_up_to_shape(variable: Fact) -> Shape:
    return with_rank(content_shape(variable), 0, "the counter")


@kernel("DestroyResourceOp")
def destroy_resource(handle: Array, *, ignore_lookup_error: bool, context: KernelContext) -> None:
    resource = held(handle, object)
    if not isinstance(resource, Ref):
        for key in [key for key, known in context.resources.items() if known is resource]:
            del context.resources[key]
    elif resource.value is None and not ignore_lookup_error:
        raise OpError(f"variable {resource.name!r} does not exist")
    else:
        resource.value = None


@kernel("MutexV2", "MutexLock")
def mutex(*_mutex: Array) -> Array:
    """Nodes run one at a time, so a lock has nothing to keep out."""
    return boxed(None)


kernel("DisableCopyOnRead", "ConsumeMutexLock")(no_outputs)
shape_rule("DisableCopyOnRead", "ConsumeMutexLock", "DestroyResourceOp")(no_outputs)
shape_rule("AssignAdd", "AssignSub")(like_both)
shape_rule("DestroyTemporaryVariable")(like_first)
shape_rule("IsVariableInitialized", "VarIsInitializedOp", "MutexV2", "MutexLock")(scalar)
