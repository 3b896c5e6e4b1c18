"""A model's variables and assets, against the files that should hold them."""

import os
from collections.abc import Iterator
from pathlib import Path

from graphtool.checkpoint.locating import at_prefix
from graphtool.diagnostics import Diagnostic, GraphToolError, Location, Severity, listing, plural
from graphtool.graph.graph import Graph
from graphtool.model.companions import asset_names, checkpoint_prefix
from graphtool.model.initializers import asset_faults
from graphtool.model.saved_state import saver_state
from graphtool.model.weights import Weights, own_checkpoint


def stored_faults(graph: Graph, *, read_all: bool = False) -> Iterator[Diagnostic]:
    """The checkpoint's index and its files' sizes are checked; `read_all` verifies each tensor's checksum too."""
    try:
        yield from _variable_faults(graph, read_all=read_all)
    except GraphToolError as error:
        yield from error.diagnostics
    yield from _asset_faults(graph)


def _variable_faults(graph: Graph, *, read_all: bool) -> Iterator[Diagnostic]:
    prefix = checkpoint_prefix(graph)
    if prefix is None or graph.origin is None or not (saved := saver_state(graph)):
        return
    if graph.origin.format == "savedmodel" and not at_prefix(prefix):
        names = listing((state.node.name for state in saved.values()), 3)
        message = f"variables/variables.index is missing, so there are no values for {plural(len(saved), 'variable')}"
        hint = "copy the whole folder, with variables/, not saved_model.pb alone"
        yield Diagnostic("missing-variables", f"{message}: {names}", hint=hint)
    elif (checkpoint := own_checkpoint(graph)) is not None:  # A .meta file is often kept without one.
        yield from Weights(graph, checkpoint).faults(saved)
        keys = dict.fromkeys(t.key for state in saved.values() for t in state.tensors if t.key in checkpoint)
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
        if not os.path.exists(origin.path.parent / "assets" / name):  # noqa: PTH110 - It never raises.
            yield Diagnostic("missing-asset", f"the asset {name!r} is not in assets/", hint="copy the whole folder")
