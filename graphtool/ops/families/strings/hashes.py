"""The 64-bit hashes that models depend on, and the ops that bucket strings with them."""

import struct
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.strings._farmhash import fingerprint64
from graphtool.ops.families.strings.elementwise import mapped
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, with_rank, with_rank_at_least

Hasher = Callable[[bytes], int]

_MASK = 2**64 - 1
_MURMUR_FACTOR = 0xC6A4A7935BD1E995
_MURMUR_SEED = 0xDECAFCAFFE
_SIP_START = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
_FINGERPRINT_BYTES = 8


def _words(data: bytes) -> tuple[tuple[int, ...], int]:
    """Return the whole 8-byte words, and the bytes left over as one more."""
    count = len(data) // 8
    return struct.unpack_from(f"<{count}Q", data), int.from_bytes(data[8 * count :], "little")


def _mixed(value: int) -> int:
    value = value * _MURMUR_FACTOR & _MASK
    return value ^ value >> 47


def murmur64(data: bytes) -> int:
    """MurmurHash64A with TensorFlow's seed."""
    words, rest = _words(data)
    state = _MURMUR_SEED ^ len(data) * _MURMUR_FACTOR & _MASK
    for word in words:
        state = (state ^ _mixed(word) * _MURMUR_FACTOR) * _MURMUR_FACTOR & _MASK
    if len(data) % 8:
        state = (state ^ rest) * _MURMUR_FACTOR & _MASK
    return _mixed(state ^ state >> 47)


def combine_murmur(first: int, second: int) -> int:
    return (first ^ (second + 0x9E3779B97F4A7800 + (first << 10) + (first >> 4))) & _MASK


def combine_fingerprints(first: int, second: int) -> int:
    return _mixed(_mixed(first ^ _MURMUR_FACTOR ^ _mixed(second) * _MURMUR_FACTOR))


def _rotated(value: int, bits: int) -> int:
    return (value << bits | value >> (64 - bits)) & _MASK


def _sip_rounds(count: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    for _ in range(count):
        a, c = (a + b) & _MASK, (c + d) & _MASK
        b, d = _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
        a, c = (_rotated(a, 32) + d) & _MASK, (c + b) & _MASK
        b, d = _rotated(b, 17) ^ c, _rotated(d, 21) ^ a
        c = _rotated(c, 32)
    return a, b, c, d


def _sip_hash(start: Sequence[int], data: bytes) -> int:
    a, b, c, d = start
    words, rest = _words(data)
    for word in (*words, rest | (len(data) % 256) << 56):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a ^= word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d


def sip_hasher(key: Sequence[int]) -> Hasher:
    """Return SipHash-2-4 under a key of two words."""
    if len(key) != 2:
        raise OpError(f"the key must have 2 elements, but has {len(key)}")
    return partial(_sip_hash, [constant ^ (half & _MASK) for constant, half in zip(_SIP_START, [*key, *key])])


@kernel("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def hash_bucket(texts: Array, *, num_buckets: int, key: tuple[int, ...] = (), op: str) -> Array:
    hasher = fingerprint64 if op.endswith("Fast") else sip_hasher(key) if op.endswith("Strong") else murmur64
    return mapped(hasher, texts, np.uint64) % num_buckets


@kernel("Fingerprint")
def fingerprint(data: Array, method: Array) -> Array:
    """A row of several strings is fingerprinted through the fingerprints of each."""
    if (name := scalar_of(method, "the method")) != b"farmhash64":
        raise OpError(f"the only method is farmhash64, but found {name!r}")
    with_rank_at_least(data.shape, 1, "the data")
    rows = mapped(fingerprint64, data, "<u8") if data.dtype == object else data
    if data.dtype != object or data.size != len(data):
        rows = np.array([fingerprint64(rows[index, ...].tobytes()) for index in range(len(rows))], "<u8")
    return rows.reshape(-1, 1).view(np.uint8)


@shape_rule("Fingerprint")
def fingerprint_shape(data: Fact, method: Fact) -> Shape:
    with_rank(method.dims, 0, "the method")
    dims = with_rank_at_least(data.dims, 1, "the data")
    return dims[0] if dims else None, _FINGERPRINT_BYTES


shape_rule("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")(like_first)
