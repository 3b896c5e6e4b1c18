"""FarmHash's Fingerprint64. Its Python bindings lack wheels for most platforms, and so would need a compiler.

All arithmetic is modulo 2**64. A value is cut to 64 bits only where its high bits would matter: before a shift.
"""

from collections.abc import Sequence
from struct import Struct

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81
_TWO_WORDS, _BLOCK = Struct("<2Q"), Struct("<8Q")

_State = tuple[int, int, int, int, int, int, int]


def fingerprint64(data: bytes) -> int:
    size = len(data)
    if size <= 16:
        return _of_short(data, size)
    return _of_medium(data, size) if size <= _BLOCK.size else _of_long(data, size)


def _rotated_right(value: int, bits: int) -> int:
    value &= _MASK
    return value >> bits | value << (64 - bits)


def _folded(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _paired(first: int, second: int, factor: int) -> int:
    return _folded((second ^ _folded((first ^ second) * factor)) * factor) * factor & _MASK


def _of_short(data: bytes, size: int) -> int:
    factor = _K2 + 2 * size
    if size >= 8:
        head, tail = int.from_bytes(data[:8], "little") + _K2, int.from_bytes(data[-8:], "little")
        return _paired(_rotated_right(tail, 37) * factor + head, (_rotated_right(head, 25) + tail) * factor, factor)
    if size >= 4:
        return _paired(size + 8 * int.from_bytes(data[:4], "little"), int.from_bytes(data[-4:], "little"), factor)
    if size:
        return _folded((data[0] + 256 * data[size // 2]) * _K2 ^ (size + 4 * data[-1]) * _K0) * _K2 & _MASK
    return _K2


def _of_medium(data: bytes, size: int) -> int:
    """The first and last 16 bytes are mixed, and beyond 32 bytes the 16 next to each."""
    factor = _K2 + 2 * size

    def mixed(a: int, b: int, c: int, d: int, salt: int) -> tuple[int, int]:
        total = _rotated_right(a + b, 43) + _rotated_right(c, 30) + d
        return total, _paired(total, a + _rotated_right(b + salt, 18) + c, factor)

    head, tail = _TWO_WORDS.unpack_from(data), _TWO_WORDS.unpack_from(data, size - 16)
    start = head[0] * (_K1 if size <= 32 else _K2)
    total, outer = mixed(start, head[1], tail[1] * factor, tail[0] * _K2, _K2)
    if size <= 32:
        return outer
    head, tail = _TWO_WORDS.unpack_from(data, 16), _TWO_WORDS.unpack_from(data, size - 32)
    return mixed(head[0] * factor, head[1], (total + tail[0]) * factor, (outer + tail[1]) * factor, start)[1]


def _of_long(data: bytes, size: int) -> int:
    """The last block is the last 64 bytes, and so may overlap the one before."""
    y = _SEED * _K1 + 113
    state = _SEED * _K2 + int.from_bytes(data[:8], "little"), y, _folded(y * _K2 + 113) * _K2, 0, 0, 0, 0
    whole, rest = divmod(size - 1, _BLOCK.size)
    for words in _BLOCK.iter_unpack(memoryview(data)[: whole * _BLOCK.size]):
        state = _absorbed(state, words, _K1, 1)
    x, y, z, v0, v1, w0, w1 = state
    factor = _K1 + 2 * (z & 0xFF)
    v0 += w0 + rest
    last = _BLOCK.unpack_from(data, size - _BLOCK.size)
    x, y, z, v0, v1, w0, w1 = _absorbed((x, y, z, v0, v1, w0 + rest + v0, w1), last, factor, 9)
    return _paired(_paired(v0, w0, factor) + _folded(y) * _K0 + z, _paired(v1, w1, factor) + x, factor)


def _absorbed(state: _State, words: Sequence[int], factor: int, weight: int) -> _State:
    x, y, z, v0, v1, w0, w1 = state
    x = (_rotated_right(x + y + v0 + words[1], 37) * factor ^ w1 * weight) & _MASK
    y = (_rotated_right(y + v1 + words[6], 42) * factor + v0 * weight + words[5]) & _MASK
    z = _rotated_right(z + w0, 33) * factor & _MASK
    return z, y, x, *_half_block(words[:4], v1 * factor, x + w0), *_half_block(words[4:], z + w1, y + words[2])


def _half_block(words: Sequence[int], first: int, second: int) -> tuple[int, int]:
    first += words[0]
    total = first + words[1] + words[2]
    second = _rotated_right(second + first + words[3], 21) + _rotated_right(total, 44) + first
    return (total + words[3]) & _MASK, second & _MASK
