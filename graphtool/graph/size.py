"""How much a graph really holds, as against what it declares. Budgets for work grow with the former."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from graphtool.diagnostics import GraphError
from graphtool.opdefs.spec import MAX_LIST_LENGTH

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph
    from graphtool.graph.node import Node
    from graphtool.opdefs.attrs import Attrs

_NODE_BYTES, _EDGE_BYTES = 6, 4  # Besides a node's name and op.
_SHORT_LIST = 16


def stored_bytes(graph: Graph, enough: int) -> int:
    """Return about the size of a model's binary GraphDef, or `enough` if that is less. It reads no more than that."""
    total = 0
    for size in _part_sizes(graph.library.owner):
        if (total := total + size) >= enough:
            return enough
    return total


def _part_sizes(graph: Graph) -> Iterator[int]:
    for node in graph:
        edges = len(node.inputs) + len(node.control_inputs)
        yield _NODE_BYTES + len(node.name) + len(node.op) + _EDGE_BYTES * edges + attr_bytes(node.attrs)
    for name in graph.library:
        yield graph.library.definition(name).ByteSize()


def attr_bytes(attrs: Attrs) -> int:
    return sum(len(piece) for entry in attrs.entries.values() for piece in entry.pieces())


def require_bounded_lists(body: Graph, nodes: Collection[Node], edges: int) -> None:
    """Raise GraphError if a model's lists of tensors, less two for each edge, are together longer than one may be.

    A few bytes declare a list of any length, and nearly every job then has a step for each of its tensors.
    """
    counting: dict[str, list[str]] = {}
    for op in {node.op for node in nodes}:
        spec = body.library.find_spec(op)
        if spec and (attrs := [arg.number_attr for arg in (*spec.inputs, *spec.outputs) if arg.number_attr]):
            counting[op] = attrs
    declared = -2 * edges
    for node in (node for node in nodes if node.op in counting) if counting else ():
        assert node.spec is not None
        for name in counting[node.op]:
            length = node.attrs.of_kind(name, "int", node.spec.defaults.of_kind(name, "int", 0))
            declared += length if _SHORT_LIST < length <= MAX_LIST_LENGTH else 0  # A longer one is a bad attr.
    if declared > 0:
        by_body = body.library.owner.attachment(_declared_by_body)
        if (total := sum({**by_body, body.function_name: declared}.values())) > MAX_LIST_LENGTH:
            message = f"its nodes declare lists of {total:,} unused tensors, over the limit of {MAX_LIST_LENGTH:,}"
            raise GraphError("too-large", message, hint="look at attrs such as `N`, `num` and `num_split`")
        by_body[body.function_name] = declared


def _declared_by_body(_graph: Graph) -> dict[str | None, int]:
    return {}
