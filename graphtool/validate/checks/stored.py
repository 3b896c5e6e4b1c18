"""A model's variables and assets, against the files that should hold them."""

import os
from collections.abc import Iterator
from pathlib import Path

from graphtool.diagnostics import Diagnostic, GraphToolError, Location, Severity, listing, plural
from graphtool.formats.source import SAVED_MODEL_FILES
from graphtool.graph.graph import Graph
from graphtool.graph.origin import FORMAT_NAMES
from graphtool.model.assets import asset_faults, asset_path
from graphtool.model.companions import asset_names, has_siblings, saved_model_folder
from graphtool.model.faults import loading_faults, object_faults
from graphtool.model.object_graph.traces import has_objects
from graphtool.model.saved_state import saver_state
from graphtool.model.state import present_weights
from graphtool.model.weights import may_have_checkpoint


def stored_faults(graph: Graph, *, read_all: bool = False) -> Iterator[Diagnostic]:
    """Yield the faults of the files that belong to a model.

    The checkpoint's index and its files' sizes are checked; `read_all` verifies each tensor's checksum too.
    """
    origin = graph.origin
    if origin is not None and origin.path and origin.format != "savedmodel" and origin.path.name in SAVED_MODEL_FILES:
        kind = FORMAT_NAMES[origin.format]
        message = f"it is a {kind} under a SavedModel's name, so `tf.saved_model.load` and the C++ loader refuse it"
        yield Diagnostic("not-a-saved-model", message, hint="make one with `add_signature`")
    try:
        found = list(_variable_faults(graph, read_all=read_all))
        yield from found
        if saved_model_folder(graph) is not None:
            yield from loading_faults(graph)
            yield from () if found else object_faults(graph, present_weights(graph))
    except GraphToolError as error:
        yield from error.diagnostics
    yield from _asset_faults(graph)


def _variable_faults(graph: Graph, *, read_all: bool) -> Iterator[Diagnostic]:
    if not may_have_checkpoint(graph):
        return
    is_served, weights, saved = saved_model_folder(graph) is not None, present_weights(graph), saver_state(graph)
    hint = "copy the whole folder, with variables/, not saved_model.pb alone"
    if is_served and saved and (weights is None or weights.checkpoint.version == 1):
        names = listing((state.node.name for state in saved.values()), 3)
        message = f"variables/variables.index is missing, so there are no values for {plural(len(saved), 'variable')}"
        hint = hint if weights is None else "the C++ loader reads no V1 checkpoint; `graphtool repair` converts it"
        loaders = "; neither `tf.saved_model.load` nor the C++ loader can serve it" if weights is None else ""
        yield Diagnostic("missing-variables", f"{message}: {names}{loaders}", hint=hint)
    elif is_served and weights is None and has_objects(graph) and not has_siblings(graph):
        message = "variables/variables.index is missing, without which `tf.saved_model.load` refuses an object graph"
        yield Diagnostic("missing-variables", message, hint=hint)
    elif weights is not None and saved:  # A .meta file is often kept without one.
        checkpoint = weights.checkpoint
        yield from weights.faults(saved) if graph.contents.saved else weights.saver_faults()
        keys = dict.fromkeys(t.key for each in saved for t in weights.state[each].tensors if t.key in checkpoint)
        if absent := checkpoint.absent_data(keys):
            yield from absent
        elif read_all:
            checkpoint.verify(keys)


def _asset_faults(graph: Graph) -> Iterator[Diagnostic]:
    origin = graph.origin
    if graph.meta is None or origin is None or origin.path is None or origin.format != "savedmodel":
        return
    unsafe = {fault.message: fault for fault in asset_faults(graph)}
    names = asset_names(graph.meta)
    if any(Path(name).is_absolute() or ".." in Path(name).parts or "\0" in name for name in names):
        yield from (fault._replace(location=Location()) for fault in unsafe.values())
        return
    # Stores and caches keep files as links, and TensorFlow follows them.
    yield from (fault._replace(location=Location(), severity=Severity.WARNING) for fault in unsafe.values())
    for name in names:
        if not os.path.exists(asset_path(graph, name) or ""):  # noqa: PTH110 - It never raises.
            yield Diagnostic("missing-asset", f"the asset {name!r} is not in assets/", hint="copy the whole folder")
