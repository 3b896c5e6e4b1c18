"""A graph as a networkx MultiDiGraph that reads the nodes' own edges, and so is always current."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import networkx

from graphtool.graph.node import Node

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

T = TypeVar("T")
Neighbours = dict[Node, dict[int, dict[str, int]]]


class _ReadOnly(dict[str, Any]):
    """Data that is made on demand, so that a write to it would be lost. Its copies are ordinary dicts."""

    __slots__ = ()

    def _refuse(self, *_args: Any, **_keywords: Any) -> Any:
        raise networkx.NetworkXError("the view of as_networkx() is read-only: to_networkx() gives a copy to edit")

    __setitem__ = __delitem__ = __ior__ = clear = popitem = setdefault = update = _refuse

    def pop(self, key: str, /, *default: Any) -> Any:
        """networkx's writers pop keys that may not be there."""
        return self._refuse() if key in self else super().pop(key, *default)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _ByNode(Mapping[Node, T], Generic[T]):
    """Maps each vertex, stand-ins for missing nodes included, to something computed on demand."""

    def __init__(self, graph: Graph, compute: Callable[[Node], T]) -> None:
        self._graph = graph
        self._compute = compute

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and node.graph is self._graph and (node in self._graph or node.is_missing)

    def __getitem__(self, node: Node) -> T:
        if node not in self:
            raise KeyError(node)
        return self._compute(node)

    def __iter__(self) -> Iterator[Node]:
        return chain(self._graph, self._graph.missing_nodes())

    def __len__(self) -> int:
        return len(self._graph) + len(self._graph.missing_nodes())


def _predecessors(node: Node) -> Neighbours:
    neighbours: Neighbours = {}
    for edge in node.in_edges():
        neighbours.setdefault(edge.source, {})[edge.slot] = _ReadOnly(port=edge.port)
    return neighbours


def live_view(graph: Graph) -> networkx.MultiDiGraph[Node]:
    # networkx asks for one node's neighbours many times over, so each table is kept until the graph changes.
    tables: dict[int, tuple[dict[Node, Neighbours], dict[Node, Neighbours]]] = {}

    def current_tables() -> tuple[dict[Node, Neighbours], dict[Node, Neighbours]]:
        if graph.revision not in tables:
            predecessors = {node: _predecessors(node) for node in graph}
            successors: dict[Node, Neighbours] = {}
            for target, sources in predecessors.items():
                for source, edges in sources.items():
                    successors.setdefault(source, {})[target] = edges
            tables.clear()
            tables[graph.revision] = predecessors, successors
        return tables[graph.revision]

    # These three mappings are how networkx's own graph views are made.
    view: Any = networkx.freeze(networkx.MultiDiGraph())
    view._node = _ByNode(graph, lambda node: _ReadOnly(name=node.name, op=node.op))
    view._pred = _ByNode(graph, lambda node: current_tables()[0].get(node, {}))
    view._succ = _ByNode(graph, lambda node: current_tables()[1].get(node, {}))
    view.graph = _ReadOnly()
    view.__networkx_cache__ = None
    return view  # type: ignore[no-any-return]
