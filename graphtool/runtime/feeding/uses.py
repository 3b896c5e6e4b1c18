"""What a fed tensor's elements are used for in the end, past the nodes that only move them."""

from collections.abc import Iterator
from typing import NamedTuple

from graphtool.graph.calls import call_sites
from graphtool.graph.function import RESULT
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import output_beyond
from graphtool.graph.traversal import reachable
from graphtool.ops import traits
from graphtool.tensors import dtypes

# What the movers call the inputs whose elements they move.
_MOVED_ARGUMENTS = frozenset(
    {"data", "flow_in", "input", "input_handle", "inputs", "params", "tensor", "value", "values", "x"}
)


class Use(NamedTuple):
    """A node reads the elements at `slot`, as the argument that its op calls `role`."""

    node: Node
    slot: int
    role: str


def uses(tensor: Output) -> list[Use]:
    """Follow a tensor through slices, lists, loops and calls. What only reads its shape is no use."""
    found: list[Use] = []
    callers: dict[Graph, Node] = {}

    def visit(holder: Output) -> Iterator[Output]:
        for _, port, reader, slot in holder.graph.out_edges(holder.node):
            if port != holder.port or reader.op in traits.SHAPE_READERS:
                continue
            onward = list(_moved_to(reader, slot, callers))
            if not onward and (signature := reader.find_signature()) and slot < len(signature.input_dtypes):
                found.append(Use(reader, slot, _role(reader, slot)))
            yield from onward

    reachable([tensor], visit)
    return found


def _role(node: Node, slot: int) -> str:
    signature = node.signature
    for arg, length in zip(signature.spec.inputs, signature.input_lengths):
        if (slot := slot - (1 if length is None else length)) < 0:
            return arg.name
    return ""


def _moved_to(reader: Node, slot: int, callers: dict[Graph, Node]) -> Iterator[Output]:
    library, signature = reader.graph.library, reader.find_signature()
    if passed := output_beyond(reader, slot, traits.SAME_ELEMENTS):
        yield passed
    elif reader.op == RESULT and reader.graph in callers:
        yield Output(callers[reader.graph], reader.attrs["index"])
    elif signature is not None and reader.op in traits.MOVERS:
        if _role(reader, slot) in _MOVED_ARGUMENTS:
            yield from (x for x in reader.outputs[: 1 if reader.op in traits.MERGES else None] if _is_data(x))
    else:
        for site in call_sites(reader):
            if slot in site.slots and site.function.name in library:
                function, index = library[site.function.name], site.first_argument + site.slots.index(slot)
                if site.role != "condition":
                    callers.setdefault(function.body, reader)
                yield from map(Output, function.arguments[index : index + 1])


def _is_data(tensor: Output) -> bool:
    return tensor.dtype is not dtypes.resource
