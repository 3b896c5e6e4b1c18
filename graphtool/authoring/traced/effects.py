"""Automatic control dependencies: in a traced function, stateful ops keep their order and always run."""

from __future__ import annotations

from collections.abc import Hashable

from graphtool.authoring.symbolic import Operation
from graphtool.authoring.traced.func_graph import FuncGraph
from graphtool.graph.calls import called_functions
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.ops.traits import V1_CONTROL_FLOW, VARIABLE_READS
from graphtool.tensors import dtypes

_WORLD = "world"  # What ops without a handle act on, such as Print and Assert.


def needed_nodes(graph: FuncGraph) -> list[Node]:
    """Return the nodes in program order, less the placeholders and imported nodes that nothing needs."""
    needed = ancestors(node for node in graph if node not in graph.imported and node.op != "Placeholder")
    return list(ancestors(node for node in graph if node in needed))


def is_stateful(node: Node) -> bool:
    return node.spec is not None and node.spec.is_stateful


def order_effects(graph: FuncGraph) -> None:
    """Make each use of a resource wait for the update before it, and each update for the reads before it too."""
    resources = _Resources(graph)
    last_update: dict[Hashable, Node] = {}
    reads_since: dict[Hashable, list[Node]] = {}
    conditional: set[Node] = set()
    for node in needed_nodes(graph):
        used = resources.used_by(node)
        if node in graph.imported and (node.op in V1_CONTROL_FLOW or not conditional.isdisjoint(node.sources())):
            conditional.add(node)  # An edge from a v1 branch or loop would be dead, or would cross frames.
            continue
        earlier = [last_update[resource] for resource in used if resource in last_update]
        for resource in used:
            if node.op in VARIABLE_READS:
                reads_since.setdefault(resource, []).append(node)
            else:
                earlier += reads_since.pop(resource, ())
                last_update[resource] = node
        if earlier := [source for source in earlier if source not in node.sources()]:
            graph.update_node(node, control_inputs=[*node.control_inputs, *earlier])
    last = [*last_update.values(), *(node for reads in reads_since.values() for node in reads)]
    graph.control_outputs = list(dict.fromkeys([*graph.control_outputs, *map(Operation.of, last)]))


class _Resources:
    """Follows handles to what they may point to. It must see every node, in order."""

    def __init__(self, graph: FuncGraph) -> None:
        self._behind: dict[Output, list[Hashable]] = {}
        # A handle that is passed in could be any other.
        self._may_all_alias = any(tensor.dtype is dtypes.resource for tensor in graph.arguments)
        for outside, inside in graph.captures:
            if (node := getattr(outside, "node", None)) is not None and node.op == "VarHandleOp":
                self._behind[inside.output] = [_identity(node)]
            elif inside.dtype is dtypes.resource and node is None:
                self._behind[inside.output] = [id(outside.numpy()) if outside.ndim == 0 else inside.node]

    def used_by(self, node: Node) -> list[Hashable]:
        handles = [output for output in node.inputs if output.dtype is dtypes.resource or output.dtype.is_ref]
        used = list(dict.fromkeys(resource for handle in handles for resource in self._behind.get(handle, [handle])))
        signature = node.find_signature()
        if signature is None:
            return []
        made = [
            Output(node, port) for port, t in enumerate(signature.output_dtypes) if t.is_ref or t is dtypes.resource
        ]
        for output in made:
            self._behind.setdefault(output, used or [_identity(node)])
        if not is_stateful(node) and not any(dtype.is_ref for dtype in signature.input_dtypes):
            return []
        if called_functions(node):
            used.append(_WORLD)
        elif not used and not made and "seed2" not in signature.attrs:  # A random op has a stream to itself.
            used = [_WORLD]
        return [_WORLD] if used and self._may_all_alias else used


def _identity(node: Node) -> Hashable:
    shared_name = node.attrs.get("shared_name")
    return (node.attrs.get("container", ""), shared_name) if shared_name else node
