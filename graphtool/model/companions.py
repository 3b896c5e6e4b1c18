"""The files that belong to a loaded graph and travel with it: its checkpoint, assets and the like."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from graphtool import proto
from graphtool.diagnostics import FileError, GraphError, Location
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import asset_files
from graphtool.ops.traits import VARIABLES

SAVED_MODEL_PREFIX = Path("variables/variables")
SAVED_MODEL_PARTS = ("variables", "assets", "assets.extra", "debug", "keras_metadata.pb")
_CHECKPOINT_SUFFIX = re.compile(r"\.index|\.data-\d+-of-\d+|-\d{5}-of-\d{5}|")


def variable_names(graph: Graph) -> list[str]:
    return [node.name for node in graph if node.op in VARIABLES]


def restores_state(graph: Graph) -> bool:
    """Whether a checkpoint is still of use: a frozen graph has none to restore."""
    return (graph.meta is not None and graph.meta.HasField("saver_def")) or bool(variable_names(graph))


def saved_model_folder(graph: Graph) -> Path | None:
    origin = graph.origin
    return origin.path.parent if origin is not None and origin.path and origin.format == "savedmodel" else None


def has_siblings(graph: Graph) -> bool:
    """Whether the graph is one of several in its SavedModel, which share the checkpoint."""
    return (
        graph.origin is not None and len(graph.origin.saved_model.meta_graphs if graph.origin.saved_model else ()) > 1
    )


def checkpoint_prefix(graph: Graph) -> Path | None:
    """Return where the checkpoint of a SavedModel or a .meta file is, or else where it belongs.

    `model.meta` also goes with `model-1000`, as a graph is often saved once and its weights at every step.
    """
    origin = graph.origin
    if origin is None or origin.path is None or origin.format == "graphdef":
        return None
    if origin.format == "savedmodel":
        return origin.path.parent / SAVED_MODEL_PREFIX
    prefix = meta_prefix(origin.path)
    return prefix if files_at(prefix) else _at_newest_step(prefix)


def _at_newest_step(prefix: Path) -> Path:
    from graphtool.checkpoint.locating import locate

    try:
        newest = locate(prefix.parent).prefix
    except FileError:
        return prefix
    return prefix.with_name(newest.name) if re.fullmatch(rf"{re.escape(prefix.name)}-\d+", newest.name) else prefix


def meta_prefix(path: Path) -> Path:
    return path.with_name(re.sub(r"(?<=.)(\.meta)?(\.[^.]*)$", "", path.name, count=1))


def checkpoint_files(graph: Graph) -> dict[str, Path]:
    """Return the files of the graph's checkpoint, by what follows the prefix in their names."""
    prefix = checkpoint_prefix(graph)
    if prefix is None or graph.origin is None or graph.origin.path is None:
        return {}
    files = files_at(prefix)
    return {
        suffix: _confined(file, graph.origin.path.parent) for suffix, file in files.items() if file != graph.origin.path
    }


def files_at(prefix: Path) -> dict[str, Path]:
    found = {file.name[len(prefix.name) :]: file for file in sorted(prefix.parent.glob(f"{glob.escape(prefix.name)}*"))}
    return {suffix: file for suffix, file in found.items() if _CHECKPOINT_SUFFIX.fullmatch(suffix) and file.is_file()}


def saved_model_entries(folder: Path, parts: list[str]) -> Iterator[tuple[Path, Path]]:
    """Yield each file and folder in these parts of a SavedModel: its relative path, and where it really is."""
    pending = [Path(part) for part in parts if os.path.lexists(folder / part)]
    entered: set[Path] = set()
    while pending:
        relative = pending.pop()
        real = _confined(folder / relative, folder)
        if real.is_dir():
            if real in entered:
                raise _unsafe(folder / relative, "it leads to a folder that the model holds already")
            entered.add(real)
            pending += [relative / child.name for child in real.iterdir()]
        elif not real.is_file():
            raise _unsafe(folder / relative, "it is neither a file nor a folder")
        yield relative, real


def asset_names(meta: proto.MetaGraphDef) -> list[str]:
    return list(dict.fromkeys(asset.filename for asset in asset_files(meta)))


def _confined(path: Path, folder: Path) -> Path:
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(folder.resolve()):
        raise _unsafe(path, "it is a link that leaves the model's folder")
    return real


def _unsafe(path: Path, reason: str) -> GraphError:
    hint = "if you trust the model, replace its links with what they point to, as `cp -rL` does"
    return GraphError("unsafe-path", f"cannot copy it: {reason}", Location(file=str(path)), hint)
