"""The object graph of a TensorFlow 2 SavedModel or checkpoint, as a tree."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from graphtool import proto
from graphtool.checkpoint.objects import read_object_graph
from graphtool.checkpoint.reader import Checkpoint
from graphtool.graph.graph import Graph
from graphtool.inspection.tensors import Description, describe_type
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import shape_from_proto


def list_objects(model: Graph | str | os.PathLike[str]) -> list[Description]:
    """Return the object graph of a loaded SavedModel, or of the checkpoint at a path, in the order of a printed tree.

    Each reference has an `id`, `parent`, `name`, `depth` and `kind`. Only TensorFlow 2 writes an object graph. Raises
    FileError for a path that names no checkpoint.
    """
    if not isinstance(model, Graph):
        checkpoint = Checkpoint(model)
        objects = read_object_graph(checkpoint)
        return [] if objects is None else _tree(objects.nodes, lambda item: _checkpointed_object(item, checkpoint))
    meta = model.meta or proto.MetaGraphDef()
    return _tree(meta.object_graph_def.nodes, lambda item: _saved_object(item, meta))


def _tree(items: Sequence[Any], describe: Callable[[Any], Description]) -> list[Description]:
    """Return each reference's `id`, `parent`, `name`, `depth` and `kind`.

    An object is opened at its shortest path, which is the one in its checkpoint key. Elsewhere it is an "alias".
    """
    if not items:
        return []
    home: dict[int, tuple[int | None, str]] = {0: (None, "")}
    references: dict[int, list[tuple[str, int]]] = {}
    queue = [0]
    for parent in queue:
        references[parent] = _references(items, parent)
        for name, child in references[parent]:
            if child not in home:
                home[child] = parent, name
                queue.append(child)
    rows = []
    pending: list[tuple[int | None, str, int, int]] = [(None, "", 0, 0)]
    while pending:
        owner, name, number, depth = pending.pop()
        row = {"id": number, "parent": owner, "name": name, "depth": depth}
        if home[number] == (owner, name) and number in references:
            rows.append(row | describe(items[number]))
            pending += [(number, key, child, depth + 1) for key, child in reversed(references.pop(number))]
        else:
            rows.append(row | {"kind": "alias"})
    return rows


def _references(items: Sequence[Any], parent: int) -> list[tuple[str, int]]:
    found = [(child.local_name, child.node_id) for child in items[parent].children]
    for slot in items[parent].slot_variables:
        found.append((f"slot {slot.slot_name} of #{slot.original_variable_node_id}", slot.slot_variable_node_id))
    return [(name, number) for name, number in found if 0 <= number < len(items)]


def _saved_object(item: proto.SavedObject, meta: proto.MetaGraphDef) -> Description:
    kind = item.WhichOneof("kind")
    if kind == "variable":
        variable = item.variable
        layout = describe_type(dtypes.from_enum(variable.dtype), shape_from_proto(variable.shape))
        return {"kind": kind, "label": variable.name, **layout}
    if kind == "function":
        return {"kind": kind, "label": ", ".join(item.function.concrete_functions)}
    if kind == "bare_concrete_function":
        return {"kind": "function", "label": item.bare_concrete_function.concrete_function_name}
    if kind == "asset" and 0 <= (index := item.asset.asset_file_def_index) < len(meta.asset_file_def):
        return {"kind": kind, "label": meta.asset_file_def[index].filename}
    if kind in (None, "user_object"):
        return {"kind": "object", "label": item.user_object.identifier}
    return {"kind": kind, "label": item.constant.operation}


def _checkpointed_object(item: proto.TrackableObjectGraph.TrackableObject, checkpoint: Checkpoint) -> Description:
    for attribute in item.attributes:
        if attribute.name == "VARIABLE_VALUE" and (entry := checkpoint.entries.get(attribute.checkpoint_key)):
            layout = describe_type(entry.dtype, entry.shape)
            return {"kind": "variable", "label": attribute.full_name, **layout, "key": attribute.checkpoint_key}
    return {"kind": "object", "label": ", ".join(attribute.name for attribute in item.attributes)}
