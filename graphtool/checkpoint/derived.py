"""Writing a checkpoint that is made from others, perhaps in the place of one of them."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.locating import at_prefix, saved_model_file_of, without_suffix
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diagnostics import FileError, Location, listing
from graphtool.system.stamps import is_same_file
from graphtool.system.unpacked import is_unpacked, split_at_file


def output_prefix(name: str | os.PathLike[str], sources: Sequence[Checkpoint]) -> str | os.PathLike[str]:
    """Return the prefix to write. The folder, state file or SavedModel that a source was opened by stands for it."""
    path = Path(name)
    for source in sources:
        if is_unpacked(source.prefix) and is_same_file(split_at_file(source.opened_as)[0], split_at_file(path)[0]):
            message = "cannot write into the archive that the checkpoint came from"
            raise FileError("cannot-write", message, Location(file=os.fspath(name)), "name a prefix outside it")
        # The state file of a copied folder may still name the original, which nobody means to overwrite.
        if is_same_file(source.opened_as, path) and source.prefix.parent.resolve().is_relative_to(_folder_of(path)):
            return source.prefix
    return name


def _folder_of(path: Path) -> Path:
    return (path if path.is_dir() else path.parent).resolve()


def write_derived(name: str | os.PathLike[str], entries: Mapping[str, Entry], sources: Sequence[Checkpoint]) -> Path:
    """Write the entries, and return their prefix. Raises FileError for a damaged source, or if a model would break."""
    prefix = output_prefix(name, sources)
    _require_fit(without_suffix(prefix), entries)
    with ExitStack() as stack:
        for source in sources:
            stack.enter_context(source.all_damage_named(source.entries))
        return write_checkpoint(prefix, entries)


def breaking(model: Path, reason: str) -> FileError:
    """Return the refusal to replace the variables of the SavedModel that has this file."""
    message = f"cannot replace the variables of this SavedModel: {reason}"
    return FileError("cannot-write", message, Location(file=str(model.parent)), "name another output")


def _require_fit(prefix: Path, entries: Mapping[str, Entry]) -> None:
    model = saved_model_file_of(prefix)
    if model is None or at_prefix(prefix) is None:
        return
    present = Checkpoint(prefix).entries
    if unfit := [key for key, entry in present.items() if key not in entries or not fits(key, entry, entries)]:
        raise breaking(model, f"it needs {listing(unfit, 3)}, with the dtype and shape that they have now")


def fits(key: str, entry: Entry, entries: Mapping[str, Entry]) -> bool:
    """Whether the entry could stand for the one that has this key. A table may have any number of rows."""
    other = entries[key]
    return entry.dtype is other.dtype and (entry.shape == other.shape or is_of_table(key, entries))


def is_of_table(key: str, entries: Mapping[str, Entry]) -> bool:
    """Whether this is one of the two tensors in which a lookup table is saved."""
    table, _, column = key.rpartition("-")
    return column in ("keys", "values") and f"{table}-keys" in entries and f"{table}-values" in entries
