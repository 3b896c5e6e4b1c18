"""The varints, checksums and mapped files that all of a checkpoint's formats are built from."""

import mmap
import weakref
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError, Message

from graphtool.tensors.arrays import Array

M = TypeVar("M", bound=Message)

_MASK_DELTA = 0xA282EAD8
_RELEASED_BYTES = 2**16


class Damage(Exception):
    """Bytes are not what the format says. The message is a clause; whoever catches it adds the file and the keys."""


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """Return the number at `position`, and the position after it."""
    value = shift = 0
    while position < len(data) and shift < 64:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    raise Damage("a number in it does not end")


def parse_record(kind: type[M], data: bytes | memoryview) -> M:
    try:
        return kind.FromString(bytes(data))
    except (DecodeError, UnicodeDecodeError):
        raise Damage(f"it holds a record that is no {kind.__name__}") from None


class Checksum:
    """A running CRC-32C. Files store it masked, so that the checksum of data with a checksum in it stays strong."""

    def __init__(self, *chunks: bytes | memoryview | Array) -> None:
        self._crc = 0
        self.add(*chunks)

    def add(self, *chunks: bytes | memoryview | Array) -> None:
        for chunk in chunks:
            # The library refuses a memoryview, but takes an array over the same bytes.
            self._crc = google_crc32c.extend(self._crc, np.frombuffer(chunk, np.uint8))

    @property
    def masked(self) -> int:
        return ((self._crc >> 15 | self._crc << 17) + _MASK_DELTA) & 0xFFFFFFFF

    @property
    def stored(self) -> bytes:
        return self.masked.to_bytes(4, "little")


class MappedFile:
    """A file that is mapped on first use. What has been read takes memory only while its array lives."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _map(self) -> mmap.mmap | bytes:
        try:
            if not self.path.is_file():
                raise Damage("the file is missing")
            with self.path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if self.path.stat().st_size else b""
        except OSError as error:
            raise Damage(f"the file cannot be read: {error.strerror}") from error

    @property
    def size(self) -> int:
        return len(self._map)

    def require(self, end: int) -> None:
        if end > self.size:
            raise Damage(f"the file is cut short, at {self.size:,} bytes")

    def read(self, offset: int, size: int) -> Array:
        """Return a read-only array of these bytes."""
        self.require(offset + size)
        data = np.frombuffer(self._map, np.uint8, size, offset)
        if size >= _RELEASED_BYTES and isinstance(self._map, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            slack = offset % mmap.PAGESIZE
            weakref.finalize(data, self._map.madvise, mmap.MADV_DONTNEED, offset - slack, size + slack)
        return data
