"""Writing a SavedModel's folder."""

import os
import shutil
from pathlib import Path

from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diagnostics import Diagnostic, FileError, Location
from graphtool.formats.encoding import encode
from graphtool.formats.source import SAVED_MODEL_FILES, saved_model_file
from graphtool.graph.graph import Graph
from graphtool.model import companions
from graphtool.model.packaging import saved_model_package
from graphtool.system.atomic import replacing_folder, writing_to

# It holds hashes of the files as they were, and TensorFlow loads a model without it.
FINGERPRINT = "fingerprint.pb"
_OWN_NAMES = {*SAVED_MODEL_FILES, *companions.SAVED_MODEL_PARTS, FINGERPRINT}


def write_saved_model(graph: Graph, path: str | os.PathLike[str]) -> list[Diagnostic]:
    """Write the graph with its variables and assets. Of an existing SavedModel, only the model's own files go."""
    folder = Path(path)
    with writing_to(folder):
        _require_replaceable(folder)
    package = saved_model_package(graph)
    pieces, losses = encode(package.graph, "savedmodel", "binary")
    with replacing_folder(folder) as draft:
        with (draft / SAVED_MODEL_FILES[0]).open("wb") as file:
            file.writelines(pieces)
        (draft / "variables").mkdir()
        for relative, source in package.files.items():
            (draft / relative).parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                (draft / relative).mkdir(exist_ok=True)
            else:
                shutil.copyfile(source, draft / relative)
        for suffix, source in package.checkpoint_files.items():
            shutil.copyfile(source, f"{draft / companions.SAVED_MODEL_PREFIX}{suffix}")
        if package.tensors is not None:
            write_checkpoint(draft / companions.SAVED_MODEL_PREFIX, package.tensors)
        if folder.is_dir():
            _keep_other_files(folder, draft)
    return [*losses, *package.warnings]


def _keep_other_files(folder: Path, draft: Path) -> None:
    def replaced(parent: str, _names: list[str]) -> set[str]:
        return _OWN_NAMES if Path(parent) == folder else set()

    shutil.copytree(folder, draft, symlinks=True, ignore=replaced, dirs_exist_ok=True)


def _require_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    location = Location(file=str(folder))
    if not folder.is_dir():
        hint = "a name without a suffix means a SavedModel's folder; for a file, give a suffix or --to"
        raise FileError("cannot-write", "cannot write a SavedModel here: it is a file", location, hint)
    if any(folder.iterdir()) and saved_model_file(folder) is None:
        message = "cannot write a SavedModel here: the folder holds other files, and is no SavedModel"
        raise FileError("cannot-write", message, location, "name a new or empty folder")
