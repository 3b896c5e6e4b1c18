"""Finding the constant behind a tensor."""

from collections.abc import Container

from graphtool.diagnostics import OpError
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import input_behind
from graphtool.ops.traits import CONSTANTS, COPIES, ENTERS, IDENTITIES, SWITCHES, V1_CONTROL_FLOW
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.shapes import element_count

SMALL_BYTES = 2**20
_SHARING = IDENTITIES - COPIES  # A copy of a constant is made to be updated in place.
_STEPS = 32  # How far back to look. The limit also ends the walk in a graph with a cycle.


def constant_behind(tensor: Output, fed: Container[Node] = (), *, routed: bool = False) -> StoredTensor | None:
    """Return the value that a tensor has whenever it has one. `routed` also looks out of v1 branches and loops."""
    for _ in range(_STEPS):
        node = tensor.node
        if node in fed:
            return None
        if node.op in CONSTANTS:
            value: StoredTensor | None = node.attrs.of_kind("value", "tensor")
            return value if value is not None and value.dtype is node.attrs.get("dtype") else None
        crosses = routed and (node.op in SWITCHES or (node.op in ENTERS and node.attrs.get("is_constant")))
        if (source := input_behind(tensor, V1_CONTROL_FLOW if crosses else _SHARING)) is None:
            return None
        tensor = source
    return None


def declared_bytes(value: StoredTensor) -> int:
    return (element_count(value.shape) or 0) * (value.dtype.size or 8)


def elements_of(value: StoredTensor | None, limit: int = SMALL_BYTES) -> Array | None:
    """Return the elements, unless they are malformed, or past `limit` only declared: a few bytes can repeat a value."""
    if value is None or value.dtype.kind in ("resource", "variant"):
        return None
    if (size := declared_bytes(value)) > limit and size > 8 * value.stored_bytes:
        return None
    try:
        return value.array
    except OpError:
        return None
