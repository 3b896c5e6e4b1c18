"""Writing a V2 checkpoint, one tensor at a time, so that it appears whole or not at all."""

import glob
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf import text_format

from graphtool import proto
from graphtool.checkpoint.bundle import BUNDLE_VERSION, HEADER_KEY, SLICE_MARK, index_path, shard_path
from graphtool.checkpoint.elements import encode_elements
from graphtool.checkpoint.entries import Entry, Piece, Stream
from graphtool.checkpoint.locating import STATE_FILE, without_suffix
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.table import write_table
from graphtool.checkpoint.wire import Checksum
from graphtool.diagnostics import GraphError, Location, UsageError
from graphtool.system.atomic import replacing_file, scratch_beside
from graphtool.system.progress import tracked
from graphtool.tensors.arrays import as_array, to_bytes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import shape_to_proto

_ALIGNMENT = 16  # A reader that maps the file can then use every tensor where it lies.


def write_checkpoint(prefix: str | os.PathLike[str], tensors: Mapping[str, Any]) -> Path:
    """Write arrays, or another checkpoint's entries, as `PREFIX.index` and one data file. Return the prefix.

    Each value is fetched when its turn comes, so a lazy mapping is streamed. The source may be the checkpoint that is
    being replaced. Raises FileError if the files cannot be written, and then leaves the old ones as they were.
    """
    if isinstance(tensors, Checkpoint):
        with tensors.all_damage_named(tensors.entries):
            return write_checkpoint(prefix, tensors.entries)
    target = without_suffix(prefix)
    if os.fspath(prefix).endswith(("/", os.sep)) or (os.path.isdir(target) and not bundle_files(target)):  # noqa: PTH112
        hint = f"name the files too, as in {str(target / 'model.ckpt')!r}"
        raise UsageError(
            "cannot-write", "this is a folder, not a checkpoint's prefix", Location(file=str(target)), hint
        )
    for key in tensors:
        if not isinstance(key, str) or to_bytes(key) == HEADER_KEY or to_bytes(key).startswith(SLICE_MARK):
            raise GraphError("illegal-name", f"{key!r} cannot be a checkpoint's key")
    with scratch_beside(target) as scratch:
        draft = scratch / target.name
        with shard_path(draft, 0, 1).open("wb") as data:
            records = list(_written_records(data, tensors))
        with index_path(draft).open("wb") as index:
            write_table(index, records)
        _exchange([shard_path(draft, 0, 1), index_path(draft)], target, scratch / f"{target.name}.old")
    return target


def write_state_file(prefix: str | os.PathLike[str]) -> None:
    """Name this checkpoint as its folder's newest. The name is relative, so the folder can be moved."""
    path = Path(prefix)
    state = proto.CheckpointState(model_checkpoint_path=path.name, all_model_checkpoint_paths=[path.name])
    with replacing_file(path.with_name(STATE_FILE)) as draft:
        draft.write_text(text_format.MessageToString(state, as_utf8=True), encoding="utf-8", newline="\n")


def bundle_files(prefix: Path) -> list[Path]:
    """Return the files that a V2 checkpoint has at this prefix, the index first."""
    shards = sorted(prefix.parent.glob(f"{glob.escape(prefix.name)}.data-?????-of-?????"))
    return [path for path in (index_path(prefix), *shards) if path.is_file()]


def _written_records(data: BinaryIO, tensors: Mapping[str, Any]) -> Iterator[tuple[bytes, bytes]]:
    yield HEADER_KEY, proto.BundleHeaderProto(num_shards=1, version={"producer": BUNDLE_VERSION}).SerializeToString()
    for key in tracked(sorted(tensors), "writing tensors"):
        name, value = to_bytes(key), tensors[key]
        entry = value if isinstance(value, Entry) else Entry.of(as_array(value))
        if len(entry.pieces) == 1 and entry.pieces[0].part.is_whole:
            yield name, _write_piece(data, entry.dtype, entry.pieces[0])
            continue
        for piece in entry.pieces:
            yield piece.part.table_key(name), _write_piece(data, entry.dtype, piece)
        yield name, _record(entry.dtype, entry.shape, slices=[piece.part.to_proto() for piece in entry.pieces])


def _write_piece(data: BinaryIO, dtype: DType, piece: Piece) -> bytes:
    data.write(bytes(-data.tell() % _ALIGNMENT))
    offset = data.tell()
    if isinstance(piece.load, Stream) and piece.load.dtype is dtype:
        checksum = _write_stream(data, piece.load)
    else:
        chunks, checksum = encode_elements(piece.load(), dtype)
        data.writelines(chunks)
    return _record(dtype, piece.part.shape, offset=offset, size=data.tell() - offset, crc32c=checksum)


def _write_stream(data: BinaryIO, stream: Stream) -> int:
    found = Checksum()
    for chunk in stream.chunks():
        data.write(chunk.data)
        if stream.checksum is None:
            found.add(chunk)
    return found.masked if stream.checksum is None else stream.checksum


def _record(dtype: DType, shape: tuple[int, ...], **fields: Any) -> bytes:
    return proto.BundleEntryProto(dtype=dtype.enum, shape=shape_to_proto(shape), **fields).SerializeToString()


def _exchange(drafts: list[Path], target: Path, displaced: Path) -> None:
    """The old index goes first and the new one comes last, so no index ever describes another's data."""
    displaced.mkdir()
    moves = [(old, displaced / old.name) for old in bundle_files(target)]
    for draft in drafts if moves else ():
        shutil.copymode(moves[0][0], draft)  # A private checkpoint stays private.
    moves += [(draft, target.parent / draft.name) for draft in drafts]
    done: list[tuple[Path, Path]] = []
    try:
        for source, destination in moves:
            source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise
