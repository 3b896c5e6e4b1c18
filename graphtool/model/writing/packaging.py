"""What goes into the files of a SavedModel or a .meta file, for `formats` to write."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import Diagnostic, GraphError, listing, loss, plural
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import RESERVED_SIGNATURES
from graphtool.graph.traversal import ancestors
from graphtool.model import companions
from graphtool.model.assets import ASSETS_FOLDER, asset_sources, asset_tensors
from graphtool.model.initializers import init_ops
from graphtool.model.object_graph.traces import has_objects
from graphtool.model.signatures import callable_signatures

KERAS_METADATA = Path("keras_metadata.pb")
WARM_UP = Path("assets.extra/tf_serving_warmup_requests")


class Package(NamedTuple):
    """The checkpoint is copied from `checkpoint_files`, by what follows the prefix, or written from `tensors`."""

    graph: Graph
    checkpoint_files: Mapping[str, Path] = {}
    tensors: Checkpoint | None = None
    files: Mapping[Path, Path] = {}  # A SavedModel's other files and folders, from where they go to where they are.
    outdated: Sequence[Path] = ()  # Files of the SavedModel that it came from which no longer fit it.
    warnings: Sequence[Diagnostic] = ()


def meta_graph_package(graph: Graph) -> Package:
    """Return a model as a .meta file and the checkpoint beside it hold it."""
    is_plain = graph.contents.checkpoint is None and not graph.contents.saved and not has_objects(graph)
    return _package(graph, None if is_plain else False)


def saved_model_package(graph: Graph) -> Package:
    """Return a model as every loader serves it alike. Raises GraphError if its files do not allow that."""
    package = _package(graph, None if graph.meta is None and graph.contents.checkpoint is None else True)
    had_objects, graph, folder = has_objects(graph), package.graph, companions.saved_model_folder(graph)
    parts = [part for part in companions.SAVED_MODEL_PARTS if part != "variables"]
    files = dict(companions.saved_model_entries(folder, parts)) if folder else {}
    files |= {Path(ASSETS_FOLDER, name): source for name, source in asset_sources(graph).items()}
    outdated = {path: reason for path, reason in _outdated(graph, had_objects=had_objects) if files.pop(path, None)}
    warnings = [loss(f"{path.as_posix()} was left out, since {reason}") for path, reason in outdated.items()]
    package = package._replace(files=files, outdated=list(outdated))
    return package._replace(
        warnings=[*package.warnings, *warnings, *_missing_variables(package), *_missing_assets(package)]
    )


def _package(graph: Graph, as_saved_model: bool | None) -> Package:
    """Gather what is to be written. With None, the graph is taken as it is."""
    warnings: list[Diagnostic] = []
    if as_saved_model is not None:
        from graphtool.model.writing.loadable import loadable

        graph, _, warnings = loadable(graph, as_saved_model=as_saved_model)
    if graph.contents.checkpoint is not None:
        return Package(graph, tensors=graph.contents.checkpoint, warnings=warnings)
    is_needed = companions.restores_state(graph) or companions.has_siblings(graph) or has_objects(graph)
    return Package(graph, companions.checkpoint_files(graph) if is_needed else {}, warnings=warnings)


def _outdated(graph: Graph, *, had_objects: bool) -> Iterator[tuple[Path, str]]:
    if graph.contents.is_recomputed or not had_objects:
        yield KERAS_METADATA, "Keras would rebuild the model as it was"
    now = callable_signatures(graph)
    for key, old in graph.origin.signatures.items() if graph.origin else ():
        takes, took = (
            {name: (info.dtype, info.tensor_shape) for name, info in each.inputs.items()}
            for each in (now.get(key, old), old)
        )
        if not key.startswith(RESERVED_SIGNATURES) and (
            key not in now or takes != took or set(old.outputs) - set(now[key].outputs)
        ):
            yield WARM_UP, f"its requests may not fit signature {key!r}, and a server would then refuse the model"
    if graph.contents.is_recomputed:
        yield WARM_UP, "its requests were made for the model as it was"


def _missing_variables(package: Package) -> Iterator[Diagnostic]:
    names = companions.variable_names(package.graph)
    if names and not package.checkpoint_files and package.tensors is None and not callable_signatures(package.graph):
        message = f"no checkpoint came with the graph, so there are no values for its {plural(len(names), 'variable')}"
        hint = "give one to `use_checkpoint`, or keep it beside the model's .meta file"
        yield loss(f"{message}: {listing(names, 3)}", hint)


def _missing_assets(package: Package) -> Iterator[Diagnostic]:
    graph = package.graph
    names = companions.asset_names(graph.meta) if graph.meta is not None else []
    for name in names:
        if Path(name).anchor or os.path.normpath(name).split(os.sep)[0] == os.pardir:  # noqa: PTH206
            raise GraphError("unsafe-path", f"the asset path {name!r} leaves the model's folder")
    if missing := [name for name in names if Path(ASSETS_FOLDER, name) not in package.files]:
        message, hint = (
            f"these assets did not come with the graph: {listing(missing, 5)}",
            "bundle each with `edited(assets=...)`",
        )
        loading = ancestors(init_ops(graph))
        if callable_signatures(graph) and any(
            tensor.node in loading for tensor, name in asset_tensors(graph).items() if name in missing
        ):
            raise GraphError("missing-asset", message, hint=hint)
        yield loss(message, hint)
