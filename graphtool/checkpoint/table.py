"""The sorted key-value table of LevelDB, which is a V2 checkpoint's index and the whole of a V1 checkpoint.

A table is a run of blocks, an index block that says where each lies, and a footer that says where the index lies.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from os.path import commonprefix
from typing import BinaryIO, NamedTuple

from graphtool.checkpoint.files import StoredFile
from graphtool.checkpoint.wire import Checksum, Damage, read_varint
from graphtool.proto.varints import varint
from graphtool.system.extras import needs_extra

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5  # After each block: how it is compressed, and its checksum.
_PLAIN, _SNAPPY = 0, 1
_BLOCK_BYTES = 2**18
_RESTART_INTERVAL = 16
# Neither Snappy nor shared key prefixes can honestly expand a block further.
_MOST_EXPANSION = 64


class _Span(NamedTuple):
    offset: int
    size: int

    @classmethod
    def read(cls, data: memoryview, position: int = 0) -> tuple["_Span", int]:
        offset, position = read_varint(data, position)
        size, position = read_varint(data, position)
        return cls(offset, size), position

    def encoded(self) -> bytes:
        return varint(self.offset) + varint(self.size)


class Table:
    """A table whose blocks are read, and checked, only when they are asked for. Every method may raise Damage."""

    def __init__(self, file: StoredFile) -> None:
        self.file = file
        footer = file.read(file.size - _FOOTER_BYTES, _FOOTER_BYTES).data if file.size >= _FOOTER_BYTES else None
        if footer is None or footer[-len(MAGIC) :] != MAGIC:
            raise Damage("the file is cut short or is no checkpoint: it does not end as one does")
        _, position = _Span.read(footer)
        index = list(self._records(_Span.read(footer, position)[0]))
        self._upper_bounds = [key for key, _ in index]
        self._spans = [_Span.read(value)[0] for _, value in index]
        if any(first.offset + first.size > second.offset for first, second in zip(self._spans, self._spans[1:])):
            raise Damage("its blocks overlap")
        self._last_block: tuple[int, dict[bytes, memoryview]] = (-1, {})

    def __iter__(self) -> Iterator[tuple[bytes, memoryview]]:
        for span in self._spans:
            yield from self._records(span)

    def get(self, key: bytes) -> memoryview | None:
        number = bisect_left(self._upper_bounds, key)
        if number == len(self._spans):
            return None
        cached, records = self._last_block
        if cached != number:
            records = dict(self._records(self._spans[number]))
            self._last_block = number, records
        return records.get(key)

    def _block(self, span: _Span) -> memoryview:
        stored = self.file.read(span.offset, span.size + _TRAILER_BYTES).data
        if Checksum(stored[:-4]).stored != stored[-4:]:
            raise Damage("a block's checksum does not match")
        content, compression = stored[: span.size], stored[span.size]
        if compression not in (_PLAIN, _SNAPPY):
            raise Damage(f"a block has the unknown compression {compression}")
        return _decompress(content) if compression == _SNAPPY else content

    def _records(self, span: _Span) -> Iterator[tuple[bytes, memoryview]]:
        block = self._block(span)
        end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)  # The rest only speeds up searches.
        key, position, key_budget = b"", 0, _MOST_EXPANSION * len(block)
        while position < end:
            shared, position = read_varint(block, position)
            unshared, position = read_varint(block, position)
            value_size, position = read_varint(block, position)
            value_start = position + unshared
            key_budget -= shared
            if shared > len(key) or key_budget < 0:
                break
            key = key[:shared] + block[position:value_start]
            position = value_start + value_size
            yield key, block[value_start:position]
        if position != end:
            raise Damage("a block is malformed")


def _decompress(content: memoryview) -> memoryview:
    with needs_extra("snappy", "reading a compressed checkpoint"):
        import cramjam

    if read_varint(content, 0)[0] > _MOST_EXPANSION * len(content):
        raise Damage("a compressed block claims an impossible size")
    try:
        return memoryview(bytes(cramjam.snappy.decompress_raw(bytes(content))))
    except cramjam.DecompressionError:
        raise Damage("a compressed block is malformed") from None


def write_table(file: BinaryIO, records: Iterable[tuple[bytes, bytes]]) -> None:
    """Write records with distinct keys as a table, to an empty file."""
    index = [(block[-1][0], _write_block(file, block).encoded()) for block in _in_blocks(sorted(records))]
    spans = _write_block(file, []).encoded() + _write_block(file, index).encoded()
    file.write(spans.ljust(_FOOTER_BYTES - len(MAGIC), b"\0") + MAGIC)


def _in_blocks(records: list[tuple[bytes, bytes]]) -> Iterator[list[tuple[bytes, bytes]]]:
    start = size = 0
    for end, (key, value) in enumerate(records, 1):
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES or end == len(records):
            yield records[start:end]
            start, size = end, 0


def _write_block(file: BinaryIO, records: list[tuple[bytes, bytes]]) -> _Span:
    block, restarts, previous = bytearray(), [0], b""
    for number, (key, value) in enumerate(records):
        if number and number % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = len(commonprefix([previous, key]))  # noqa: RUF071 - These are keys, not paths.
        block += b"".join(map(varint, (shared, len(key) - shared, len(value)))) + key[shared:] + value
        previous = key
    block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
    span = _Span(file.tell(), len(block))
    stored = bytes(block) + bytes([_PLAIN])
    file.write(stored + Checksum(stored).stored)
    return span
