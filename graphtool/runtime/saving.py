"""A session's variables and tables, as a checkpoint that the model's own saver restores."""

import os
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

from graphtool.checkpoint.derived import write_derived
from graphtool.checkpoint.entries import Entry, add_entry
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice, index_within
from graphtool.diagnostics import GraphError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.model.resources import Resource, resource_of
from graphtool.model.saved_state import SavedState, SavedTensor, listed_variables, saver_state, tensors_by_name
from graphtool.model.weights import Weights
from graphtool.ops.families.state.variables import variable_cell
from graphtool.ops.registry import find_kernel
from graphtool.tensors.arrays import Array

_TABLE_TYPES = ("key_dtype", "value_dtype")


def save_state(
    graph: Graph,
    weights: Weights | None,
    resources: dict[Hashable, Any],
    run: Callable[[Any], Any],
    prefix: str | os.PathLike[str],
) -> Path:
    """Write the checkpoint that the session started from, with each value that the session holds in place of its own.

    `run` is the session's. Raises GraphError if the model's saver would then miss a variable.
    """
    base = Checkpoint.of({}) if weights is None else weights.checkpoint
    states = _places(graph, weights or Weights(graph, base))
    entries, unset, required = dict(base.entries), [], saver_state(graph)
    for resource, (node, tensors) in states.items():
        if resource.is_variable:
            value = variable_cell(resources, resource.container, resource.name).value
            values = [] if value is None else [value]
        else:
            values = list(_exported(node, run))
        if not values and resource in required and tensors[0].key not in base:
            unset.append(resource.name)
        for tensor, value, attr in zip(tensors, values, ("dtype",) if resource.is_variable else _TABLE_TYPES):
            _put(entries, base, tensor, Entry.of(value, node.signature.attrs[attr].base, tensor.part))
    if unset or not entries:
        message = f"no value can be saved for {listing(unset, 10)}" if unset else "no variable has a value to save"
        raise GraphError(
            "uninitialized", message, hint="run the initializer first with `setup=`, or give `checkpoint=`"
        )
    return write_derived(prefix, entries, [] if weights is None else [base])


def _places(graph: Graph, weights: Weights) -> dict[Resource, SavedState]:
    """Return where each variable goes in the checkpoint.

    A variable that no saver knows, such as the slot of an optimizer that was added later, goes by its name.
    """
    states, local = dict(weights.state), listed_variables(graph, "local_variables")
    taken = {tensor.key for state in states.values() for tensor in state.tensors}
    for node, tensor in tensors_by_name(graph).items():
        if (resource := resource_of(node)) and resource not in local and tensor.key not in taken:
            states.setdefault(resource, SavedState(node, (tensor,)))
    return states


def _exported(table: Node, run: Callable[[Any], Any]) -> Iterator[Array]:
    """Fetching the handle restores the table, if no step has."""
    export = find_kernel("LookupTableExportV2")
    assert export is not None
    try:
        yield from export(run(Output(table)))
    except GraphError as error:
        raise error.at(table.location) from None


def _put(entries: dict[str, Entry], base: Checkpoint, tensor: SavedTensor, entry: Entry) -> None:
    """Add a saved tensor to the checkpoint's entries.

    A partition replaces the same slice, or else its region of a tensor that is stored otherwise.
    """
    known, (piece,) = entries.get(tensor.key), entry.pieces
    if tensor.part is None or known is None:
        entries[tensor.key] = entry
    elif any(each.part == piece.part for each in known.pieces):
        entries[tensor.key] = known._replace(pieces=tuple(piece if p.part == piece.part else p for p in known.pieces))
    elif tensor.key not in base:
        add_entry(entries, tensor.key, entry)
    else:
        whole = Checkpoint.of({tensor.key: known}).read(tensor.key).copy()
        whole[index_within(piece.part.box, Slice.whole(whole.shape).box)] = piece.load()
        entries[tensor.key] = Entry.of(whole, entry.dtype)
