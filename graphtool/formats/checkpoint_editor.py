"""Giving a checkpoint's tensors other values, by any name that the checkpoint or its SavedModel has for them."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.setting import is_named, keys_named, set_checkpoint_values
from graphtool.diagnostics import GraphError
from graphtool.formats.source import saved_model_file
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

if TYPE_CHECKING:
    from graphtool.model.named_variables import NamedVariable
    from graphtool.model.names import Names


class CheckpointEditor:
    """As `set_checkpoint_values`, and where the path is a SavedModel's, a name may be any that its graph knows too.

    editor = CheckpointEditor("model/")
    editor.write({"dense/bias": np.zeros(editor.value_type("dense/bias")[1])}, "out/unbiased")
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._checkpoint = Checkpoint(path)

    def value_type(self, name: str) -> tuple[DType, Shape]:
        """Return the dtype and shape of what a name means. Raises GraphError if it means nothing."""
        if variable := self._variable(name):
            return variable.dtype, variable.shape
        entry = self._checkpoint.entries[keys_named(self._checkpoint, [name])[name]]
        return entry.dtype, entry.shape

    def write(self, values: Mapping[str, Any], prefix: str | os.PathLike[str]) -> tuple[Path, list[str]]:
        """Write the checkpoint with these values in place of its own. Return the prefix, and the keys that were set."""
        variables = {name: variable for name in values if (variable := self._variable(name))}
        keys = keys_named(self._checkpoint, [name for name in values if name not in variables])
        by_key = {key: values[name] for name, key in keys.items()}
        if variables:
            from graphtool.model.named_variables import changed_keys

            graph = self._names.graph.clone()
            parts = (part for name, variable in variables.items() for part in variable.split(values[name]))
            by_key = changed_keys(graph, [(graph[node.name], value) for node, value in parts]) | by_key
        return set_checkpoint_values(self._checkpoint, by_key, prefix), list(by_key)

    def _variable(self, name: str) -> "NamedVariable | None":
        """Return what a name means that only the graph knows."""
        if is_named(self._checkpoint, name) or saved_model_file(self._path) is None:
            return None
        from graphtool.model.named_variables import variable_named

        names = self._names
        try:
            return variable_named(names, name)
        except GraphError:
            return None  # The checkpoint's own message lists its keys.

    @cached_property
    def _names(self) -> "Names":
        from graphtool.formats.reading import load
        from graphtool.model.names import Names

        return Names(load(self._path))
