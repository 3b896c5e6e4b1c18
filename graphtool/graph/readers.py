"""A graph's edges, reversed."""

from collections.abc import Collection, Iterable

from graphtool.graph.node import Edge, Node

_MOST_SCANNED_EDGES = 16


class ReaderIndex:
    """Who reads or waits for each node. Take a reader out before its edges change, and add it again afterwards."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._readers: dict[Node, dict[Node, None]] = {}
        # One saver reads every variable, so a scan of its edges for each of them would be quadratic.
        self._edges_by_source: dict[Node, dict[Node, list[Edge]]] = {}
        for node in nodes:
            self.add(node)

    def readers(self, node: Node) -> Collection[Node]:
        return self._readers.get(node, ())

    def out_edges(self, node: Node) -> list[Edge]:
        return [edge for reader in self.readers(node) for edge in self._edges_between(node, reader)]

    def add(self, reader: Node) -> None:
        for source in reader.sources():
            self._readers.setdefault(source, {})[reader] = None

    def take_out(self, reader: Node) -> None:
        self._edges_by_source.pop(reader, None)
        for source in reader.sources():
            self._readers.get(source, {}).pop(reader, None)

    def forget(self, node: Node) -> None:
        """Let go of a node that has left the graph, and so of its weights."""
        self.take_out(node)
        self._readers.pop(node, None)

    def _edges_between(self, source: Node, reader: Node) -> list[Edge]:
        if len(reader.inputs) + len(reader.control_inputs) <= _MOST_SCANNED_EDGES:
            return [edge for edge in reader.in_edges() if edge.source is source]
        if reader not in self._edges_by_source:
            by_source = self._edges_by_source[reader] = {}
            for edge in reader.in_edges():
                by_source.setdefault(edge.source, []).append(edge)
        return self._edges_by_source[reader][source]
