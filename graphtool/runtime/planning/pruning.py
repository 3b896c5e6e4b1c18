"""The nodes that a request or a function needs."""

from collections.abc import Iterable, Sequence

from graphtool.graph.effects import must_run
from graphtool.graph.function import BOUNDARY_OPS, Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.ops.traits import MERGES, NEXT_ITERATIONS, PLACEHOLDERS

_NOTHING_BUT_A_VALUE = PLACEHOLDERS | set(BOUNDARY_OPS)


class Pruned:
    """`nodes` is what must run, each after its sources and otherwise in the order in which they were made."""

    def __init__(
        self, graph: Graph, feeds: Sequence[Output], fetches: Sequence[Output], targets: Iterable[Node] = ()
    ) -> None:
        self.graph = graph
        self.feeds = feeds
        self.fetches = fetches
        self._fed = set(feeds)
        # As in TensorFlow, any other node still runs for those that wait for it, even if its outputs are fed.
        self._replaced = {output.node for output in feeds if output.node.op in _NOTHING_BUT_A_VALUE}
        roots = [output.node for output in fetches if output not in self._fed]
        needed = ancestors([*roots, *(node for node in targets if node not in self._replaced)], self.sources_of)
        # Where edges leave it open, this keeps a variable's reads ahead of the updates that were built after them.
        self.nodes = list(ancestors([node for node in graph if node in needed], self.sources_of))

    @classmethod
    def of_function(cls, function: Function) -> "Pruned":
        """Prune a function to what a call runs.

        A call also runs the function's declared effects and, as in TensorFlow, its stateful nodes.
        """
        inner = (node for node in function.body if node.op not in BOUNDARY_OPS)
        targets = [node for node in inner if must_run(node)]
        targets += [node for end in (function.effects, *function.results) for node in end.control_inputs]
        results = [output for result in function.results for output in result.inputs]
        return cls(function.body, list(map(Output, function.arguments)), results, targets)

    def sources_of(self, node: Node) -> list[Node]:
        sources = [output.node for output in node.inputs if output not in self._fed]
        if node.control_inputs:
            sources += [source for source in node.control_inputs if source not in self._replaced]
        return sources

    def forward_sources_of(self, node: Node) -> list[Node]:
        """Return the sources less the edges that close a loop."""
        sources = self.sources_of(node)
        return [source for source in sources if source.op not in NEXT_ITERATIONS] if node.op in MERGES else sources
