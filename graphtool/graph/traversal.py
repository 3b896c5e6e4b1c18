"""Walks over a graph. None recurses, and each is linear in what it visits."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import TypeVar

from graphtool.graph.node import MISSING_OP, Node
from graphtool.ops.traits import MERGES, NEXT_ITERATIONS

SourcesOf = Callable[[Node], Iterable[Node]]
_Item = TypeVar("_Item")


def forward_sources(node: Node) -> list[Node]:
    """Return what must come before a node: its sources, less the edges that close a loop."""
    if node.op in MERGES:
        return [source for source in node.sources() if source.op not in NEXT_ITERATIONS]
    return node.sources()


def ancestors(
    roots: Iterable[Node], sources_of: SourcesOf = Node.sources, done: Container[Node] = ()
) -> dict[Node, None]:
    """Return the roots and all that they need, as an ordered set with every node after its sources.

    A loop's NextIteration comes after its Merge; any other cycle is broken somewhere. Roots that are already in order
    stay so. The walk goes where `sources_of` leads, and leaves out missing nodes and those in `done`.
    """
    order: dict[Node, None] = {}
    entered: set[Node] = set()
    closing: list[Node] = []

    def waiting_for(node: Node) -> Iterator[Node]:
        entered.add(node)
        if node.op not in MERGES:
            return iter(sources_of(node))
        sources = list(sources_of(node))
        closing.extend(source for source in sources if source.op in NEXT_ITERATIONS)
        return (source for source in sources if source.op not in NEXT_ITERATIONS)

    for starts in (roots, closing):  # `closing` grows while it is read.
        for root in starts:
            if root in order or root in done:
                continue
            for source in sources_of(root):
                if source not in order:
                    break
            else:  # Most files are in order already.
                order[root] = None
                continue
            stack = [(root, waiting_for(root))]
            while stack:
                node, sources = stack[-1]
                for source in sources:
                    if not (source in order or source in entered or source in done or source.op is MISSING_OP):
                        stack.append((source, waiting_for(source)))
                        break
                else:
                    order[node] = None
                    stack.pop()
    return order


def descendants(roots: Iterable[Node], within: Container[Node] | None = None) -> dict[Node, None]:
    """Return the roots and all that depends on them, as a set in no particular order."""
    return reachable(roots, lambda node: node.graph.readers(node), within)


def reachable(
    roots: Iterable[_Item], neighbours: Callable[[_Item], Iterable[_Item]], within: Container[_Item] | None = None
) -> dict[_Item, None]:
    """Return the roots and all that `neighbours` leads to, nearest first. It is called once for each."""
    reached = dict.fromkeys(roots)
    pending = list(reached)
    for item in pending:  # It grows while it is read.
        for other in neighbours(item):
            if other not in reached and (within is None or other in within):
                reached[other] = None
                pending.append(other)
    return reached


def nearest(roots: Iterable[_Item], neighbours: Callable[[_Item], Iterable[_Item]], steps: int) -> list[_Item]:
    """Return the roots and what `neighbours` leads to within so many steps, nearest first."""
    distances = dict.fromkeys(roots, 0)

    def onward(item: _Item) -> list[_Item]:
        others = list(neighbours(item)) if distances[item] < steps else []
        for other in others:
            distances.setdefault(other, distances[item] + 1)
        return others

    return list(reachable(distances, onward))


def illegal_cycles(order: Sequence[Node], sources_of: SourcesOf = forward_sources) -> list[list[Node]]:
    """Return each group of nodes that wait for one another, given all of them in the order of `ancestors`."""
    remaining = set(order)
    for node in order:
        if not remaining.isdisjoint(sources_of(node)):
            break
        remaining.remove(node)
    if not remaining:
        return []
    import networkx

    edges = networkx.DiGraph((source, node) for node in remaining for source in sources_of(node) if source in remaining)
    position = {node: index for index, node in enumerate(order)}
    groups = (sorted(group, key=position.__getitem__) for group in networkx.strongly_connected_components(edges))
    cycles = [group for group in groups if len(group) > 1 or edges.has_edge(group[0], group[0])]
    return sorted(cycles, key=lambda group: position[group[0]])
