"""The V2 format: an index table, `PREFIX.index`, whose entries point into data files."""

from collections.abc import Iterator
from pathlib import Path

from graphtool import proto
from graphtool.checkpoint.elements import Layout, decode_elements, verified_chunks
from graphtool.checkpoint.entries import Entry, Piece, Stream, stored_shape, stored_slices
from graphtool.checkpoint.files import StoredFile, may_hold
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.table import Table
from graphtool.checkpoint.wire import Damage, parse_record
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, to_text
from graphtool.tensors.dtypes import DType

BUNDLE_VERSION = 1
HEADER_KEY = b""
SLICE_MARK = b"\0"  # The keys of slices start with it.


def index_path(prefix: Path) -> Path:
    return Path(f"{prefix}.index")


def shard_path(prefix: Path, number: int, count: int) -> Path:
    return Path(f"{prefix}.data-{number:05}-of-{count:05}")


def read_bundle(prefix: Path, *, held: bool) -> dict[str, Entry]:
    """Return the entries of the index; no data file is touched. Raises Damage about the index."""
    index = _Index(prefix, held)
    return {to_text(key): index.entry(key) for key in index.records if not key.startswith(SLICE_MARK)}


def stored_checksums(prefix: Path) -> dict[str, tuple[Entry, list[int]]]:
    """Return each entry of the index with the checksums of its pieces. Raises Damage about the index."""
    index = _Index(prefix, held=False)
    keys = (key for key in index.records if not key.startswith(SLICE_MARK))
    return {to_text(key): (index.entry(key), [place.crc32c for _, place in index.places(key)[2]]) for key in keys}


class _Index:
    def __init__(self, prefix: Path, held: bool) -> None:
        self.prefix = prefix
        self.records = dict(Table(StoredFile(index_path(prefix))))
        if HEADER_KEY not in self.records:
            raise Damage("it has no header")
        self.header = parse_record(proto.BundleHeaderProto, self.records.pop(HEADER_KEY))
        if self.header.version.min_consumer > BUNDLE_VERSION:
            raise Damage(f"it needs a reader of version {self.header.version.min_consumer}, not {BUNDLE_VERSION}")
        self.held = held and may_hold(self.header.num_shards)
        self.shards: dict[int, StoredFile] = {}

    def entry(self, key: bytes) -> Entry:
        dtype, shape, stored = self.places(key)
        pieces = tuple([self._piece(dtype, part, place) for part, place in stored])
        return Entry(dtype, shape, sum([place.size for _, place in stored]), pieces)

    def places(self, key: bytes) -> tuple[DType, tuple[int, ...], list[tuple[Slice, proto.BundleEntryProto]]]:
        record = parse_record(proto.BundleEntryProto, self.records[key])
        dtype, shape = dtypes.from_enum(record.dtype), stored_shape(record.shape)
        stored = [] if record.slices else [(Slice.whole(shape), record)]
        for part in stored_slices(shape, record.slices):
            encoded = self.records.get(part.table_key(key))
            if encoded is None:
                raise Damage(f"it lists the slice {part} for {to_text(key)!r}, but not where that is")
            stored.append((part, parse_record(proto.BundleEntryProto, encoded)))
        return dtype, shape, stored

    def _piece(self, dtype: DType, part: Slice, place: proto.BundleEntryProto) -> Piece:
        shard, offset, size, checksum = place.shard_id, place.offset, place.size, place.crc32c
        if not 0 <= shard < self.header.num_shards or offset < 0 or size < 0:
            raise Damage("it places a tensor outside the data files")
        if shard not in self.shards:
            self.shards[shard] = StoredFile(shard_path(self.prefix, shard, self.header.num_shards), held=self.held)
        file, layout = self.shards[shard], Layout(dtype, part.shape, checksum, self.header.endianness != 0)
        stored = _Stored(file, offset, size, layout)
        # The bytes of a variant, or of a big-endian tensor, are not copied as they are.
        is_copyable = not layout.big_endian and dtype is not dtypes.variant
        return Piece(part, stored if is_copyable else stored.__call__, file, offset + size)


class _Stored(Stream):
    def __init__(self, file: StoredFile, offset: int, size: int, layout: Layout) -> None:
        self.dtype, self.checksum = layout.dtype, layout.checksum
        self._file, self._offset, self._size, self._layout = file, offset, size, layout

    def __call__(self) -> Array:
        return decode_elements(self._file.read(self._offset, self._size), self._layout)

    def chunks(self) -> Iterator[Array]:
        return verified_chunks(self._file.chunks(self._offset, self._size), self._size, self._layout)
