"""Philox-4x32-10, a counter-based generator: block n of a stream is four 32-bit words that depend on n alone."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import format_shape

WORDS_PER_BLOCK = 4
BLOCKS_PER_OUTPUT = 256  # What TensorFlow sets aside for each element, so that rejection sampling has room.
PHILOX = 1
_AUTO_SELECT = 3
_ROUNDS = 10
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_KEY_STEPS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint32)
_SEED_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_BLOCKS_IN_CACHE = 8192


class Stream(NamedTuple):
    """A 64-bit key, and the 128-bit counter of the stream's first block."""

    key: int
    counter: int

    @classmethod
    def seeded(cls, seed: int, seed2: int) -> Stream:
        """Return the stream of an op's seed attrs. Two zeros ask for a new one."""
        if seed == seed2 == 0:
            seed, seed2 = secrets.randbits(64), secrets.randbits(64)
        return cls(seed % 2**64, seed2 % 2**64 << 64)

    @classmethod
    def reserved(cls, context: KernelContext, seed: int, seed2: int, blocks: int) -> Stream:
        """Return the running node's stream, and make its next run start `blocks` further on."""
        stream: Stream = context.node_state.get("stream") or cls.seeded(seed, seed2)
        context.node_state["stream"] = stream.skipped(blocks)
        return stream

    @classmethod
    def of_seed(cls, seed: Array) -> Stream:
        """Return the stream of a stateless op's seed, which is scrambled so that near seeds are unrelated."""
        if seed.shape != (2,):
            raise OpError(f"seed must have shape [2], not {format_shape(seed.shape)}")
        key, high_counter = cls(_SEED_SCRAMBLING_KEY, _joined(seed)).words(4).view(np.uint64).tolist()
        return cls(key, high_counter << 64)

    @classmethod
    def of_key(cls, key: Array, counter: Array, algorithm: Array) -> Stream:
        if algorithm.tolist() not in (PHILOX, _AUTO_SELECT):
            raise OpError(f"unsupported algorithm id {algorithm}: only Philox ({PHILOX}) runs on a CPU")
        if key.shape != (1,) or counter.ndim != 1 or len(counter) < 2:
            found = f"{format_shape(key.shape)} and {format_shape(counter.shape)}"
            raise OpError(f"the key and counter must have shapes [1] and at least [2], but have {found}")
        return cls(key.item() % 2**64, _joined(counter[:2]))

    def skipped(self, blocks: int) -> Stream:
        return Stream(self.key, (self.counter + blocks) % 2**128)

    def counter_halves(self) -> Array:
        return np.array([self.counter % 2**64, self.counter >> 64], np.uint64)

    def blocks(self, offsets: Array) -> Array:
        """Return the blocks at these offsets, one in each row."""
        words = np.empty((len(offsets), WORDS_PER_BLOCK), np.uint32)
        for start in range(0, len(offsets), _BLOCKS_IN_CACHE):
            part = slice(start, start + _BLOCKS_IN_CACHE)
            words[part, ::2], words[part, 1::2] = self._encrypt(offsets[part].astype(np.uint64))
        return words

    def words(self, length: int) -> Array:
        return self.blocks(np.arange(-(-length // WORDS_PER_BLOCK))).reshape(-1)[:length]

    def each_word(self) -> Iterator[int]:
        """Yield words without end, for algorithms that cannot tell how many they will need."""
        for start in count(0, BLOCKS_PER_OUTPUT):
            yield from self.skipped(start).words(BLOCKS_PER_OUTPUT * WORDS_PER_BLOCK).tolist()

    def _encrypt(self, offsets: Array) -> tuple[Array, Array]:
        """Return words 0 and 2, and words 1 and 3, of each block."""
        first_low, first_high = self.counter_halves()
        low = offsets + first_low
        even, odd = _halves(np.stack([low, (low < first_low) + first_high]))
        key = np.array([[self.key % 2**32], [self.key >> 32]], np.uint32)
        for _ in range(_ROUNDS):
            low_products, high_products = _halves((even * _MULTIPLIERS)[::-1])
            even, odd = high_products ^ odd ^ key, low_products
            key = key + _KEY_STEPS
        return even.T, odd.T


def _halves(wide: Array) -> tuple[Array, Array]:
    return wide.astype(np.uint32), (wide >> np.uint64(32)).astype(np.uint32)


def _joined(halves: Array) -> int:
    low, high = (int(half) % 2**64 for half in halves.tolist())
    return low | high << 64
