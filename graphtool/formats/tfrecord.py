"""Reading TFRecord files, plain or compressed, one record at a time.

A record is its length (8 bytes), the length's checksum (4), its data, and the data's checksum (4).
"""

import gzip
import io
import struct
import zlib
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from google_crc32c import value as crc32c

from graphtool.checkpoint.wire import mask
from graphtool.diagnostics import FileError
from graphtool.formats import limits

_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_PIECE_BYTES = 1 << 20
_ANY_ZLIB_HEADER = zlib.MAX_WBITS | 32  # zlib's or gzip's.


class Record(NamedTuple):
    number: int  # From 1.
    offset: int  # Of its header; in a compressed file, in the unpacked bytes.
    data: bytes


class CutShortError(FileError):
    """The file ends inside a record. It may still be being written."""


def is_tfrecord(head: bytes, *, plain: bool = False) -> bool:
    """Whether a file that starts like this holds records. They may be compressed, unless `plain`."""
    if plain or _is_header(head):
        return _is_header(head)
    try:
        return _is_header(zlib.decompressobj(_ANY_ZLIB_HEADER).decompress(head, _HEADER.size))
    except zlib.error:
        return False


def read_records(file: io.BufferedReader, max_bytes: int = limits.MAX_RECORD_BYTES) -> Iterator[Record]:
    """Yield the records of an open file. Its content decides whether it is plain, gzip or zlib.

    Raises FileError for a record that fails its checksum or is longer than `max_bytes`, and CutShortError if the file
    ends early. The message has the record's number and offset; the caller adds the file's name.
    """
    stream, offset = _unpacked(file), 0
    for number in count(1):
        try:
            if not (header := stream.read(_HEADER.size)):
                return
            if len(header) < _HEADER.size:
                raise EOFError
            if not _is_header(header):
                raise _not_records() if number == 1 else _damaged(number, offset, "its length fails its checksum")
            length = _HEADER.unpack(header)[0]
            if length > max_bytes:
                message = f"{_place(number, offset)} has {length:,} bytes, and the limit is {max_bytes:,}"
                raise FileError("too-large", message)
            data = stream.read(length) if length <= _PIECE_BYTES else _read_long(stream, length)
            if len(checksum := stream.read(_CHECKSUM_BYTES)) < _CHECKSUM_BYTES:
                raise EOFError
        except EOFError:
            message = f"the file is cut short: it ends inside {_place(number, offset)}"
            raise CutShortError("damaged-file", message, hint="copy it again, once it is written to its end") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise _damaged(number, offset, f"it cannot be unpacked ({error})") from None
        if mask(crc32c(data)) != int.from_bytes(checksum, "little"):
            raise _damaged(number, offset, "its data fails its checksum")
        yield Record(number, offset, data)
        offset += _HEADER.size + length + _CHECKSUM_BYTES


def _is_header(data: bytes) -> bool:
    return len(data) >= _HEADER.size and bool(mask(crc32c(data[:8])) == _HEADER.unpack_from(data)[1])


def _unpacked(file: io.BufferedReader) -> io.BufferedIOBase:
    head = file.peek(_HEADER.size)
    if _is_header(head):  # A length can look like a compressor's mark.
        return file
    if head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    has_zlib_mark = len(head) > 1 and head[0] & 0x8F == zlib.DEFLATED and int.from_bytes(head[:2]) % 31 == 0
    return io.BufferedReader(_ZlibStream(file)) if has_zlib_mark else file


def _read_long(stream: io.BufferedIOBase, length: int) -> bytes:
    """Read in pieces, so that a length which the file does not back takes no memory."""
    content = io.BytesIO()
    while piece := stream.read(min(length - content.tell(), _PIECE_BYTES)):
        content.write(piece)
    return content.getvalue()


class _ZlibStream(io.RawIOBase):
    """The unpacked bytes of a zlib file, for which the standard library has no file object."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._inflater = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(io.DEFAULT_BUFFER_SIZE)
            if data := self._inflater.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                raise EOFError
        return 0


def _place(number: int, offset: int) -> str:
    return f"record {number:,} (at byte {offset:,})"


def _damaged(number: int, offset: int, cause: str) -> FileError:
    message = f"{_place(number, offset)} is damaged: {cause}"
    return FileError("damaged-file", message, hint="copy the file again, in binary mode")


def _not_records() -> FileError:
    return FileError("cannot-read", "this is no TFRecord file: it does not start with a length and its checksum")
