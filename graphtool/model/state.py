"""Changing which values a model has. Nothing is read or written until the model is run or saved."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np

from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice, index_within
from graphtool.diagnostics import FileError, GraphError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.model.faults import unset_state
from graphtool.model.initializers import init_ops
from graphtool.model.object_graph.bindings import Bindings
from graphtool.model.resources import Resource, resource_of, resources_used, top_level_resources
from graphtool.model.saved_state import Saved, SavedTensor, listed_variables, saver_state
from graphtool.model.signatures import served_nodes, signature_keys
from graphtool.model.weights import CheckpointLike, Weights, may_have_checkpoint, opened, own_weights
from graphtool.model.writing.saver import remove_savers
from graphtool.ops.traits import UPDATES
from graphtool.tensors.arrays import Array

_STATISTIC = re.compile(r"(.*/)?(mean|variance)(_\d+)?")


def present_weights(graph: Graph) -> Weights | None:
    """Return the model's weights, or None if it has no checkpoint, even where it should."""
    try:
        return own_weights(graph)
    except FileError as error:
        if error.code != "missing-checkpoint":
            raise
        return None


def trainable_variables(graph: Graph, weights: Weights | None) -> set[Resource]:
    bindings = Bindings(graph, weights)
    return {
        *listed_variables(graph, "trainable_variables"),
        *(
            resource
            for number, resource in bindings.resources.items()
            if bindings.objects.nodes[number].variable.trainable
        ),
        *(resource for resource, saved in graph.contents.saved.items() if saved.is_trainable),
    }


def saved_resources(graph: Graph, weights: Weights | None) -> dict[Resource, Saved]:
    """Return each variable and table that has a value, in a form that outlasts the saver and the object graph."""
    lost = {resource: saved for resource, saved in graph.contents.saved.items() if not saved.tensors}
    if weights is None:
        return lost
    trainable = trainable_variables(graph, weights)
    valued = ((resource, state) for resource, state in weights.state.items() if weights.fits(resource))
    return lost | {resource: Saved(state.tensors, resource in trainable) for resource, state in valued}


def record_state(graph: Graph, entries: Mapping[str, Entry], saved: Mapping[Resource, Saved]) -> None:
    """Make these the model's checkpoint, and the places of its variables and tables in it."""
    graph.contents = graph.contents._replace(checkpoint=Checkpoint.of(entries), saved=dict(saved))


def free_key(wanted: str, taken: Collection[str]) -> str:
    """Return a key under a numbered scope if it is taken: its ending may have a meaning."""
    return next(
        key for number in range(len(taken) + 1) if (key := f"{number}/{wanted}" if number else wanted) not in taken
    )


def set_variable(graph: Graph, variable: Node, value: Array) -> None:
    """Give a top-level variable another value, of its dtype and shape. Raises GraphError if that would not last."""
    resource = resource_of(variable)
    assert resource is not None
    if _is_assigned_on_load(graph, resource):
        raise GraphError("bad-argument", "the init op assigns it, so a saved value would not last", variable.location)
    weights = present_weights(graph)
    _refuse_baked(graph, weights, [resource], lambda _resource: value)
    entries, saved = dict(weights.checkpoint.entries if weights else {}), saved_resources(graph, weights)
    old = saved.pop(resource, Saved(()))
    tensor = old.tensors[0] if old.tensors else SavedTensor(free_key(variable.name, entries))
    if tensor.part is not None and weights is not None:
        whole = weights.checkpoint.read(tensor.key).copy()
        whole[index_within(tensor.part.box, Slice.whole(whole.shape).box)] = value
        value = whole
    elif any(tensor.key == other.key for each in saved.values() for other in each.tensors):
        tensor = SavedTensor(free_key(tensor.key, entries))
    entries[tensor.key] = Entry.of(value, variable.signature.attrs["dtype"])
    record_state(graph, entries, saved | {resource: old._replace(tensors=(tensor,))})


def _refuse_baked(
    graph: Graph, weights: Weights | None, resources: Iterable[Resource], new_value: Callable[[Resource], Array]
) -> None:
    """Refuse to change a variable whose value the graph also holds as a constant.

    Keras traces a Normalization layer's statistics as constants, which would not follow their variables.
    """
    candidates = [each for each in resources if each.is_variable and _STATISTIC.fullmatch(each.name)]
    if not candidates or weights is None or not signature_keys(graph):
        return
    read = resources_used(graph, served_nodes(graph))
    for resource in candidates:
        if resource not in read and weights.fits(resource):
            _, (old,) = next(weights.read([resource]))
            if not np.array_equal(old, new_value(resource), equal_nan=old.dtype.kind == "f"):
                message = (
                    "no signature reads it: a Keras Normalization layer is traced with its statistics as constants"
                )
                hint = "export the model again with the new statistics"
                raise GraphError("needs-variable", message, weights.state[resource].node.location, hint)


def _is_assigned_on_load(graph: Graph, resource: Resource) -> bool:
    assignments = (node for node in ancestors(init_ops(graph)) if node.op in UPDATES and node.inputs)
    return any(resource_of(node.inputs[0].node) == resource for node in assignments)


def use_checkpoint(graph: Graph, checkpoint: CheckpointLike) -> list[str]:
    """Give the model the values of another checkpoint, and return the variables that keep their own.

    Raises GraphError with each variable that the signatures read, or without signatures any, that it has no fit for.

        use_checkpoint(graph, "train/ckpt-40")
    """
    given, own = Weights(graph, opened(checkpoint)), present_weights(graph)
    if signature_keys(graph):
        needed = [*unset_state(graph, served_nodes(graph), ancestors(init_ops(graph)))]
    else:
        needed = list(given.state)
    if absent := [each.name for each in needed if each.is_variable and each not in given.state]:
        raise GraphError(
            "missing-key", f"the checkpoint has no value for {listing(absent, 10)}", given.checkpoint.location
        )
    if faults := given.faults([each for each in given.state if each in needed or given.has(each)]):
        raise GraphError.of(faults)
    if not (taken := [resource for resource in given.state if given.fits(resource)]):
        raise GraphError(
            "missing-key", "the checkpoint has no value for any variable of the model", given.checkpoint.location
        )
    _refuse_baked(graph, own, taken, lambda resource: next(given.read([resource]))[1][0])
    entries, saved = dict((own or given).checkpoint.entries), saved_resources(graph, own or given)
    for resource in taken if own is not None else ():
        tensors = given.state[resource].tensors
        places = saved[resource].tensors if resource in saved else ()
        if [tensor.part for tensor in places] != [tensor.part for tensor in tensors]:
            places = tuple(SavedTensor(free_key(tensor.key, entries)) for tensor in tensors)
            saved[resource] = saved.get(resource, Saved(()))._replace(tensors=places)
        for index, (place, tensor) in enumerate(zip(places, tensors)):
            entries[place.key] = given.checkpoint.entries[tensor.key] if place.part else given.entry(resource, index)
    record_state(graph, entries, saved)
    return [resource.name for resource in saved if resource not in taken]


def pin_state(graph: Graph) -> None:
    """Record where each value lies and whether it is trainable, so that the saver and the object graph may go."""
    if (weights := present_weights(graph)) is not None:
        graph.contents = graph.contents._replace(saved=saved_resources(graph, weights))


def keep_identities(graph: Graph, renamed: Collection[Node]) -> None:
    """Before nodes are renamed: a variable that only its name ties to its value keeps that as its shared name."""
    unnamed = {
        node: resource for node in renamed if (resource := resource_of(node)) and not node.attrs.get("shared_name")
    }
    by_saver = saver_state(graph) if unnamed and may_have_checkpoint(graph) else None
    for node, resource in unnamed.items() if by_saver is not None else ():
        if resource in graph.contents.saved or (resource.is_variable and resource not in (by_saver or ())):
            node.graph.update_node(node, attrs=node.attrs.updated({"shared_name": resource.name}))


def detach_state(graph: Graph) -> None:
    """Remove the savers, which hold on to every variable. The values stay, and writing the model makes a new saver."""
    pin_state(graph)
    remove_savers(graph)


def drop_unused_values(graph: Graph) -> None:
    """After `detach_state` and the removal of variables, let go of their values."""
    weights, present = present_weights(graph), top_level_resources(graph)
    if weights is not None:
        saved = {resource: each for resource, each in graph.contents.saved.items() if resource in present}
        keys = {OBJECT_GRAPH_KEY, *(tensor.key for each in saved.values() for tensor in each.tensors)}
        record_state(graph, {key: entry for key, entry in weights.checkpoint.entries.items() if key in keys}, saved)
