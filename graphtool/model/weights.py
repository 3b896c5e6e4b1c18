"""A graph's variables and tables, paired with the checkpoint that holds their values."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from math import prod

from graphtool import proto
from graphtool.checkpoint.entries import Entry, Piece
from graphtool.checkpoint.locating import at_prefix
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY, keys_by_variable_name, read_object_graph
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice
from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.model.companions import checkpoint_prefix
from graphtool.model.object_graph.reader import ATTRIBUTES, bound_tensors, checkpoint_objects, saved_objects
from graphtool.model.resources import Resource, resource_of, top_level_resources
from graphtool.model.saved_state import SavedState, SavedTensor, saver_state, tensors_by_name
from graphtool.ops.traits import VARIABLES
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
    graph.origin.require_current()
    is_expected = at_prefix(prefix) or (graph.origin.format == "savedmodel" and saver_state(graph))
    return Checkpoint(prefix) if is_expected else None


def may_have_checkpoint(graph: Graph) -> bool:
    return graph.contents.checkpoint is not None or checkpoint_prefix(graph) is not None


def own_weights(graph: Graph) -> "Weights | None":
    checkpoint = own_checkpoint(graph)
    return None if checkpoint is None else Weights(graph, checkpoint)


def opened(checkpoint: CheckpointLike) -> Checkpoint:
    return checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)


def declared_shape(variable: Node) -> Shape:
    """Return a variable's shape. The oldest variable op could not tell a scalar from an unknown shape."""
    shape: Shape = variable.attrs.of_kind("shape", "shape")
    return None if variable.op == "Variable" and shape == () else shape


class Weights:
    """Nothing is read before `read`, and nothing of the graph is run."""

    def __init__(self, graph: Graph, checkpoint: Checkpoint) -> None:
        self.graph = graph
        self.checkpoint = checkpoint

    @cached_property
    def state(self) -> dict[Resource, SavedState]:
        """Where each variable and saved table lies, by the first of these that knows it.

        Those are what an import or an edit recorded, the saver, the object graph, and the variable's name.
        """
        by_saver = saver_state(self.graph)
        handles = top_level_resources(self.graph)
        recorded = {
            resource: SavedState(handles[resource], saved.tensors)
            for resource, saved in self.graph.contents.saved.items()
            if resource in handles and saved.tensors
        }
        known = by_saver | recorded
        if any(resource.is_variable and resource not in known for resource in handles):
            known = self._by_objects() | known
        by_name: dict[Resource, SavedState] = {}
        for node, tensor in tensors_by_name(self.graph).items():
            resource = resource_of(node)
            if resource is None or (resource in known and not self._is_keyed_otherwise(known[resource])):
                continue
            keys = [tensor.key, resource.name]
            keys += [] if known and resource not in known else [self._keys_by_name.get(name, name) for name in keys]
            key = next((key for key in keys if key in self.checkpoint), None)
            if key is not None or not (known or resource in by_name):
                is_own = key not in (None, *keys[::2])  # A partition under its own name is a whole tensor.
                by_name[resource] = SavedState(node, (SavedTensor(key or tensor.key, None if is_own else tensor.part),))
        return known | by_name

    @cached_property
    def objects(self) -> proto.TrackableObjectGraph | None:
        return read_object_graph(self.checkpoint)

    @cached_property
    def _keys_by_name(self) -> dict[str, str]:
        return {} if self.objects is None else keys_by_variable_name(self.objects)

    def _is_keyed_otherwise(self, state: SavedState) -> bool:
        """Whether a key is missing because one side goes by objects, so that only the variable's name connects them."""
        key = state.tensors[0].key
        return key not in self.checkpoint and (ATTRIBUTES in key or OBJECT_GRAPH_KEY in self.checkpoint)

    def _by_objects(self) -> dict[Resource, SavedState]:
        """Return where variables are saved, as the object graph tells it.

        A saver may leave out the variables that a signature's function is bound to.
        """
        bound = {
            number: tensor.node for number, tensor in bound_tensors(self.graph).items() if tensor.node.op in VARIABLES
        }
        counterparts = (
            checkpoint_objects(saved_objects(self.graph), self.objects) if bound and self.objects is not None else {}
        )
        return {
            resource: SavedState(node, (SavedTensor(counterparts[number].attributes[0].checkpoint_key),))
            for number, node in bound.items()
            if (resource := resource_of(node)) and number in counterparts and counterparts[number].attributes
        }

    def entry(self, resource: Resource, index: int = 0) -> Entry:
        """Return one of a resource's tensors as something to write whole. It is read only then."""
        node, tensors = self.state[resource]
        tensor, entry = tensors[index], self.checkpoint.entries[tensors[index].key]
        stored = entry.shape if tensor.part is None else tensor.part.shape
        declared = declared_shape(node)
        is_reshaped = tensor.is_reshaped and declared is not None and element_count(declared) == prod(stored)
        shape = tuple(size or 0 for size in declared or ()) if is_reshaped else stored
        if tensor.part is None and shape == entry.shape:
            return entry
        piece = Piece(Slice.whole(shape), partial(self._value, node, tensor))
        return Entry(entry.dtype, shape, entry.nbytes * prod(shape) // max(entry.size, 1), (piece,))

    def has(self, resource: Resource) -> bool:
        return resource in self.state and all(tensor.key in self.checkpoint for tensor in self.state[resource].tensors)

    def fits(self, resource: Resource) -> bool:
        """Whether the checkpoint has a resource's values, with its dtype and shape."""
        return self.has(resource) and not any(self._mismatches(self.state[resource]))

    def faults(self, resources: Collection[Resource]) -> list[Diagnostic]:
        """Return every key that these resources miss, and every dtype or shape that does not fit."""
        return self._faults([self.state[resource] for resource in resources])

    def saver_faults(self) -> list[Diagnostic]:
        """Return the same for a loader, which knows no keys but the saver's."""
        return self._faults(list(saver_state(self.graph).values()))

    def _faults(self, states: list[SavedState]) -> list[Diagnostic]:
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
