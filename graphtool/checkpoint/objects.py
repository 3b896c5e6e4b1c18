"""The object graph that a TensorFlow 2 checkpoint keeps beside its tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from graphtool import proto
from graphtool.checkpoint.wire import Damage, parse_record
from graphtool.diagnostics import FileError
from graphtool.tensors import dtypes

if TYPE_CHECKING:
    from graphtool.checkpoint.reader import Checkpoint

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
# A table is one attribute that stands for two keys.
_KEY_SUFFIXES = ("", "-keys", "-values")


def read_object_graph(checkpoint: Checkpoint) -> proto.TrackableObjectGraph | None:
    """Return the object graph, whose root is node 0, or None for a checkpoint that is keyed by variable names."""
    entry = checkpoint.entries.get(OBJECT_GRAPH_KEY)
    if entry is None:
        return None
    try:
        if entry.dtype is not dtypes.string or entry.size != 1:
            raise Damage(f"it is {entry}, not one string")
        return parse_record(proto.TrackableObjectGraph, checkpoint[OBJECT_GRAPH_KEY].item())
    except Damage as damage:
        raise FileError("damaged-checkpoint", f"{OBJECT_GRAPH_KEY!r}: {damage}", checkpoint.location) from None


def keys_of_variable_names(objects: proto.TrackableObjectGraph) -> dict[str, set[str]]:
    """Return the keys of the variables that had each name when they were saved."""
    keys: dict[str, set[str]] = {}
    for node in objects.nodes:
        for attribute in node.attributes:
            if attribute.full_name:
                keys.setdefault(attribute.full_name, set()).add(attribute.checkpoint_key)
    return keys


def keys_by_variable_name(objects: proto.TrackableObjectGraph) -> dict[str, str]:
    """Return the key of each variable by the name that it had when saved, where only one had that name."""
    return {name: found.pop() for name, found in keys_of_variable_names(objects).items() if len(found) == 1}


def follow_keys(objects: proto.TrackableObjectGraph, new_keys: Mapping[str, str | None]) -> None:
    """Point the objects at their renamed keys, and remove the attributes whose keys became None."""
    for node in objects.nodes:
        for index, attribute in reversed(list(enumerate(node.attributes))):
            suffix = next((end for end in _KEY_SUFFIXES if attribute.checkpoint_key + end in new_keys), None)
            if suffix is None:
                continue
            new_key = new_keys[attribute.checkpoint_key + suffix]
            if new_key is None:
                del node.attributes[index]
            else:
                attribute.checkpoint_key = new_key.removesuffix(suffix)
