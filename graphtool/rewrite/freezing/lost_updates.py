"""Whether a result would have seen a variable's update, which is lost once the variable is a constant."""

from collections.abc import Iterable
from typing import NamedTuple

from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.matching.batch_norm import is_training
from graphtool.ops.traits import NEXT_ITERATIONS

Names = frozenset[str]


class Access(NamedTuple):
    """The variables that a node or a function reads for its result, those it always updates, and stale reads.

    A stale read is one that was ordered after an update.
    """

    reads: Names = frozenset()
    writes: Names = frozenset()
    stale: Names = frozenset()

    def repeated(self) -> "Access":
        """Return the access of a loop with this body, whose next round reads what this one wrote."""
        return self._replace(stale=self.stale | (self.reads & self.writes))


def joined(accesses: Iterable[Access]) -> Access:
    return Access(*(frozenset[str]().union(*column) for column in zip(*accesses)))


def _contributing(results: list[Node]) -> dict[Node, None]:
    """Return what the results are computed from. A batch norm that trains reads its statistics only to update them."""
    lean = ancestors(results, lambda node: [x.node for x in (node.inputs[:3] if is_training(node) else node.inputs)])
    if any(map(is_training, results)) or any(x.port and is_training(x.node) for node in lean for x in node.inputs):
        return ancestors(results, lambda node: [output.node for output in node.inputs])
    return lean


class AccessOrder:
    """Finds the reads that follow an update. It takes each node after its sources, and before its edges change."""

    def __init__(self, results: Iterable[Node]) -> None:
        self._contributing = _contributing(list(results))
        self._written: dict[Node, Names] = {}
        self._accesses: list[Access] = []
        self._sources: dict[Node, list[Node]] = {}
        self._reads: dict[Node, Names] = {}

    def written_before(self, node: Node) -> Names:
        self._sources[node] = node.sources()
        earlier = {self._written[source] for source in self._sources[node] if source in self._written}
        return earlier.pop() if len(earlier) == 1 else frozenset[str]().union(*earlier)

    def enter(self, node: Node, written_before: Names, access: Access | None) -> None:
        if written := written_before | access.writes if access and access.writes else written_before:
            self._written[node] = written
        if access is not None and node in self._contributing:
            self._reads[node] = access.reads
            self._accesses.append(access._replace(stale=access.stale | (access.reads & written_before)))
        elif access is not None:
            self._accesses.append(Access(writes=access.writes))

    def total(self) -> Access:
        return joined([*self._accesses, *map(self._after_a_round, self._written_in_loops())])

    def _written_in_loops(self) -> Names:
        return frozenset[str]().union(*(names for node, names in self._written.items() if node.op in NEXT_ITERATIONS))

    def _after_a_round(self, name: str) -> Access:
        """An update in a v1 loop's body reaches later rounds and the exits only by the edge that closes the loop."""
        readers = [node for node, names in self._reads.items() if name in names]
        earlier = ancestors(readers, lambda node: self._sources.get(node, []))
        is_stale = any(node.op in NEXT_ITERATIONS and name in self._written.get(node, ()) for node in earlier)
        return Access(stale=frozenset([name] if is_stale else []))
