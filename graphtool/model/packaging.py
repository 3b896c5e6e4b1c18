"""What goes into the files of a SavedModel or a .meta file, for `formats` to write."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import Diagnostic, GraphError, listing, loss, plural
from graphtool.graph.graph import Graph
from graphtool.model import companions


class Package(NamedTuple):
    """The checkpoint is copied from `checkpoint_files`, by what follows the prefix, or written from `tensors`."""

    graph: Graph
    checkpoint_files: Mapping[str, Path] = {}
    tensors: Checkpoint | None = None
    files: Mapping[Path, Path] = {}  # A SavedModel's other files and folders, from where they go to where they are.
    outdated: Sequence[Path] = ()  # Files of the SavedModel that it came from which no longer fit it.
    warnings: Sequence[Diagnostic] = ()


def meta_graph_package(graph: Graph) -> Package:
    if graph.contents.checkpoint is not None:
        return Package(graph, tensors=graph.contents.checkpoint)
    return Package(graph, companions.checkpoint_files(graph) if companions.restores_state(graph) else {})


def saved_model_package(graph: Graph) -> Package:
    package, origin = meta_graph_package(graph), graph.origin
    if origin is not None and origin.path is not None and origin.format == "savedmodel":
        parts = [part for part in companions.SAVED_MODEL_PARTS if part != "variables"]
        package = package._replace(files=dict(companions.saved_model_entries(origin.path.parent, parts)))
        if origin.saved_model is not None and len(origin.saved_model.meta_graphs) > 1:
            package = package._replace(checkpoint_files=companions.checkpoint_files(graph))
    return package._replace(warnings=[*_missing_variables(package), *_missing_assets(package)])


def _missing_variables(package: Package) -> Iterator[Diagnostic]:
    names = companions.variable_names(package.graph)
    if names and not package.checkpoint_files and package.tensors is None:
        message = f"no checkpoint came with the graph, so there are no values for its {plural(len(names), 'variable')}"
        hint = "convert a .meta file that has its checkpoint beside it, or freeze the graph with --checkpoint first"
        yield loss(f"{message}: {listing(names, 3)}", hint)


def _missing_assets(package: Package) -> Iterator[Diagnostic]:
    names = companions.asset_names(package.graph.meta) if package.graph.meta is not None else []
    for name in names:
        if Path(name).anchor or os.path.normpath(name).split(os.sep)[0] == os.pardir:  # noqa: PTH206
            raise GraphError("unsafe-path", f"the asset path {name!r} leaves the model's folder")
    if missing := [name for name in names if Path("assets", name) not in package.files]:
        yield loss(f"these assets did not come with the graph: {listing(missing, 5)}", "copy them into assets/")
