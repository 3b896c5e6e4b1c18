"""Saving a tracked object, with its variables and traced functions, as a SavedModel."""

import os
from typing import Any

from graphtool.authoring.traced.functions import TracedFunction
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import Diagnostic, UsageError
from graphtool.formats.saved_model import write_saved_model
from graphtool.graph.origin import Contents
from graphtool.graph.scopes import activated
from graphtool.model.object_graph.reader import SIGNATURES
from graphtool.tracking.base import children_of, is_trackable
from graphtool.tracking.module import AutoTrackable
from graphtool.tracking.object_graph import ObjectGraph
from graphtool.tracking.saved_objects import SavedObjects
from graphtool.tracking.serving_graph import ServingGraph
from graphtool.tracking.signatures import SignatureMap, default_signatures
from graphtool.tracking.values import require_untraced


def save(obj: Any, export_dir: str | os.PathLike[str], signatures: Any = None) -> list[Diagnostic]:
    """Write a SavedModel, whole or not at all, of the variables and traced functions that `obj` reaches.

    `signatures` is a function with an `input_signature`, a concrete function, or a dict of them by key. By default,
    if `obj` has exactly one such function, that is "serving_default". Returns a warning for each function that is
    saved without a trace, or without one of its traces. Raises GraphError for a container or function that cannot be
    saved, and FileError if the folder cannot be written.

        save(model, "out/model", signatures={"predict": model.predict})
    """
    if not is_trackable(obj):
        hint = "assign it to an attribute of a graphtool.Module, and save that"
        raise UsageError("bad-argument", f"only a trackable object can be saved, not a {type(obj).__name__}", hint=hint)
    require_untraced("a SavedModel")
    if SIGNATURES in children_of(obj):
        message = f"the attribute {SIGNATURES!r} is reserved for the loaded model's signatures"
        raise UsageError("bad-signature", message, hint="rename it, or mark its value NoDependency")
    with activated(None):
        _trace_all(obj)
        served = SignatureMap(default_signatures([obj, *_children(obj).values()]) if signatures is None else signatures)
        objects = ObjectGraph(obj, lambda item: _children(item) | ({SIGNATURES: served} if item is obj else {}))
        objects.require_saveable()
        for slot in objects.slots:  # The loader makes slots only for Keras, so they are ordinary children too.
            objects.children[slot.optimizer][f"_slot_{slot.variable}_{slot.name}"] = slot.slot
        serving = ServingGraph(objects)
        saved = SavedObjects(objects, serving)
    for key, function in served.functions.items():
        serving.add_signature(key, function)
    serving.add_saver()
    serving.meta.object_graph_def.CopyFrom(saved.message)
    serving.graph.contents = Contents(checkpoint=Checkpoint.of(objects.tensors()))
    return [*saved.warnings, *write_saved_model(serving.graph, export_dir)]


def _children(item: Any) -> dict[str, Any]:
    """Traced methods are no part of a checkpoint, but they are of a SavedModel."""
    if not isinstance(item, AutoTrackable):
        return children_of(item)
    members = {name: member for kind in reversed(type(item).__mro__) for name, member in vars(kind).items()}
    names = [
        name for name, member in members.items() if isinstance(getattr(member, "__func__", member), TracedFunction)
    ]
    return children_of(item) | {name: getattr(item, name) for name in sorted(names) if name not in vars(item)}


def _trace_all(root: Any) -> None:
    """Trace every function that has an input signature.

    A trace may make variables, and modules whose functions need tracing in turn.
    """
    traced: dict[int, TracedFunction] = {}
    while pending := [
        item
        for item in ObjectGraph(root, _children).objects
        if isinstance(item, TracedFunction) and item.input_signature is not None and id(item) not in traced
    ]:
        for function in pending:
            traced[id(function)] = function
            function.get_concrete_function()
