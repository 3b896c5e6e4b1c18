"""Seeded decisions that survive shrinking."""

import random
import zlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from tools.oracle.case import sample

T = TypeVar("T")


class Unsuitable(Exception):
    """The step or job that was drawn cannot be made from what the graph has."""


class Choices(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def among(self, *options: T) -> T:
        return self.choice(options)

    def some(self, items: Iterable[T], count: int, weight: Callable[[T], float] = lambda _item: 1) -> list[T]:
        """Return up to `count` names or named things. Taking away an item that was not chosen changes nothing.

        That is what lets the shrinker drop a step while the other steps, and the job, stay as they were.
        """
        salt = self.getrandbits(60)

        def rank(item: Any) -> float:
            ticket = hash((salt, zlib.crc32(getattr(item, "name", item).encode()), salt)) % 1_000_003
            return (ticket / 1_000_003) ** (1 / weight(item))

        return sorted(items, key=rank, reverse=True)[:count]

    def one(self, items: Iterable[T], weight: Callable[[T], float] = lambda _item: 1) -> T:
        for item in self.some(items, 1, weight):
            return item
        raise Unsuitable

    def array(self, shape: Any, dtype: str, low: float = -3, high: float = 3) -> np.ndarray:
        return sample(np.random.default_rng(self.getrandbits(32)), tuple(shape), dtype, low, high)

    def blurred(self, shape: Iterable[int]) -> list[int | None] | None:
        """Return a static shape that admits this one."""
        share = self.among(0, 0, 0.3, 0.6, 1)
        sizes = [None if self.chance(share) else size for size in shape]
        return None if self.chance(0.08) else sizes
