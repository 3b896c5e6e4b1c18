"""The variables, tables and queues that nodes use, told apart as a session tells them apart."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.ops.traits import ANONYMOUS_TABLES, VARIABLES
from graphtool.tensors.dtypes import DType


class Resource(NamedTuple):
    """Nodes with one identity are aliases, also across functions."""

    is_variable: bool
    container: str
    name: str


def resource_of(node: Node) -> Resource | None:
    """Return the resource that a node gives a handle to, if it is such a node."""
    spec = node.spec
    if "shared_name" not in (node.attrs if spec is None else spec.attr_kinds) or node.op.endswith("BatchFunction"):
        return None
    container, name = (node.attrs.of_kind(attr, "string", "") for attr in ("container", "shared_name"))
    return Resource(node.op in VARIABLES, container, name or node.name)


def add_read(handle: Output, name: str | None = None, dtype: DType | None = None) -> Output:
    """Add a node that reads a resource variable. `dtype` is for a handle that does not come from a VarHandleOp."""
    graph, node = handle.graph, handle.node
    attrs = {"dtype": node.signature.attrs["dtype"] if node.op == "VarHandleOp" else dtype or handle.dtype}
    return Output(graph.add_node(graph.unique_name(name or f"{node.name}/value"), "ReadVariableOp", [handle], attrs))


def anonymous_tables(nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes that make a new, empty table each time they run."""
    return [node for node in nodes if node.op in ANONYMOUS_TABLES]


def with_callees(graph: Graph, nodes: Collection[Node]) -> Iterator[Node]:
    """Yield the nodes, and then those of every function that they need."""
    yield from nodes
    for name in graph.library.used_by(nodes):
        yield from graph.library[name].body


def resources_used(graph: Graph, nodes: Collection[Node]) -> dict[Resource, list[Node]]:
    """Return the resources among these nodes and in the functions that they need, each with its nodes."""
    used: dict[Resource, list[Node]] = {}
    for node in with_callees(graph, nodes):
        if (resource := resource_of(node)) is not None:
            used.setdefault(resource, []).append(node)
    return used


def top_level_resources(graph: Graph) -> dict[Resource, Node]:
    """Return the first top-level node of each resource."""
    ops = {op for op in {node.op for node in graph} if _may_be_shared(graph, op)}
    first: dict[Resource, Node] = {}
    for node in graph:
        if node.op in ops and (resource := resource_of(node)) is not None:
            first.setdefault(resource, node)
    return first


def _may_be_shared(graph: Graph, op: str) -> bool:
    spec = graph.library.find_spec(op)
    return spec is None or "shared_name" in spec.attr_kinds


def used_aliases(graph: Graph) -> dict[Node, Node]:
    """Return each top-level node that is read and is not the first of its resource, with that first one."""
    first = top_level_resources(graph)
    aliases = {node: first[resource] for node in (graph if first else ()) if (resource := resource_of(node))}
    return {old: new for old, new in aliases.items() if old is not new and old.op == new.op and graph.readers(old)}
