"""From whatever names a checkpoint (a prefix, one of its files, a state file, a folder) to its files."""

import glob
import os
import re
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from google.protobuf import text_format

from graphtool import proto
from graphtool.checkpoint.bundle import index_path
from graphtool.checkpoint.table import MAGIC
from graphtool.diagnostics import FileError, Location, listing
from graphtool.system.atomic import recover
from graphtool.system.unpacked import is_unpacked, opened_archive, split_at_file
from graphtool.system.workspace import outputs_being_written

STATE_FILE = "checkpoint"
SAVED_MODEL_PREFIX = Path("variables", "variables")
# It holds hashes of a SavedModel's graph and checkpoint as they were, and TensorFlow loads a model without it.
FINGERPRINT = "fingerprint.pb"

_V2_SUFFIX = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$")
_V1_SHARD = re.compile(r"-[\d?]{5}-of-([\d?]{5})$")
_STATE_FIELD = re.compile(rb"(?m)^(\xef\xbb\xbf)?\s*(all_)?model_checkpoint_paths?\s*:")
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_MOST_STATE_BYTES = 2**24


class Files(NamedTuple):
    """`legacy` holds the files of a V1 checkpoint, and is empty for a V2 one."""

    prefix: Path
    legacy: tuple[Path, ...] = ()


def without_suffix(path: str | os.PathLike[str]) -> Path:
    """Return the prefix that a V2 checkpoint's file belongs to; any other path stays as it is."""
    return Path(_V2_SUFFIX.sub("", os.fspath(path)))


def locate(path: str | os.PathLike[str]) -> Files:
    """Return the files of the checkpoint that `path` names. Raises FileError if it names none, or several."""
    path = Path(path)
    try:
        if found := at_prefix(path) or _in_archive(path):
            return found
        if path.is_dir():
            return _in_folder(path)
        if path.is_file() and path.name in _SAVED_MODEL_FILES:
            return _in_folder(path.parent)
        if path.is_file() and (path.name == STATE_FILE or is_state_file(path)):
            return _named_by_state(path)
        if path.is_file() and without_suffix(path) == path:
            return Files(path, (path,))  # The reader says what is wrong with it.
        raise _not_found(path, f"there is no checkpoint here: {index_path(without_suffix(path)).name!r} is missing")
    except OSError as error:
        raise FileError("cannot-read", f"cannot read: {error.strerror}", Location(file=str(path))) from error


def _in_archive(path: Path) -> Files | None:
    """Return the checkpoint in an archive, if the path is one or leads into one."""
    from graphtool.system.archives import is_archive

    file, member = split_at_file(path)
    if not os.path.isfile(file):  # noqa: PTH113
        return None
    with file.open("rb") as stream:
        if is_unpacked(file) or not is_archive(stream):
            return None
        with opened_archive(stream, file) as archive:
            inside = archive.member(member)
            found = locate(_holder(inside) if inside.is_dir() else inside)
            archive.is_needed = True
            return found


def _holder(top: Path) -> Path:
    """Return the one folder, at or below this one, that has checkpoints or is a SavedModel with one."""
    found = [files.prefix for folder, _, _ in os.walk(top) for files in _all_in(Path(folder))]
    folders = sorted({_folder_around(prefix) or prefix.parent for prefix in found})
    if len(folders) > 1:
        hint = f"name one of them: {listing(map(str, found), 12)}"
        raise FileError(
            "several-models", f"the archive holds {len(found):,} checkpoints", Location(file=str(top)), hint
        )
    return folders[0] if folders else top


def at_prefix(path: Path) -> Files | None:
    """Return the checkpoint that has this prefix or this file, if there is one."""
    recover(path)
    if folder := _folder_around(without_suffix(path)):
        recover(folder / _SAVED_MODEL_FILES[0])
    for prefix in dict.fromkeys((path, without_suffix(path))):
        if os.path.isfile(index_path(prefix)):  # noqa: PTH113 - Path.is_file raises for a name that is too long.
            return Files(prefix)
        if found := _legacy_files(prefix):
            return found
    return None


def bundle_files(prefix: Path) -> list[Path]:
    """Return the files that a V2 checkpoint has at this prefix, the index first."""
    shards = sorted(prefix.parent.glob(f"{glob.escape(prefix.name)}.data-?????-of-?????"))
    return [path for path in (index_path(prefix), *shards) if path.is_file()]


def files_of(prefix: Path) -> list[Path]:
    """Return the files of the checkpoints of either format that have just this prefix."""
    legacy = _legacy_files(prefix)
    return [*bundle_files(prefix), *filter(_is_table, legacy.legacy if legacy and legacy.prefix == prefix else ())]


def is_checkpoint_file(path: Path) -> bool:
    """Whether an existing file is a checkpoint's index, data or state file."""
    return _is_table(path) or is_state_file(path) or path.suffix.startswith(".data-")


def saved_model_file_of(prefix: Path) -> Path | None:
    """Return the file of the SavedModel whose variables have this prefix, if there is one."""
    folder = _folder_around(prefix)
    if folder is None:
        return None
    recover(folder / _SAVED_MODEL_FILES[0])
    return next((folder / name for name in _SAVED_MODEL_FILES if (folder / name).is_file()), None)


def _folder_around(prefix: Path) -> Path | None:
    if prefix.name != SAVED_MODEL_PREFIX.name:
        return None
    parent = Path(os.path.realpath(prefix.parent))
    return parent.parent if parent.name == SAVED_MODEL_PREFIX.parent.name else None


def _legacy_files(path: Path) -> Files | None:
    if without_suffix(path) != path or not os.path.isdir(path.parent):  # noqa: PTH112
        return None
    named_shard = _V1_SHARD.search(path.name)
    if not named_shard and _is_table(path):
        return Files(path, (path,))
    stem = _V1_SHARD.sub("", path.name)
    wanted = "*" if named_shard is None or "?" in named_shard[1] else named_shard[1]
    for shard in sorted(path.parent.glob(f"*-?????-of-{wanted}")):
        match = _V1_SHARD.search(shard.name)
        if match and shard.name[: match.start()] == stem and match[1].isdecimal() and (count := int(match[1])):
            files = tuple(path.parent / f"{stem}-{number:05}-of-{count:05}" for number in range(count))
            return Files(path.parent / stem, files)
    return None


def _is_table(path: Path) -> bool:
    if not os.path.isfile(path) or path.stat().st_size < len(MAGIC):  # noqa: PTH113
        return False
    with path.open("rb") as file:
        file.seek(-len(MAGIC), os.SEEK_END)
        return file.read() == MAGIC


def is_state_file(path: Path) -> bool:
    with path.open("rb") as file:
        return _STATE_FIELD.search(file.read(256)) is not None


def _in_folder(folder: Path) -> Files:
    if found := at_prefix(folder / SAVED_MODEL_PREFIX):
        return found
    if (folder / STATE_FILE).is_file():
        return _named_by_state(folder / STATE_FILE)
    for output in outputs_being_written(folder):
        recover(output)
    present = _all_in(folder)
    if len(present) == 1:
        return present[0]
    if not present and any((folder / name).is_file() for name in _SAVED_MODEL_FILES):
        raise _not_found(folder, f"the SavedModel has no {index_path(SAVED_MODEL_PREFIX).as_posix()!r}")
    problem = "several checkpoints, and no state file that says which is the newest" if present else "no checkpoint"
    raise _not_found(folder, f"the folder holds {problem}")


def _all_in(folder: Path) -> list[Files]:
    tables = (path for path in sorted(folder.iterdir()) if path.suffix == ".index" or _is_table(path))
    return list(dict.fromkeys(filter(None, map(at_prefix, tables))))


def read_state(state_file: Path) -> proto.CheckpointState:
    """Parse a `checkpoint` state file. Raises FileError if the file is no state file."""
    try:
        with state_file.open(encoding="utf-8-sig") as file:
            # Merge, as in TensorFlow: of a path that is given twice, the last counts.
            return text_format.Merge(file.read(_MOST_STATE_BYTES), proto.CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise _not_found(state_file, f"the checkpoint state file cannot be parsed: {str(error)[:200]}") from None


def _named_by_state(state_file: Path) -> Files:
    """Return the files that a state file names.

    The path counts as it is written, as in TensorFlow. A folder that was moved still names its old place, though.
    """
    named = read_state(state_file).model_checkpoint_path
    folder, written = state_file.parent, PureWindowsPath(named)  # It may be in another system's spelling.
    as_written = [] if Path(named).drive.startswith("\\\\") else [folder / named]  # Never another host's share.
    relative = [] if written.anchor else [folder.joinpath(*written.parts)]
    for candidate in (*as_written, *relative, folder / written.name):
        if is_unpacked(folder) and not is_unpacked(candidate):
            continue
        if written.name and "\0" not in named and (found := at_prefix(candidate)):
            return found
    raise _not_found(state_file, f"the state file names the checkpoint {named!r}, which is not there")


def _not_found(path: Path, message: str) -> FileError:
    folder = path if path.is_dir() else path.parent
    present = [str(files.prefix) for files in _all_in(folder)] if folder.is_dir() else []
    hint = f"checkpoints in that folder: {listing(present, 8)}" if present else None
    return FileError("missing-checkpoint", message, Location(file=str(path)), hint)
