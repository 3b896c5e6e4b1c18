"""The ops of savers. A session restores a model without them; they run only where a graph asks for it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from graphtool.checkpoint.bundle import index_path
from graphtool.checkpoint.entries import Entry, add_entry
from graphtool.checkpoint.legacy import write_legacy
from graphtool.checkpoint.locating import at_prefix, bundle_files
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diagnostics import FileError, GraphError, OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, boxed, to_text
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, format_shape, merge, with_rank


@contextmanager
def _failing_as_op() -> Iterator[None]:
    """A file that the graph names is the graph's affair, not one of the command's own arguments."""
    try:
        yield
    except FileError as error:
        raise GraphError.of(error.diagnostics) from None
    except OSError as error:
        raise OpError(f"{error.filename!r}: {error.strerror}") from None


def _keys_and_slices(names: Array, specs: Array, count: int) -> list[tuple[str, Slice | None]]:
    if not names.size == specs.size == count:
        raise OpError(f"there are {count} tensors, but {names.size} names and {specs.size} slices")
    return [(to_text(name), Slice.parse(to_text(spec))) for name, spec in zip(names.flat, specs.flat)]


def _entries(names: Array, specs: Array, tensors: list[Array], dtypes: Sequence[DType]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for (key, part), tensor, dtype in zip(_keys_and_slices(names, specs, len(tensors)), tensors, dtypes):
        if part is not None and part.shape != tensor.shape:
            raise OpError(f"the slice {part} of {key!r} does not have the tensor's shape {format_shape(tensor.shape)}")
        _add(entries, key, Entry.of(tensor, dtype, part))
    return entries


def _add(entries: dict[str, Entry], key: str, entry: Entry) -> None:
    if not add_entry(entries, key, entry):
        raise OpError(f"the key {key!r} is saved twice")


def _destination(name: Array, context: KernelContext) -> Path:
    return context.allowed_path(scalar_of(name, "the file name"), write=True)


@kernel("SaveV2")
def save_bundle(
    prefix: Array, names: Array, specs: Array, tensors: list[Array], *, dtypes: Sequence[DType], context: KernelContext
) -> None:
    with _failing_as_op():
        write_checkpoint(_destination(prefix, context), _entries(names, specs, tensors, dtypes))


@kernel("SaveSlices")
def save_slices(
    filename: Array, names: Array, specs: Array, tensors: list[Array], *, T: Sequence[DType], context: KernelContext
) -> None:
    with _failing_as_op():
        write_legacy(_destination(filename, context), _entries(names, specs, tensors, T))


@kernel("Save")
def save(filename: Array, names: Array, tensors: list[Array], *, T: Sequence[DType], context: KernelContext) -> None:
    save_slices(filename, names, np.full(names.shape, b"", object), tensors, T=T, context=context)


@kernel("MergeV2Checkpoints")
def merge_bundles(
    prefixes: Array, destination: Array, *, delete_old_dirs: bool, allow_missing_files: bool, context: KernelContext
) -> None:
    """The result has one data file, where TensorFlow's has one per source."""
    target = _destination(destination, context)
    sources = [context.allowed_path(prefix, write=True) for prefix in prefixes.flat]
    with _failing_as_op():
        present = [source for source in sources if index_path(source).is_file()] if allow_missing_files else sources
        entries: dict[str, Entry] = {}
        for source in present or sources:
            for key, entry in _open(os.fsencode(source), context).entries.items():
                _add(entries, key, entry)
        write_checkpoint(target, entries)
        for source in present:
            for file in bundle_files(source) if source.resolve() != target.resolve() else ():
                file.unlink()
            if delete_old_dirs:
                with suppress(OSError):  # Only an empty folder goes.
                    source.parent.rmdir()


def _open(name: bytes, context: KernelContext) -> Checkpoint:
    files = at_prefix(context.allowed_path(name))
    if files is None:
        raise OpError(f"there is no checkpoint at {os.fsdecode(name)!r}", code="missing-checkpoint")
    tables = [context.allowed_path(os.fsencode(path)).stat() for path in files.legacy or [index_path(files.prefix)]]
    return _parsed(files.prefix.absolute(), tuple((stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in tables))


@lru_cache(maxsize=1)
def _parsed(prefix: Path, _version: object) -> Checkpoint:
    """Older savers have one restore op per variable, which would each parse the whole index."""
    return Checkpoint(prefix)


@kernel("RestoreV2")
def restore_all(
    prefix: Array, names: Array, specs: Array, *, dtypes: Sequence[DType], context: KernelContext
) -> list[Array]:
    wanted = _keys_and_slices(names, specs, len(dtypes))
    with _failing_as_op():
        checkpoint = _open(scalar_of(prefix, "the file name"), context)
        if missing := checkpoint.missing_keys(key for key, _ in wanted):
            raise GraphError.of(missing)
        for (key, _), dtype in zip(wanted, dtypes):
            entry = checkpoint.entries[key]
            if entry.dtype is not dtype:
                raise OpError(f"{key!r} is {entry} in the checkpoint, not {dtype}", code="checkpoint-mismatch")
            for file in {piece.file for piece in entry.pieces if piece.file}:
                context.allowed_path(os.fsencode(file.path))
        return [checkpoint.read(key, part) for key, part in wanted]


@kernel("Restore", "RestoreSlice")
def restore_one(pattern: Array, name: Array, *spec: Array, dt: DType, context: KernelContext) -> Array:
    return restore_all(pattern, name, spec[0] if spec else boxed(b""), dtypes=[dt], context=context)[0]


@shape_rule("Save", "SaveSlices", "SaveV2")
def save_shape(filename: Fact, *columns_and_tensors: Fact | list[Fact]) -> None:
    *columns, tensors = columns_and_tensors
    assert isinstance(tensors, list)
    with_rank(filename.dims, 0, "the file name")
    for column in columns:
        assert isinstance(column, Fact)
        merge(column.dims, (len(tensors),), "the shape of the names or slices and the number of tensors")


@shape_rule("MergeV2Checkpoints")
def merge_bundles_shape(prefixes: Fact, destination: Fact) -> None:
    with_rank(prefixes.dims, 1, "the prefixes")
    with_rank(destination.dims, 0, "the destination")


def _restored_shapes(specs: Fact, count: int) -> list[Shape]:
    if specs.value is None:
        return [None] * count
    if specs.value.size != count:
        raise OpError(f"the number of slices, {specs.value.size}, does not match that of the outputs, {count}")
    parts = (Slice.parse(to_text(spec)) for spec in specs.value.flat)
    return [None if part is None else part.shape for part in parts]


@shape_rule("RestoreV2")
def restore_all_shape(prefix: Fact, names: Fact, specs: Fact, *, dtypes: Sequence[DType]) -> list[Shape]:
    with_rank(prefix.dims, 0, "the file name")
    merge(with_rank(names.dims, 1, "the names"), specs.dims, "the shapes of the names and the slices")
    return _restored_shapes(specs, len(dtypes))


@shape_rule("Restore", "RestoreSlice")
def restore_one_shape(*inputs: Fact) -> Shape:
    for fact in inputs:
        with_rank(fact.dims, 0, "each input")
    return _restored_shapes(inputs[2], 1)[0] if len(inputs) > 2 else None
