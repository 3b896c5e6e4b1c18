"""What leads to a node, what follows from it, and what lies between two."""

from __future__ import annotations

from collections.abc import Collection

import networkx

from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.node import Node
from graphtool.query.dataflow import Dataflow


def ancestors(
    graph: Graph | networkx.DiGraph[str], name: ElementLike, *, signature: str | None = None, control_edges: bool = True
) -> list[str]:
    """Return the names of the nodes that a node or tensor needs, in an order in which they can run.

    Like every query, it follows calls, branches and loops into their functions, and takes and gives names as the
    commands do. With a `signature`, it sees only what that executes. Raises GraphError for an unknown name.

        ancestors(load("samples/models/digits.pb"), "logits")
    """
    search = _Search(graph, signature, control_edges)
    return search.in_order(networkx.ancestors(search.network, search.end_at(name)), less_ends=True)


def descendants(
    graph: Graph | networkx.DiGraph[str], name: ElementLike, *, signature: str | None = None, control_edges: bool = True
) -> list[str]:
    """Return the names of the nodes that depend on a node or tensor, in an order in which they can run."""
    search = _Search(graph, signature, control_edges)
    return search.in_order(networkx.descendants(search.network, search.start_at(name)), less_ends=True)


def between(
    graph: Graph | networkx.DiGraph[str],
    source: ElementLike,
    target: ElementLike,
    *,
    signature: str | None = None,
    control_edges: bool = True,
) -> list[str]:
    """Return the names of the nodes on any path from `source` to `target`, with both, in an order that can run."""
    search = _Search(graph, signature, control_edges)
    start, end = search.start_at(source), search.end_at(target)
    return search.in_order(networkx.descendants(search.network, start) & networkx.ancestors(search.network, end))


def path(
    graph: Graph | networkx.DiGraph[str],
    source: ElementLike,
    target: ElementLike,
    *,
    signature: str | None = None,
    control_edges: bool = True,
) -> list[str]:
    """Return the names of the nodes on one shortest path from `source` to `target`; none if there is no path."""
    search = _Search(graph, signature, control_edges)
    try:
        vertices = networkx.shortest_path(search.network, search.start_at(source), search.end_at(target))
    except networkx.NetworkXNoPath:
        return []
    return search.flow.node_names(vertices)


class _Search:
    """A name may mean several vertices, so a search starts and ends at a vertex of its own that is joined to them."""

    def __init__(self, graph: Graph | networkx.DiGraph[str], signature: str | None, control_edges: bool) -> None:
        self.flow = Dataflow(graph, signature)
        self.network = self.flow.network(control_edges=control_edges)
        self._named: list[Node] = []

    def start_at(self, name: ElementLike) -> Node:
        start = Node(self.flow.graph, "", "")
        for vertex, port in self.flow.find(name, is_input=True):
            self.network.add_edge(start, vertex)
            self._named.append(vertex)
            others = [] if port is None else [r for r in self.network[vertex] if (vertex, port) not in r.inputs]
            self.network.remove_edges_from((vertex, reader) for reader in others)
        return start

    def end_at(self, name: ElementLike) -> Node:
        end = Node(self.flow.graph, "", "")
        for vertex, _ in self.flow.find(name):
            self.network.add_edge(vertex, end)
            self._named.append(vertex)
        return end

    def in_order(self, vertices: Collection[Node], *, less_ends: bool = False) -> list[str]:
        ends = self.flow.node_names(self._named) if less_ends else ()
        return [
            name for name in self.flow.node_names(filter(vertices.__contains__, self.flow.graph)) if name not in ends
        ]
