"""What callers do with a graph, and so which of its nodes must stay within their reach."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, reduce
from operator import and_, or_
from typing import NamedTuple

from graphtool.graph.effects import leads_to_effect
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.ops.traits import EXITS, NEEDS_FEED, SWITCHES
from graphtool.rewrite.raising.regions import Regions

_EVERYTHING = -1  # As a set of bits.
_OF_FEEDS = NEEDS_FEED | {"Assert"}  # They only ask that all feeds be there, and fit.


class Uses(NamedTuple):
    """Each of the `requests` is some nodes whose inputs are fed together. `tensors` are those of theirs that are read.

    Unless `is_whole`, a step may fetch only a part of a request, and then must have only that part's effects.
    """

    requests: Sequence[Collection[Node]]
    is_whole: bool
    tensors: Collection[Output] = frozenset()
    fed: Collection[Node] = frozenset()


class Analysis:
    """A graph as it is now: its regions, and its `live` nodes, which do not dangle in a branch or loop."""

    def __init__(self, graph: Graph, uses: Uses) -> None:
        self.graph, self.uses = graph, uses
        self.regions = regions = Regions(graph, uses.fed)
        self.pinned = {*uses.fed, *(node for request in uses.requests for node in request)}
        outside = (regions.top, None)
        self.roots = [n for n in graph if n in self.pinned or (regions.of.get(n) in outside and n.op not in SWITCHES)]
        self.live = ancestors(self.roots)

    def readers(self, node: Node) -> list[Node]:
        return [reader for reader in self.graph.readers(node) if reader in self.live]

    def is_read(self, tensor: Output) -> bool:
        return tensor in self.uses.tensors or any(tensor in reader.inputs for reader in self.readers(tensor.node))

    def may_run_together(self, results: Sequence[Node]) -> bool:
        """Whether one node may give all these results: no step then needs another feed, or has another effect."""
        if len(results) == 1:
            return True
        if any(node in self.uses.fed for node in results):
            return False
        needs = [self._needs[node] for node in results]
        total = reduce(or_, needs)
        return all(own == total or not total & ~self._granted[node] for node, own in zip(results, needs))

    @cached_property
    def _demands(self) -> list[Node]:
        return [node for node in self.live if node.op in NEEDS_FEED or leads_to_effect(node)]

    @cached_property
    def _needs(self) -> dict[Node, int]:
        """The feeds and effects that each node depends on, with a bit for each."""
        needs = dict.fromkeys(self.live, 0) | {node: 1 << bit for bit, node in enumerate(self._demands)}
        return _spread(needs, self.readers, or_)

    @cached_property
    def _granted(self) -> dict[Node, int]:
        """The feeds and effects that every step has anyway, of those steps that may come to need each node."""
        granted = dict.fromkeys(reversed(self.live), _EVERYTHING)
        shared = sum(1 << bit for bit, node in enumerate(self._demands) if self.uses.is_whole or node.op in _OF_FEEDS)
        for request in self.uses.requests:
            common = shared & reduce(or_, map(self._needs.__getitem__, request), 0)
            for node in request:
                granted[node] &= common | self._needs[node]
        # Once raised, each result needs the inputs of all. A ring through the results says so.
        groups = [choice.merges for choice in self.regions.choices]
        groups += ([node for node in loop.nodes if node.op in EXITS] for loop in self.regions.loops)
        rings = ([node for node in group if node in self.live] for group in groups)
        following = {node: [ring[index - 1]] for ring in rings for index, node in enumerate(ring)}
        return _spread(granted, lambda node: [*node.sources(), *following.get(node, ())], and_)


def _spread(
    bits: dict[Node, int], neighbours: Callable[[Node], Iterable[Node]], combine: Callable[[int, int], int]
) -> dict[Node, int]:
    """Combine each node's bits into those of its neighbours, until nothing changes."""
    queue, queued = deque(bits), set(bits)
    while queue:
        node = queue.popleft()
        queued.remove(node)
        for other in neighbours(node):
            if other in bits and (combined := combine(bits[other], bits[node])) != bits[other]:
                bits[other] = bits[node] if combined == bits[node] else combined  # Equal sets share their memory.
                if other not in queued:
                    queued.add(other)
                    queue.append(other)
    return bits
