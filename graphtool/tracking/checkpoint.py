"""Writing and reading the variables of tracked objects, in TensorFlow's object-graph format."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from graphtool.authoring.variables import Variable
from graphtool.checkpoint.objects import read_object_graph
from graphtool.checkpoint.reader import Checkpoint as Reader
from graphtool.checkpoint.writer import write_checkpoint, write_state_file
from graphtool.diagnostics import FileError, UsageError
from graphtool.graph.scopes import activated
from graphtool.tracking.base import children_of, is_trackable
from graphtool.tracking.module import AutoTrackable
from graphtool.tracking.object_graph import ObjectGraph
from graphtool.tracking.restoration import Restoration, keyed_by_name
from graphtool.tracking.status import LoadStatus
from graphtool.tracking.values import require_untraced, set_value, value_of

_COUNTER = "save_counter"


class Checkpoint(AutoTrackable):
    """Groups trackable objects under names, and writes and reads the variables that they reach.

    The children of `root` are saved as if they had been given by name. Raises UsageError for an object that is not
    trackable.

        prefix = Checkpoint(model=model, step=Variable(0)).write("out/model")
        Checkpoint(model=model).read(prefix).assert_existing_objects_matched()
    """

    def __init__(self, root: Any = None, **objects: Any) -> None:
        given = sorted((objects if root is None else {**objects, "root": root}).items())
        for name, value in given:
            setattr(self, name, value)
            if not is_trackable(getattr(self, name)):
                message = f"a Checkpoint takes trackable objects, but {name!r} is of the type {type(value).__name__}"
                raise UsageError("bad-argument", message, hint="give a Variable, a Module, or a container of them")
        vars(self)["_has_root"] = root is not None
        for name, child in children_of(self._root).items():
            if vars(self).get(name, child) is not child:
                raise UsageError("bad-argument", f"the root has another object under the name {name!r} already")

    @cached_property
    def save_counter(self) -> Variable:
        """How often `save` has been called. It becomes part of the checkpoint when it is first used."""
        counter: Variable | None = children_of(self._root).get(_COUNTER)
        if counter is None:
            with activated(None):  # It needs no session, whatever the other variables need.
                counter = Variable(np.int64(0), trainable=False, name=_COUNTER)
            self._restore_child(_COUNTER, counter)
        return counter

    def write(self, file_prefix: str | os.PathLike[str]) -> str:
        """Write the checkpoint, whole or not at all, and return its prefix.

        Raises GraphError, naming the container, after an edit that could not be restored.
        """
        require_untraced("a checkpoint")
        objects = self._objects()
        objects.require_saveable()
        return os.fspath(write_checkpoint(file_prefix, objects.tensors()))

    def save(self, file_prefix: str | os.PathLike[str]) -> str:
        """Count one more save, write `PREFIX-<count>`, name it in the folder's state file, and return it."""
        count = value_of(self.save_counter)
        set_value(self.save_counter, count + 1)
        try:
            prefix = self.write(f"{os.fspath(file_prefix)}-{count + 1}")
        except BaseException:
            set_value(self.save_counter, count)
            raise
        write_state_file(prefix)
        return prefix

    def read(self, save_path: str | os.PathLike[str] | None) -> LoadStatus:
        """Restore the variables that exist now, and each later one when it is attached where the checkpoint has one.

        The path is a prefix, any of its files, its folder or a SavedModel; None restores nothing. A checkpoint without
        an object graph is matched by the variables' names, at once. Raises FileError for a missing or damaged file,
        and GraphError for a value of another dtype or shape; no variable has then changed.
        """
        if save_path is None:
            return LoadStatus(None, self._objects)
        reader = Reader(save_path)
        if faults := reader.absent_data():  # This opens the files, where it may, so that they outlive a later save.
            raise FileError.of(faults)
        saved = read_object_graph(reader)
        restoration = Restoration(reader, keyed_by_name(self._objects(), reader) if saved is None else saved)
        restoration.match(0, *([self._root, self] if vars(self)["_has_root"] else [self]))
        return LoadStatus(restoration, self._objects)

    def restore(self, save_path: str | os.PathLike[str] | None) -> LoadStatus:
        """Read a checkpoint that `save` wrote, as `read` does, and go on with its numbering."""
        status = self.read(save_path)
        if _COUNTER in self._awaited:
            _ = self.save_counter
        return status

    @property
    def _root(self) -> Any:
        return vars(self)["root"] if vars(self)["_has_root"] else self

    def _objects(self) -> ObjectGraph:
        root = self._root
        return ObjectGraph(root, lambda item: children_of(item) | (children_of(self) if item is root else {}))
