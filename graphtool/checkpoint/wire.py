"""The varints, records and checksums that all of a checkpoint's formats are built from."""

from typing import TypeVar

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError, Message

from graphtool.proto.varints import varint_at
from graphtool.tensors.arrays import Array

M = TypeVar("M", bound=Message)

_MASK_DELTA = 0xA282EAD8


class Damage(Exception):
    """Bytes are not what the format says. The message is a clause; whoever catches it adds the file and the keys."""


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """Return the number at `position`, and the position after it."""
    if (read := varint_at(data, position)) is None:
        raise Damage("a number in it does not end")
    return read


def parse_record(kind: type[M], data: bytes | memoryview) -> M:
    try:
        return kind.FromString(bytes(data))
    except (DecodeError, UnicodeDecodeError):
        raise Damage(f"it holds a record that is no {kind.__name__}") from None


def mask(crc: int) -> int:
    """Return a CRC-32C as files store it, so that the checksum of data with a checksum in it stays strong."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


class Checksum:
    """A running CRC-32C."""

    def __init__(self, *chunks: bytes | memoryview | Array) -> None:
        self._crc = 0
        self.add(*chunks)

    def add(self, *chunks: bytes | memoryview | Array) -> None:
        for chunk in chunks:
            # The library refuses a memoryview, but takes an array over the same bytes.
            self._crc = google_crc32c.extend(self._crc, np.frombuffer(chunk, np.uint8))

    @property
    def masked(self) -> int:
        return mask(self._crc)

    @property
    def stored(self) -> bytes:
        return self.masked.to_bytes(4, "little")
