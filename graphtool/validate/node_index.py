"""An index of a model's nodes and calls, made once for all checks."""

from collections.abc import Iterable
from functools import cached_property

from graphtool.graph.calls import callers_in
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.model.results import results_of
from graphtool.validate.checks.signatures import entry_points


class NodeIndex:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.by_op: dict[str, list[Node]] = {}  # In the top-level graph and in all functions.
        self.callers: dict[Graph, list[Node]] = {}
        for body in all_graphs(graph):
            self.callers[body] = callers_in(body)
            for node in body:
                if body is graph or node.op not in BOUNDARY_OPS:
                    self.by_op.setdefault(node.op, []).append(node)

    def nodes_of(self, ops: Iterable[str]) -> list[Node]:
        return [node for op in sorted(ops) for node in self.by_op.get(op, ())]

    @cached_property
    def served(self) -> dict[Node, None]:
        """The top-level nodes that using the model runs: what its signatures need or, without any, its results."""
        roots = entry_points(self.graph)
        return ancestors(results_of(self.graph) if roots is None else roots)
