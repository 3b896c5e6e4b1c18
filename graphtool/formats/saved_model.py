"""Writing a SavedModel's folder."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from graphtool.diagnostics import Diagnostic, FileError, GraphError, Location, listing, plural
from graphtool.formats import companions
from graphtool.formats.encoding import encode, loss
from graphtool.formats.source import SAVED_MODEL_FILES, saved_model_file
from graphtool.graph.graph import Graph
from graphtool.system.atomic import replacing_folder, writing_to

# It holds hashes of the files as they were, and TensorFlow loads a model without it.
FINGERPRINT = "fingerprint.pb"
_OWN_NAMES = {*SAVED_MODEL_FILES, *companions.SAVED_MODEL_PARTS, FINGERPRINT}


def write_saved_model(
    graph: Graph, path: str | os.PathLike[str], variables: Mapping[str, Any] | None = None
) -> list[Diagnostic]:
    """Write the graph with its variables and assets. Of an existing SavedModel, only the model's own files go.

    `variables` is the content of its checkpoint, by default that of the one which came with the graph.
    """
    folder = Path(path)
    with writing_to(folder):
        _require_replaceable(folder)
    pieces, losses = encode(graph, "savedmodel", "binary")
    with replacing_folder(folder) as draft:
        with (draft / SAVED_MODEL_FILES[0]).open("wb") as file:
            file.writelines(pieces)
        _carry_companions(graph, draft)
        if variables is not None:
            from graphtool.checkpoint.writer import write_checkpoint

            write_checkpoint(draft / companions.SAVED_MODEL_PREFIX, variables)
        losses += [*_missing_variables(graph, draft), *_missing_assets(graph, draft)]
        if folder.is_dir():
            _keep_other_files(folder, draft)
    return losses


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


def _carry_companions(graph: Graph, draft: Path) -> None:
    origin = graph.origin
    (draft / "variables").mkdir()
    if origin is None or origin.path is None:
        return
    has_siblings = origin.saved_model is not None and len(origin.saved_model.meta_graphs) > 1
    needs_variables = has_siblings or companions.restores_state(graph)
    if origin.format == "savedmodel":
        parts = [part for part in companions.SAVED_MODEL_PARTS if needs_variables or part != "variables"]
        for relative, source in companions.saved_model_entries(origin.path.parent, parts):
            if source.is_dir():
                (draft / relative).mkdir(exist_ok=True)
            else:
                shutil.copyfile(source, draft / relative)
    elif needs_variables:
        for suffix, source in companions.checkpoint_files(graph).items():
            shutil.copyfile(source, f"{draft / companions.SAVED_MODEL_PREFIX}{suffix}")


def _missing_variables(graph: Graph, draft: Path) -> Iterator[Diagnostic]:
    names = companions.variable_names(graph)
    if names and not any((draft / "variables").iterdir()):
        message = f"no checkpoint came with the graph, so there are no values for its {plural(len(names), 'variable')}"
        hint = "convert a .meta file that has its checkpoint beside it, or freeze the graph with --checkpoint first"
        yield loss(f"{message}: {listing(names, 3)}", hint)


def _missing_assets(graph: Graph, draft: Path) -> Iterator[Diagnostic]:
    names = companions.asset_names(graph.meta) if graph.meta is not None else []
    for name in names:
        if Path(name).anchor or os.path.normpath(name).split(os.sep)[0] == os.pardir:  # noqa: PTH206
            raise GraphError("unsafe-path", f"the asset path {name!r} leaves the model's folder")
    if missing := [name for name in names if not os.path.exists(draft / "assets" / name)]:  # noqa: PTH110
        yield loss(f"these assets did not come with the graph: {listing(missing, 5)}", "copy them into assets/")
