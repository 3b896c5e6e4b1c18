"""Swaps in place: what reads one tensor reads another."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, forward_sources, illegal_cycles
from graphtool.inference.engine import Inference
from graphtool.model.serving import input_keys
from graphtool.model.signatures import SignatureTensors, callable_signatures, find_output, served_nodes
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.interface import repoint
from graphtool.rewrite.recorded_shapes import have_one_shape
from graphtool.rewrite.signature_edits import fit_inputs
from graphtool.rewrite.swap_places import SwapPlaces
from graphtool.rewrite.targets import Targets
from graphtool.rewrite.variable_swaps import VariableUses, held_dtype, is_variable, read_value
from graphtool.tensors import dtypes


class _Swap(NamedTuple):
    old: Output
    new: Output
    names: tuple[str, str]  # As the user gave them.


class Swaps:
    """All at once, so that two tensors can change places. What NEW is computed from goes on reading OLD."""

    def __init__(self, draft: Draft, targets: Targets, pairs: Mapping[str, str]) -> None:
        self._draft, self._targets, self._graph = draft, targets, draft.graph
        places = SwapPlaces(draft, targets)
        self._sites = {names: places.sites(*names) for names in pairs.items()}
        self._swaps: dict[Output, _Swap] = {}

    def open_calls(self) -> None:
        """Find the tensors. Raises GraphError for a pair whose dtypes differ. No other call may be opened later."""
        targets, graph = self._targets, self._graph
        sites = [(names, site) for names, found in self._sites.items() for site in found]
        for names, (old, new, in_body) in sites:
            if not in_body:
                self._add(_Swap(targets.tensor(old), targets.tensor(new), names))
        for swap in list(self._swaps.values()):
            if is_variable(swap.old):
                VariableUses(graph).open_calls(targets, swap.old, swap.new)
        for names, (old, new, in_body) in sites:
            for nodes in targets.inlined_copies(old.node, new.node) if in_body else ():
                ends = (node.graph.output(Output(node, place.port or 0)) for node, place in zip(nodes, (old, new)))
                self._add(_Swap(next(ends), next(ends), names))

    def apply(self) -> list[Node]:
        """Move the edges and the signatures' outputs. Return the nodes that may now get other shapes."""
        if not self._swaps:
            return []
        graph, draft = self._graph, self._draft
        served = {key: served_nodes(graph, [key]) for key in callable_signatures(graph)}
        keys, behind = input_keys(graph), ancestors(old.node for old in self._swaps)
        inference = cache(Inference)
        reshaped = {
            old
            for old, new, _ in self._swaps.values()
            if not have_one_shape(inference(old.graph).fact(old), inference(old.graph).fact(new))
        }
        uses = VariableUses(graph) if any(map(is_variable, self._swaps)) else None
        moved = self._move_edges(uses)
        changed = [reader for reader, olds in moved.items() if not reshaped.isdisjoint(olds)]
        reached = {old for olds in moved.values() for old in olds}
        returned = {old: swap.new for old, swap in self._swaps.items()}
        for key, definition in callable_signatures(graph).items():
            olds = repoint(graph, definition.outputs.values(), returned)
            reached.update(olds)
            changed += (returned[old].node for old in olds if old in reshaped)
            draft.wanted.update(returned[old] for old in olds)
            draft.kept.update(returned[old].node for old in olds)
            if olds or not served[key].keys().isdisjoint(moved):
                fed = SignatureTensors(graph, key).inputs
                cut = [k for k in definition.inputs if (x := find_output(graph, fed.get(k, ""))) and x.node in behind]
                fit_inputs(draft, key, cut, {x: name for x, name in keys.items() if x.node not in served[key]})
        for old, new in self._sites:
            if not any(self._swaps[tensor].names == (old, new) for tensor in reached):
                message = f"swapping {old!r} for {new!r} changes nothing: only what {new!r} needs reads {old!r}, if any"
                raise GraphError("idle-mapping", message)
            draft.note("swapped", f"{old} for {new}")
        draft.is_unordered = True
        return changed

    def sweep(self) -> None:
        """Remove what only the old tensors needed."""
        for body in dict.fromkeys(old.graph for old in self._swaps):
            self._draft.sweep(body, [old.node for old in self._swaps if old.node in body])

    def _add(self, swap: _Swap) -> None:
        old, new, (old_name, new_name) = swap
        given, wanted = held_dtype(new), held_dtype(old)
        if given is not wanted and dtypes.invalid not in (given, wanted):
            message = f"cannot swap {old_name!r}, which is {wanted}, for {new_name!r}, which is {given}"
            raise GraphError("type-mismatch", message)
        if self._swaps.get(old, swap).names != swap.names:
            message = f"{old_name!r} is swapped for both {self._swaps[old].names[1]!r} and {new_name!r}"
            raise GraphError("bad-mapping", message)
        if new.node.op == "VarHandleOp" and old.dtype is not dtypes.resource:
            swap = swap._replace(new=read_value(new))
        self._swaps.setdefault(old, swap)

    def _move_edges(self, uses: VariableUses | None) -> dict[Node, list[Output]]:
        """Return each node that reads something else now, with what it read."""
        slots: dict[Node, dict[int, Output]] = {}
        for old, new, _ in self._swaps.values():
            before_new = ancestors([new.node], forward_sources)
            readers = uses.readers(old) if uses is not None and is_variable(old) else old.graph.readers(old.node)
            for reader in readers:
                if reader not in before_new and old in reader.inputs:
                    slots.setdefault(reader, {}).update({i: old for i, x in enumerate(reader.inputs) if x == old})
        for reader, olds in slots.items():
            _set_inputs(reader, {slot: self._swaps[old].new for slot, old in olds.items()})
        for body in dict.fromkeys(reader.graph for reader in slots):
            _undo_cycles(body, slots)
        for reader, olds in slots.items() if uses is not None else ():
            VariableUses.adapt(reader, olds)
        return {reader: list(olds.values()) for reader, olds in slots.items() if olds}


def _set_inputs(node: Node, tensors: Mapping[int, Output]) -> None:
    node.graph.update_node(node, inputs=[tensors.get(slot, tensor) for slot, tensor in enumerate(node.inputs)])


def _undo_cycles(body: Graph, slots: dict[Node, dict[int, Output]]) -> None:
    """With a=f(b) and b=g(a), neither NEW comes from its own OLD until both have moved. Then f and g read the old."""
    while closing := [
        (reader, slot)
        for cycle in map(set, illegal_cycles(list(ancestors(body))))
        for reader in cycle
        for slot in slots.get(reader, ())
        if reader.inputs[slot].node in cycle
    ]:
        for reader, slot in closing:
            _set_inputs(reader, {slot: slots[reader].pop(slot)})
