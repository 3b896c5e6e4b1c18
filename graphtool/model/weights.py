"""A graph's variables and tables, paired with the checkpoint that holds their values."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from math import prod

from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.locating import at_prefix
from graphtool.checkpoint.objects import keys_by_variable_name, read_object_graph
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.routing import VARIABLES
from graphtool.model.companions import checkpoint_prefix
from graphtool.model.resources import Resource, resource_of
from graphtool.model.saved_state import SavedState, SavedTensor, saver_state, tensors_by_name
from graphtool.system.progress import tracked
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, element_count, format_shape

CheckpointLike = str | os.PathLike[str] | Checkpoint


def own_checkpoint(graph: Graph) -> Checkpoint | None:
    """Return the checkpoint of a SavedModel, or the one beside a .meta file, if there is one.

    Raises FileError if the checkpoint is damaged, or if a SavedModel has a saver but no checkpoint.
    """
    if graph.contents.checkpoint is not None:
        return graph.contents.checkpoint
    prefix = checkpoint_prefix(graph)
    if prefix is None or graph.origin is None:
        return None
    is_expected = at_prefix(prefix) or (graph.origin.format == "savedmodel" and saver_state(graph))
    return Checkpoint(prefix) if is_expected else None


def opened(checkpoint: CheckpointLike) -> Checkpoint:
    return checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)


def declared_shape(variable: Node) -> Shape:
    """The oldest variable op could not tell a scalar from an unknown shape."""
    shape: Shape = variable.attrs.of_kind("shape", "shape")
    return None if variable.op == "Variable" and shape == () else shape


class Weights:
    """Nothing is read before `read`, and nothing of the graph is run."""

    def __init__(self, graph: Graph, checkpoint: Checkpoint) -> None:
        self.graph = graph
        self.checkpoint = checkpoint

    @cached_property
    def state(self) -> dict[Resource, SavedState]:
        """What the saver restores, and any other variable whose name is a key. Without a saver, every variable."""
        by_saver = saver_state(self.graph)
        objects = None if by_saver else read_object_graph(self.checkpoint)
        object_keys = {} if objects is None else keys_by_variable_name(objects)
        by_name: dict[Resource, SavedState] = {}
        for node, tensor in tensors_by_name(self.graph).items():
            if (resource := resource_of(node)) is None:
                continue
            keys = (tensor.key, resource.name, object_keys.get(tensor.key), object_keys.get(resource.name))
            key = next((key for key in keys if key in self.checkpoint), None)
            if key is not None or not (by_saver or resource in by_name):
                by_name[resource] = SavedState(node, (tensor._replace(key=key or tensor.key),))
        return by_name | by_saver

    def has(self, resource: Resource) -> bool:
        return resource in self.state and all(tensor.key in self.checkpoint for tensor in self.state[resource].tensors)

    def faults(self, resources: Collection[Resource]) -> list[Diagnostic]:
        """Return every key that these resources miss, and every dtype or shape that does not fit."""
        states = [self.state[resource] for resource in resources]
        keys = [tensor.key for state in states for tensor in state.tensors]
        claimed = {tensor.key for state in self.state.values() for tensor in state.tensors}
        mismatches = (fault for state in states for fault in self._mismatches(state))
        return [*self.checkpoint.missing_keys(keys, claimed), *mismatches]

    def nbytes(self, resource: Resource) -> int:
        """Return the size of a resource's values, from the index alone."""
        sizes = ((self.checkpoint.entries[tensor.key], tensor.part) for tensor in self.state[resource].tensors)
        return sum(e.nbytes * prod(part.shape) // max(e.size, 1) if part else e.nbytes for e, part in sizes)

    def read(self, resources: Collection[Resource]) -> Iterator[tuple[Resource, list[Array]]]:
        """Yield each resource with its values. Raises GraphError with all `faults`, or FileError with all damage."""
        if faults := self.faults(resources):
            raise GraphError.of(faults)
        keys = dict.fromkeys(tensor.key for resource in resources for tensor in self.state[resource].tensors)
        with self.checkpoint.all_damage_named(keys):
            for resource in tracked(resources, "restoring variables"):
                node, tensors = self.state[resource]
                yield resource, [self._value(node, tensor) for tensor in tensors]

    def _value(self, node: Node, tensor: SavedTensor) -> Array:
        array = self.checkpoint.read(tensor.key, tensor.part)
        shape = declared_shape(node)
        if tensor.is_reshaped and shape is not None and element_count(shape) == array.size:
            return array.reshape([size or 0 for size in shape])
        return array

    def _mismatches(self, state: SavedState) -> Iterator[Diagnostic]:
        node = state.node
        for tensor, attr in zip(state.tensors, ("dtype",) if node.op in VARIABLES else ("key_dtype", "value_dtype")):
            entry = self.checkpoint.entries.get(tensor.key)
            dtype, shape = node.attrs.of_kind(attr, "type"), declared_shape(node)
            if entry is not None and not _fits(entry, tensor, dtype, shape):
                needed = f"{dtype} {format_shape(tensor.part.full_shape if tensor.part else shape)}"
                message = f"it needs {needed}, but {tensor.key!r} is {entry} in the checkpoint"
                hint = "the checkpoint seems to be of another version of the model"
                yield Diagnostic("checkpoint-mismatch", message, node.location, hint).at(self.checkpoint.location)


def _fits(entry: Entry, tensor: SavedTensor, dtype: DType | None, shape: Shape) -> bool:
    if entry.dtype is not dtype or (tensor.part is not None and tensor.part.full_shape != entry.shape):
        return False
    stored = entry.shape if tensor.part is None else tensor.part.shape
    return compatible(shape, stored) or (tensor.is_reshaped and element_count(shape) == prod(stored))
