"""Dropping the results of an If or a Loop that nothing needs, such as those that only serve a gradient."""

from collections.abc import Iterable, Set

import onnx_ir as ir

_LOOP_INPUTS = 2  # The trip count and the condition; in the body, the iteration and the condition.


def drop_unused_results(node: ir.Node, needed: Set[ir.Value | None]) -> ir.Node:
    """Return the node, or the smaller one that has taken its place."""
    if node.op_type not in ("If", "Loop") or needed >= set(node.outputs):
        return node
    graphs = [each.as_graph() for each in node.attributes.values()]
    ports = {port for port, value in enumerate(node.outputs) if value in needed}
    inputs = list(node.inputs)
    if node.op_type == "Loop":
        (body,) = graphs
        state = {value: port for port, value in enumerate(body.inputs[_LOOP_INPUTS:])}
        reached: set[ir.Value] = set()
        pending = [body.outputs[0], *(body.outputs[port + 1] for port in ports)]
        while pending:
            found = [state[value] for value in _reach(pending, body, reached) if value in state]
            pending = [body.outputs[port + 1] for port in found]
            ports.update(found)
        for port in reversed(range(len(state))):
            if port not in ports:
                del inputs[_LOOP_INPUTS + port]
                body.inputs.pop(_LOOP_INPUTS + port)
    for graph in graphs:
        first = len(graph.outputs) - len(node.outputs)
        for port in reversed(range(len(node.outputs))):
            if port not in ports:
                graph.outputs.pop(first + port)
    kept = [node.outputs[port] for port in sorted(ports)]
    smaller = ir.Node(
        node.domain, node.op_type, inputs, node.attributes.values(), num_outputs=len(kept), name=node.name
    )
    assert node.graph is not None
    ir.convenience.replace_nodes_and_values(node.graph, node, [], [smaller], kept, smaller.outputs)
    node.graph.remove(node)
    return smaller


def _reach(starts: Iterable[ir.Value], body: ir.Graph, reached: set[ir.Value]) -> list[ir.Value]:
    """Return the values in a body that these are computed from, apart from those reached before."""
    found, pending = [], list(starts)
    while pending:
        value = pending.pop()
        if value in reached:
            continue
        reached.add(value)
        found.append(value)
        if (node := value.producer()) is not None and node.graph is body:
            graphs = (each.as_graph() for each in node.attributes.values() if each.type is ir.AttributeType.GRAPH)
            inner = (each for graph in graphs for each in ir.traversal.RecursiveGraphIterator(graph))
            pending += (source for each in (node, *inner) for source in each.inputs if source is not None)
    return found
