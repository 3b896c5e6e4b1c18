"""A map whose updates give new maps, yet cost constant time."""

from __future__ import annotations

from graphtool.system.forking import ForkSafeLock
from graphtool.tensors.arrays import Array

# Reading a version rearranges its relatives, and a folded constant can be a relative in several threads.
_rearranging = ForkSafeLock()


class PersistentMap:
    """An immutable map from indices to arrays.

    Of all the versions made from one another, the last one used owns the dict. Each other one records a single entry
    in which it differs from a neighbour. Using a version moves the dict to it, one step per update in between.
    """

    __slots__ = ("_state",)

    def __init__(self, entries: dict[int, Array]) -> None:
        self._state: dict[int, Array] | tuple[int, Array | None, PersistentMap] = entries

    def get(self, index: int) -> Array | None:
        with _rearranging:
            return self._take_entries().get(index)

    def to_dict(self) -> dict[int, Array]:
        with _rearranging:
            return dict(self._take_entries())

    def count(self) -> int:
        with _rearranging:
            return len(self._take_entries())

    def updated(self, index: int, value: Array | None) -> PersistentMap:
        """Return the map with an entry set, or removed if `value` is None."""
        with _rearranging:
            entries = self._take_entries()
            successor = PersistentMap(entries)
            self._state = (index, _exchange(entries, index, value), successor)
            return successor

    def _take_entries(self) -> dict[int, Array]:
        path = []
        owner = self
        while not isinstance(entries := owner._state, dict):
            path.append((owner, entries))
            owner = entries[2]
        for version, (index, value, neighbour) in reversed(path):
            neighbour._state = (index, _exchange(entries, index, value), version)
            version._state = entries
        return entries


def _exchange(entries: dict[int, Array], index: int, value: Array | None) -> Array | None:
    previous = entries.pop(index, None)
    if value is not None:
        entries[index] = value
    return previous
