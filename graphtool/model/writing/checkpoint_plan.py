"""The checkpoint that a model is about to be written with, and the saver that restores it."""

from collections.abc import Iterable

from graphtool import proto
from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import GraphError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.traversal import ancestors
from graphtool.model.companions import has_siblings, restores_state
from graphtool.model.idle_functions import drop_functions
from graphtool.model.object_graph.reader import ATTRIBUTES, VARIABLE_VALUE
from graphtool.model.object_graph.traces import has_objects
from graphtool.model.resources import Resource, resources_used
from graphtool.model.saved_state import SavedState, SavedTensor, saver_state, uncarried_state
from graphtool.model.signatures import served_nodes
from graphtool.model.state import free_key, present_weights, trainable_variables
from graphtool.model.writing.saver import add_saver, remove_savers, saver_ops
from graphtool.ops.traits import V1_RESTORES
from graphtool.tensors.arrays import boxed

_OBJECT_KEY_END = f"{ATTRIBUTES}{VARIABLE_VALUE}"
_MARK = ATTRIBUTES.strip("/")  # TensorFlow's loader splits a key where this first occurs, so a name must not add one.
_TABLE_KEY_ENDS = ("-keys", "-values")


class CheckpointPlan:
    """It starts as the model's own checkpoint. `saved` tells the keys of each variable and table that has a value.

    Where one `is_required`, whatever the model lacks a value for is lost. Otherwise its checkpoint may be elsewhere.
    """

    def __init__(self, graph: Graph, *, is_required: bool) -> None:
        self.is_required = is_required
        self._graph = graph
        # A frozen graph still knows the file that it came from, but has no use for the checkpoint beside that.
        has_state = restores_state(graph) or has_objects(graph) or has_siblings(graph) or graph.contents.saved
        self.weights = weights = present_weights(graph) if has_state else None
        self.saved = {key: state for key, state in weights.state.items() if weights.fits(key)} if weights else {}
        self.trainable = trainable_variables(graph, weights)
        self.objects = weights.objects if weights else None
        self._entries: dict[str, Entry] = dict(weights.checkpoint.entries) if weights else {}
        self._is_changed = weights is not None and weights.checkpoint.version == 1

    def set_objects(self, objects: proto.TrackableObjectGraph) -> None:
        self.objects, self._is_changed = objects, True
        self._entries[OBJECT_GRAPH_KEY] = Entry.of(boxed(objects.SerializeToString(deterministic=True)))

    def separate_keys(self, resources: Iterable[Resource], *, for_objects: bool) -> None:
        """Give each resource keys of its own and, for an object, whole tensors under keys that its loader can parse."""
        served = resources_used(self._graph, served_nodes(self._graph))
        pending = sorted(resources, key=lambda resource: resource not in served)
        claimed = {tensor for resource in self.saved.keys() - pending for tensor in self.saved[resource].tensors}
        left: set[str] = set()
        for resource in pending:
            tensors = self.saved[resource].tensors
            is_shared = not claimed.isdisjoint(tensors)
            if is_shared and resource not in served:  # It only stood in for the variable that the signatures read.
                del self.saved[resource]
                continue
            if is_shared or tensors[0].is_reshaped or (for_objects and not _suits_objects(tensors)):
                self._move(resource, _OBJECT_KEY_END if for_objects else "")
                left.update(tensor.key for tensor in tensors)
            claimed.update(self.saved[resource].tensors)
        for key in () if has_siblings(self._graph) else left - {tensor.key for tensor in claimed}:
            del self._entries[key]

    def _move(self, resource: Resource, variable_end: str) -> None:
        assert self.weights is not None
        node, tensors = self.saved[resource]
        ends = (variable_end,) if resource.is_variable else _TABLE_KEY_ENDS
        stem = tensors[0].key.partition(ATTRIBUTES)[0] if resource.is_variable and not tensors[0].part else node.name
        stem = free_key(stem.replace(_MARK, f"_{_MARK[1:]}") + ends[0], self._entries).removesuffix(ends[0])
        self._entries |= {stem + end: self.weights.entry(resource, index) for index, end in enumerate(ends)}
        self.saved[resource] = SavedState(node, tuple(SavedTensor(stem + end) for end in ends))
        self._is_changed = True

    def saver_fits(self) -> bool:
        graph = self._graph
        if graph.meta is None or not graph.meta.saver_def.restore_op_name:
            return not self._entries
        restored = {resource: state.tensors for resource, state in saver_state(graph).items()}
        is_v1 = any(node.op in V1_RESTORES for node in ancestors(saver_ops(graph)))
        return restored == {resource: state.tensors for resource, state in self.saved.items()} and not is_v1

    def replace_saver(self) -> None:
        """Give the graph a new saver.

        Raises GraphError if the signatures need something that only the old one can restore.
        """
        graph = self._graph
        if lost := uncarried_state(graph).keys() & resources_used(graph, served_nodes(graph)):
            message = f"a new saver is needed, but only the old one can restore {listing(each.name for each in lost)}"
            raise GraphError("unsaveable", message)
        self.separate_keys(() if has_objects(graph) else self.saved, for_objects=False)
        remove_savers(graph)
        drop_functions(graph, graph.library)
        if self._entries:
            add_saver(graph, list(self.saved.values()), self.objects if has_objects(graph) else None)

    def adopt(self) -> None:
        """Make this the model's checkpoint."""
        contents = self._graph.contents
        checkpoint = Checkpoint.of(self._entries) if self._is_changed else contents.checkpoint
        self._graph.contents = contents._replace(checkpoint=checkpoint, saved={})


def _suits_objects(tensors: tuple[SavedTensor, ...]) -> bool:
    key = tensors[0].key
    if _MARK in key.replace(ATTRIBUTES, "/", 1):
        return False
    if len(tensors) > 1:
        return [tensor.key for tensor in tensors] == [key.removesuffix("-keys") + end for end in _TABLE_KEY_ENDS]
    return tensors[0].part is None and key.endswith(_OBJECT_KEY_END)
