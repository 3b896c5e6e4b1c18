"""Writing a V2 checkpoint, one tensor at a time, so that it appears whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf import text_format

from graphtool import proto
from graphtool.checkpoint.bundle import BUNDLE_VERSION, HEADER_KEY, SLICE_MARK, index_path, shard_path
from graphtool.checkpoint.elements import encode_elements
from graphtool.checkpoint.entries import Entry, Piece, Stream
from graphtool.checkpoint.locating import (
    FINGERPRINT,
    SAVED_MODEL_PREFIX,
    STATE_FILE,
    bundle_files,
    files_of,
    is_state_file,
    read_state,
    saved_model_file_of,
    without_suffix,
)
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.table import write_table
from graphtool.checkpoint.wire import Checksum
from graphtool.diagnostics import FileError, GraphError, Location, UsageError
from graphtool.system.atomic import Transaction, replacing_file, replacing_files, writing_to
from graphtool.system.progress import tracked
from graphtool.system.stamps import is_same_file
from graphtool.tensors.arrays import as_array, to_bytes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import shape_to_proto

_ALIGNMENT = 16  # A reader that maps the file can then use every tensor where it lies.


def write_checkpoint(prefix: str | os.PathLike[str], tensors: Mapping[str, Any]) -> Path:
    """Write arrays, or another checkpoint's entries, as `PREFIX.index` and one data file. Return the prefix.

    Each value is fetched when its turn comes, so a lazy mapping is streamed. The source may be the checkpoint that is
    being replaced. Raises FileError if the files cannot be written, and then leaves the old ones as they were.
    """
    target = without_suffix(prefix)
    require_prefix(prefix)
    with writing_to(target):
        model = saved_model_file_of(target)  # Its variables share its lock.
        with replacing_files(model or target) as transaction:
            if model is not None:
                transaction.remove(model.with_name(FINGERPRINT))
            draft_checkpoint(transaction, model.parent / SAVED_MODEL_PREFIX if model else target, tensors)
    return target


def draft_checkpoint(transaction: Transaction, prefix: Path, tensors: Mapping[str, Any]) -> None:
    """Have the transaction put these tensors in the place of any checkpoint at the prefix."""
    for key in tensors:
        if not isinstance(key, str) or to_bytes(key) == HEADER_KEY or to_bytes(key).startswith(SLICE_MARK):
            raise GraphError("illegal-name", f"{key!r} cannot be a checkpoint's key")
    for old in files_of(prefix):
        transaction.remove(old)
    if isinstance(tensors, dict) and all(isinstance(value, Entry) for value in tensors.values()):
        tensors = Checkpoint.of(tensors, prefix)
    with ExitStack() as stack:
        if isinstance(tensors, Checkpoint):
            stack.enter_context(tensors.all_damage_named(tensors.entries))
            tensors = tensors.entries
        with transaction.draft(shard_path(prefix, 0, 1)).open("wb") as data:
            records = list(_written_records(data, tensors))
    with transaction.draft(index_path(prefix)).open("wb") as index:
        write_table(index, records)


def draft_copy(transaction: Transaction, prefix: Path, files: Mapping[str, Path]) -> None:
    """Add a copy of a checkpoint's files, keyed by what follows their prefix, unless they lie there already."""
    copies = {Path(f"{prefix}{suffix}"): files[suffix] for suffix in sorted(files)}  # The index comes after the data.
    for old in files_of(prefix):
        if old not in copies:
            transaction.remove(old)
    for copy, source in copies.items():
        if not is_same_file(source, copy):
            shutil.copyfile(source, transaction.draft(copy))


def write_state_file(prefix: str | os.PathLike[str]) -> None:
    """Name this checkpoint as its folder's newest. The name is relative, so the folder can be moved.

    A list that a CheckpointManager or a Saver keeps there stays, since they know their older checkpoints only by it.
    """
    path, state = Path(prefix), proto.CheckpointState()
    with replacing_file(state_file := path.with_name(STATE_FILE)) as draft:
        with suppress(FileError, FileNotFoundError):
            state = read_state(state_file)
        names, times = state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps
        is_timed = len(times) == len(names) > 0
        is_unlisted = len(names) == 1 and not is_timed  # As a plain save leaves it, and replaces it.
        for position, name in reversed(list(enumerate(names))):
            if is_unlisted or (path.parent / name).resolve() == path.resolve():
                del names[position], times[position : position + 1]
        state.model_checkpoint_path = path.name
        names.append(path.name)
        times.extend([time.time()] if is_timed else [])
        draft.write_text(text_format.MessageToString(state, as_utf8=True), encoding="utf-8", newline="\n")


def require_prefix(prefix: str | os.PathLike[str]) -> None:
    """Raise UsageError unless a checkpoint can be written under this name."""
    with writing_to(target := without_suffix(prefix)):
        _require_prefix(os.fspath(prefix), target)


def _require_prefix(name: str, target: Path) -> None:
    """Refuse a name that is no fit prefix for a checkpoint.

    What a reader takes for some checkpoint near it must not get one of its own, which would hide that.
    """
    location, is_vacant = Location(file=str(target)), not (target.name and bundle_files(target))
    if name.endswith(("/", os.sep)) or (is_vacant and target.is_dir()):
        hint = f"name the files too, as in {str(target / 'model.ckpt')!r}"
        raise UsageError("cannot-write", "this is a folder, not a checkpoint's prefix", location, hint)
    if is_vacant and target.is_file() and (target.stem == "saved_model" or is_state_file(target)):
        hint = f"name the checkpoint itself, as in {str(target.with_name('model.ckpt'))!r}"
        raise UsageError("cannot-write", "this file only points to a checkpoint, and is no prefix", location, hint)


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
