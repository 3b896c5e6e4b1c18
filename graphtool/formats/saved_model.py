"""Writing a SavedModel into a folder that may hold an older one, and a user's own files."""

import os
import shutil
from pathlib import Path

from graphtool.checkpoint.locating import FINGERPRINT, SAVED_MODEL_PREFIX
from graphtool.checkpoint.writer import draft_checkpoint, draft_copy
from graphtool.diagnostics import Diagnostic, FileError, Location
from graphtool.formats.encoding import encode
from graphtool.formats.source import SAVED_MODEL_FILES, require_current, saved_model_file
from graphtool.graph.graph import Graph
from graphtool.graph.origin import Encoding
from graphtool.model.writing.packaging import Package, saved_model_package
from graphtool.system.atomic import Transaction, replacing_files, writing_to
from graphtool.system.stamps import are_equal_files, is_same_file
from graphtool.system.workspace import is_workspace

# They describe the model that was there. Unless the new one brings its own, they go.
_DESCRIPTIONS = (*SAVED_MODEL_FILES, FINGERPRINT, "keras_metadata.pb", "debug/saved_model_debug_info.pb")
# What a file system or a file manager puts into a folder that the user takes for empty.
_UNNOTICED = ("lost+found", ".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".gitignore")


def write_saved_model(
    graph: Graph, path: str | os.PathLike[str], name: str = SAVED_MODEL_FILES[0], encoding: Encoding = "binary"
) -> list[Diagnostic]:
    """Write the graph with its variables and assets. Of an existing SavedModel, only the model's own files go."""
    folder = Path(path)
    with writing_to(folder):
        _require_folder(folder)
        with replacing_files(folder / name) as transaction:
            _require_replaceable(folder)
            package = saved_model_package(graph)
            pieces, losses = encode(package.graph, "savedmodel", encoding)
            _draft_files(transaction, package, _source_folder(graph))
            transaction.add_folder(folder / SAVED_MODEL_PREFIX.parent)
            if package.tensors is not None:
                draft_checkpoint(transaction, folder / SAVED_MODEL_PREFIX, package.tensors)
            else:
                draft_copy(transaction, folder / SAVED_MODEL_PREFIX, package.checkpoint_files)
            with transaction.draft(folder / name).open("wb") as file:
                file.writelines(pieces)
            require_current(graph, package)
    return [*losses, *package.warnings]


def _source_folder(graph: Graph) -> Path | None:
    return graph.origin.path.parent if graph.origin and graph.origin.path else None


def _draft_files(transaction: Transaction, package: Package, source_folder: Path | None) -> None:
    folder = transaction.folder
    files = {relative: source for relative, source in package.files.items() if relative not in package.outdated}
    for relative, source in files.items():
        if source.is_dir():
            _require_outside(folder, source)
            transaction.add_folder(folder / relative)
        elif not is_same_file(source, folder / relative):
            shutil.copyfile(source, transaction.draft(folder / relative))
    stale = [Path(name) for name in _DESCRIPTIONS]
    if source_folder is not None:  # A warm-up file that differs from the source's is the user's, for the new model.
        stale += [name for name in package.outdated if are_equal_files(source_folder / name, folder / name)]
    for relative in stale:
        if relative not in files:
            transaction.remove(folder / relative)


def _require_outside(folder: Path, part: Path) -> None:
    if folder.resolve().is_relative_to(part.resolve()):
        message = f"cannot write a SavedModel here: it would lie in {str(part)!r}, which is copied into it"
        raise FileError("cannot-write", message, Location(file=str(folder)), "name a folder outside the model")


def _require_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        hint = "a name without a suffix means a SavedModel's folder; for a file, give a suffix or `to=`"
        raise FileError(
            "cannot-write", "cannot write a SavedModel here: it is a file", Location(file=str(folder)), hint
        )


def _require_replaceable(folder: Path) -> None:
    others = (path for path in folder.iterdir() if not is_workspace(path) and path.name not in _UNNOTICED)
    if any(others) and saved_model_file(folder) is None:
        message = "cannot write a SavedModel here: the folder holds other files, and is no SavedModel"
        raise FileError("cannot-write", message, Location(file=str(folder)), "name a new or empty folder")
