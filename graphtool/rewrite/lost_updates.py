"""Whether a result would have seen a variable's update, which is lost once the variable is a constant."""

from collections.abc import Iterable
from typing import NamedTuple

from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors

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


class Ledger:
    """Takes the nodes of one graph, each after its sources and before its edges change."""

    def __init__(self, results: Iterable[Node]) -> None:
        self._contributing = ancestors(results, lambda node: [output.node for output in node.inputs])
        self._written: dict[Node, Names] = {}
        self._accesses: list[Access] = []

    def written_before(self, node: Node) -> Names:
        earlier = {self._written[source] for source in node.sources() if source in self._written}
        return earlier.pop() if len(earlier) == 1 else frozenset[str]().union(*earlier)

    def enter(self, node: Node, written_before: Names, access: Access | None) -> None:
        if written := written_before | access.writes if access and access.writes else written_before:
            self._written[node] = written
        if access is not None and node in self._contributing:
            self._accesses.append(access._replace(stale=access.stale | (access.reads & written_before)))
        elif access is not None:
            self._accesses.append(Access(writes=access.writes))

    def total(self) -> Access:
        return joined(self._accesses)
