"""A checkpoint with some other values."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphtool.checkpoint.derived import write_derived
from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.objects import keys_of_variable_names, read_object_graph
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import GraphError, did_you_mean, listing
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.shapes import format_shape

_VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"


def set_checkpoint_values(
    checkpoint: str | os.PathLike[str] | Checkpoint, values: Mapping[str, Any], prefix: str | os.PathLike[str]
) -> Path:
    """Write the checkpoint with these values in place of its own, and return the prefix, which may be its own too.

    A name is a key or, in an object-based checkpoint, a variable's name or path. Values are converted as feeds are.
    Raises GraphError, and writes nothing, for a name that is not there or a value of another kind or shape.

        set_checkpoint_values("train/ckpt-20", {"global_step": 0, "dense/bias": [0.5, 0.5]}, "out/restarted")
    """
    source = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
    entries = dict(source.entries)
    for name, key in keys_named(source, values).items():
        entries[key] = Entry.of(_fitted(values[name], key, source), entries[key].dtype)
    return write_derived(prefix, entries, [source])


def keys_named(checkpoint: Checkpoint, names: Iterable[str]) -> dict[str, str]:
    """Return the key that each name means. Raises GraphError unless each means one key, and no two the same."""
    objects = read_object_graph(checkpoint)
    by_name = {} if objects is None else keys_of_variable_names(objects)
    names_by_key: dict[str, str] = {}
    for name in names:
        key = _key_named(checkpoint, name, by_name)
        if names_by_key.setdefault(key, name) != name:
            raise GraphError("duplicate-name", f"{names_by_key[key]!r} and {name!r} both mean the key {key!r}")
    return {name: key for key, name in names_by_key.items()}


def is_named(checkpoint: Checkpoint, name: str) -> bool:
    """Whether a name means any key at all."""
    try:
        keys_named(checkpoint, [name])
    except GraphError as error:
        return error.code != "missing-key"
    return True


def _key_named(checkpoint: Checkpoint, name: str, by_name: Mapping[str, set[str]]) -> str:
    bare = name.removesuffix(":0")
    for candidates in ([name], [bare], by_name.get(bare, ()), [name + _VALUE_SUFFIX]):
        keys = sorted(key for key in candidates if key in checkpoint)
        if len(keys) == 1:
            return keys[0]
        if keys:
            message = f"several variables are named {name!r}"
            raise GraphError("duplicate-name", message, checkpoint.location, f"give a key: {listing(keys, 8)}")
    known = [*by_name, *(key.removesuffix(_VALUE_SUFFIX) for key in checkpoint)]
    hint = did_you_mean(name.removesuffix(_VALUE_SUFFIX), dict.fromkeys(known)) or f"it has {listing(checkpoint, 5)}"
    raise GraphError("missing-key", f"the checkpoint has no key or variable {name!r}", checkpoint.location, hint)


def _fitted(value: Any, key: str, checkpoint: Checkpoint) -> Array:
    entry = checkpoint.entries[key]

    def mismatch(problem: str) -> GraphError:
        return GraphError("checkpoint-mismatch", f"{key!r} is {entry}, but {problem}", checkpoint.location)

    if entry.dtype.is_object and entry.dtype is not dtypes.string:
        raise mismatch("only numbers and strings can be set")
    try:
        array = as_array(value, entry.dtype)
    except GraphError as error:
        given = f", of {value.dtype}," if isinstance(value, np.ndarray) else ""
        raise mismatch(f"the new value{given} does not fit: {error.diagnostics[0].message}") from None
    if array.shape != entry.shape and (array.size or entry.size):  # JSON cannot spell the shape of an empty tensor.
        raise mismatch(f"the new value has the shape {format_shape(array.shape)}")
    if entry.dtype.is_floating and not (finite := np.isfinite(array)).all():
        lost = np.asarray(value)[~finite].astype(np.float64)
        if np.isfinite(lost).any():
            raise mismatch(f"the new value holds {lost[np.isfinite(lost)][0]:g}, which is too large for that")
    return array.reshape(entry.shape)
