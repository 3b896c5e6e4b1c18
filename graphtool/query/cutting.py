"""The tensors at which a model can be cut in two."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

import networkx

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import callee
from graphtool.graph.frames import Frames
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.node import Node, Output
from graphtool.model.endpoints import Endpoints
from graphtool.ops.traits import ENTERS
from graphtool.query.dataflow import CALL_OUTPUT, Dataflow
from graphtool.system.collector import collector_paused

_START, _END = "start", "end"


@collector_paused()
def cuts(
    graph: Graph | networkx.DiGraph[str],
    *,
    inputs: Iterable[ElementLike] = (),
    outputs: Iterable[ElementLike] = (),
    signature: str | None = None,
) -> list[str]:
    """Return the names of the tensors through which all data from the inputs to the outputs passes, first to last.

    The inputs and outputs default to the signature's, or else to the likely ones. A tensor inside a loop or a branch's
    function is no cut, since it has no single value. Raises GraphError if no output depends on an input.

        cuts(load("samples/models/digits.pb"))
    """
    flow = Dataflow(graph, signature)
    sources, sinks = _ends(flow, inputs, is_input=True), _ends(flow, outputs, is_input=False)
    network: networkx.DiGraph[Hashable] = networkx.DiGraph()  # Of nodes and tensors, in turns.
    network.add_nodes_from((_START, _END))
    network.add_edges_from((tensor, vertex) for vertex in flow.graph for tensor in vertex.inputs)
    network.add_edges_from((tensor, _END) for tensor in sinks)
    fed = set(sources)
    network.add_edges_from([(each.node, each) for each in network if isinstance(each, Output) and each not in fed])
    network.add_edges_from((_START, tensor) for tensor in sources)
    try:
        route = networkx.shortest_path(network, _START, _END)
    except networkx.NetworkXNoPath:
        hint = "name the inputs and the outputs that are meant"
        raise GraphError("no-match", "no output depends on an input, so there is nothing to cut", hint=hint) from None
    looped = _in_loops(flow.graph)
    tensors = (each for each in _unavoidable(network, route) if isinstance(each, Output) and each.node not in looped)
    return list(dict.fromkeys(flow.tensor_name(tensor) for tensor in tensors if _has_one_value(flow, tensor.node)))


def _ends(flow: Dataflow, given: Iterable[ElementLike], *, is_input: bool) -> list[Output]:
    wanted: list[ElementLike] = [given] if isinstance(given, str) else list(given)
    if not wanted and (signature := flow.names.signature):
        wanted += (signature.inputs if is_input else signature.outputs).values()
    elif not wanted:
        endpoints = Endpoints(flow.model)
        wanted += endpoints.inputs() if is_input else endpoints.outputs()
    tensors = []
    for each in wanted:
        vertices = flow.find(each, is_input=is_input)
        vertex, port = next((pair for pair in vertices if pair[0].op == CALL_OUTPUT), vertices[0])
        tensors.append(Output(vertex, port or 0))
    return tensors


def _unavoidable(network: networkx.DiGraph[Hashable], route: list[Hashable]) -> Iterator[Hashable]:
    """Yield the vertices of a path that no detour gets round: the dominators of its end.

    `networkx.immediate_dominators` takes quadratic time where each layer of a deep model adds to a running total.
    """
    position = {vertex: index for index, vertex in enumerate(route)}
    seen, furthest = set(route), 0
    for index, vertex in enumerate(route):
        if index == furthest:
            yield vertex
        pending = [vertex]
        while pending:
            for successor in network.successors(pending.pop()):
                furthest = max(furthest, position.get(successor, 0))
                if successor not in seen:
                    seen.add(successor)
                    pending.append(successor)


def _in_loops(graph: Graph) -> set[Node]:
    if not any(node.op in ENTERS for node in graph):
        return set()
    frames = Frames(graph, lambda node: (source for source in node.sources() if source.graph is graph))
    return {node for node, frame in frames.of.items() if frame is not frames.root}


def _has_one_value(flow: Dataflow, vertex: Node) -> bool:
    return vertex in flow.places and all(map(callee, flow.places[vertex].calls or ()))
