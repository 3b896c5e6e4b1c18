"""Protobuf's binary framing, for looking into a message and for joining encoded ones without copying them."""

from collections.abc import Iterator
from typing import NamedTuple

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_FIXED_SIZES = {FIXED64: 8, FIXED32: 4}
_LONGEST_VARINT = 10


class Field(NamedTuple):
    number: int
    wire_type: int
    payload: memoryview  # As much of it as the data holds.
    missing: int  # The bytes by which the data falls short of it.


def fields(data: bytes | memoryview) -> Iterator[Field]:
    """Yield a message's own fields, up to its end or to the first bytes that are no field."""
    view = memoryview(data)
    position = 0
    while (tag := _read_varint(view, position)) is not None:
        key, start = tag
        number, wire_type = key >> 3, key & 7
        if number and wire_type in _FIXED_SIZES:
            position = start + _FIXED_SIZES[wire_type]
        elif number and wire_type in (VARINT, DELIMITED) and (read := _read_varint(view, start)) is not None:
            value, end = read
            start, position = (start, end) if wire_type == VARINT else (end, end + value)
        else:
            return
        yield Field(number, wire_type, view[start:position], max(position - len(view), 0))


def _read_varint(view: memoryview, start: int) -> tuple[int, int] | None:
    value = 0
    for index, byte in enumerate(view[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    return None


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def delimited(number: int, pieces: list[bytes]) -> list[bytes]:
    """Return the pieces of a field whose content is `pieces`."""
    return [varint(number << 3 | DELIMITED) + varint(sum(map(len, pieces))), *pieces]
