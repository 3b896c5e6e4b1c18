"""Cutting a long row of siblings into runs, where few edges pass. The blocks of a network then fold as blocks."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx

RUN = 10
_SHORTEST, _LONGEST = 5, 40


class Row:
    """The vertices of an acyclic network in topological `order`, less those that are kept `apart`."""

    def __init__(self, network: networkx.DiGraph[int], apart: Collection[int]) -> None:
        import networkx

        place: dict[int, float] = {v: at for at, v in enumerate(networkx.lexicographical_topological_sort(network))}
        for vertex in network:  # A file may have all of its weights first.
            if not network.pred[vertex] and network.succ[vertex]:
                place[vertex] = min(map(place.__getitem__, network.succ[vertex])) - 0.5
        self.order: list[int] = []
        walls = {0}
        for vertex in sorted(network, key=place.__getitem__):
            if vertex not in apart:
                self.order.append(vertex)
            elif network.pred[vertex] and network.succ[vertex]:
                walls.add(len(self.order))  # A run across it could both feed it and read it.
        self._walls = sorted({*walls, len(self.order)})
        position = {vertex: at for at, vertex in enumerate(self.order)}
        changes = [0] * (len(self.order) + 1)
        for vertex, at in position.items():
            changes[at + 1] += 1
            changes[max((position.get(reader, at) for reader in network.succ[vertex]), default=at) + 1] -= 1
        self._crossing = list(accumulate(changes))  # How many vertices before a position are read from it on.

    def coarser(self, cuts: list[int]) -> list[int]:
        """Return about a tenth of these positions, which include both ends of the row."""
        index = {cut: at for at, cut in enumerate(cuts)}
        stretches = (cuts[index[start] : index[stop] + 1] for start, stop in pairwise(self._walls))
        return [0, *(cut for stretch in stretches for cut in self._narrowest(stretch))]

    def _narrowest(self, cuts: list[int]) -> Iterator[int]:
        start, last = 0, len(cuts) - 1
        while start < last:
            ends = range(min(start + _SHORTEST, last), min(start + _LONGEST, last) + 1)
            # Nothing crosses the end of the row, which does not make it a better place than the narrowest before it.
            least = min((self._crossing[cuts[end]] for end in ends if end < last), default=0)
            best = [end for end in ends if end == last or self._crossing[cuts[end]] <= max(least, 1)]
            start = min((abs(end - start - RUN), end) for end in best)[1]
            yield cuts[start]
