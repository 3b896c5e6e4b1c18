"""Handles: the tensors through which ops find a variable, table, queue or array.

A `resource` handle is an object array that holds the thing itself. Older ops pass a pair of strings instead, often
behind a ref. Here the second string carries the thing, so it too needs no look-up and is freed with its last handle.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext, Ref
from graphtool.ops.facts import Fact
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.shapes import Shape

T = TypeVar("T")
Handle = Array | Ref

DEFAULT_CONTAINER = "localhost"
PAIR = (2,)


class _CarryingName(bytes):
    resource: object


def string_handle(resource: object, name: str) -> Array:
    carrier = _CarryingName(to_bytes(name))
    carrier.resource = resource
    return np.array([to_bytes(DEFAULT_CONTAINER), carrier], object)


def ref_handle(resource: object, name: str) -> Ref:
    return Ref(name, string_handle(resource, name))


def held(handle: Handle, kind: type[T]) -> T:
    """Return what a handle of any style, or a variant scalar, holds. It must be a `kind`."""
    array = handle.read() if isinstance(handle, Ref) else handle
    content = array.item(-1) if array.size else None
    if isinstance(content, _CarryingName):
        content = content.resource
    if not isinstance(content, kind):
        raise OpError(f"expected a handle to a {kind.__name__}, but it holds a {type(content).__name__}")
    return content


def shared(context: KernelContext, kind: str, container: str, shared_name: str, create: Callable[[], T]) -> T:
    """Return the session's resource of this identity, made on first use. Without a shared name it is the node's own."""
    store: dict[Any, T] = context.resources if shared_name else context.node_state
    key = (kind, container or DEFAULT_CONTAINER, shared_name)
    if key not in store:
        store[key] = create()
    return store[key]


def held_shape(handle: Fact) -> Shape:
    """Return the shape of the value or elements behind a handle."""
    return handle.handle[0].dims if handle.handle else None


def pair(*_inputs: Fact) -> Shape:
    """The shape rule of ops that give a handle of two elements."""
    return PAIR


def no_outputs(*_inputs: object) -> None:
    """The shape rule of ops that give nothing, and the kernel of those that also do nothing."""
