"""Protobuf's binary framing, for looking into a message and for joining encoded ones without copying them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from graphtool.proto.varints import varint as varint
from graphtool.proto.varints import varint_at

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_FIXED_SIZES = {FIXED64: 8, FIXED32: 4}

Piece = bytes | memoryview
P = TypeVar("P", bound=Piece)


class Field(NamedTuple):
    number: int
    wire_type: int
    payload: memoryview  # As much of it as the data holds.
    missing: int  # The bytes by which the data falls short of it.
    end: int  # The position after it.


def fields(data: bytes | memoryview) -> Iterator[Field]:
    """Yield a message's own fields, up to its end or to the first bytes that are no field."""
    view = memoryview(data)
    position = 0
    while (tag := varint_at(view, position)) is not None:
        key, start = tag
        number, wire_type = key >> 3, key & 7
        if number and wire_type in _FIXED_SIZES:
            position = start + _FIXED_SIZES[wire_type]
        elif number and wire_type in (VARINT, DELIMITED) and (read := varint_at(view, start)) is not None:
            value, end = read
            start, position = (start, end) if wire_type == VARINT else (end, end + value)
        else:
            return
        yield Field(number, wire_type, view[start:position], max(position - len(view), 0), position)


def delimited(number: int, pieces: Sequence[P]) -> list[bytes | P]:
    """Return the pieces of a field whose content is `pieces`."""
    return [varint(number << 3 | DELIMITED) + varint(sum(map(len, pieces))), *pieces]
