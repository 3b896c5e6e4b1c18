"""A fixed place in memory for each tensor of a region, which the next tensor takes over once it is free."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

import numpy as np

from graphtool.runtime.fast.trace import Trace
from graphtool.runtime.planning.steps import Value
from graphtool.runtime.warming import Blocks
from graphtool.tensors.arrays import Array

# Memory by size. A session's regions run one at a time and leave nothing in it, so they all share it.
_Place = tuple[int, int]  # A block's size, and its position among those of that size.

_CACHE_LINE = 64


def aligned_zeros(shape: Sequence[int], dtype: Any = np.float32) -> Array:
    """Return zeros that start on a cache line. Pages that are never written take no memory."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return np.ndarray(shape, dtype, memory, start)


class Workspace:
    """Hands out arrays while a region's actions are written down in order. Nothing is computed yet."""

    def __init__(self, trace: Trace, blocks: Blocks) -> None:
        self.trace = trace
        self._blocks = blocks
        self._arrays: dict[Value, Array] = {}
        self._places: dict[Value, _Place] = {}
        self._users: Counter[_Place] = Counter()
        self._taken: Counter[int] = Counter()
        self._free: defaultdict[int, list[_Place]] = defaultdict(list)
        self._scratch: list[_Place] = []

    def __getitem__(self, value: Value) -> Array:
        return self._arrays[value] if value in self._arrays else self.trace.known[value]

    def place(self, value: Value) -> Array:
        """Return the contiguous array that a value is to be written to."""
        self._places[value], self._arrays[value] = self._take(self.trace.shapes[value], self.trace.dtypes[value])
        return self._arrays[value]

    def alias(self, value: Value, view: Array, source: Value) -> None:
        """Let a value be a view of another one."""
        self._places[value], self._arrays[value] = self._places[source], view
        self._users[self._places[source]] += 1

    def scratch(self, shape: Sequence[int], dtype: Any = np.float32) -> Array:
        """Return an array that lasts until the next `release`."""
        place, array = self._take(shape, dtype)
        self._scratch.append(place)
        return array

    def release(self, values: Iterable[Value]) -> None:
        """Free the scratch arrays, and these values, which no later action reads."""
        for place in (*self._scratch, *(self._places.pop(value) for value in values if value in self._places)):
            self._users[place] -= 1
            if not self._users[place]:
                self._free[place[0]].append(place)
        self._scratch.clear()

    def _take(self, shape: Sequence[int], dtype: Any) -> tuple[_Place, Array]:
        needed = prod(shape) * np.dtype(dtype).itemsize
        size = 1 << max(needed - 1, 0).bit_length()
        blocks = self._blocks.setdefault(size, [])
        if self._free[size]:
            place = self._free[size].pop()  # The latest, which the cache may still hold.
        else:
            place = size, self._taken[size]
            self._taken[size] += 1
            if len(blocks) < self._taken[size]:
                blocks.append(aligned_zeros([size], np.uint8))
        self._users[place] = 1
        return place, np.ndarray(shape, dtype, blocks[place[1]])
