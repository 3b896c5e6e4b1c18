"""Swaps in place: what reads one tensor reads another."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, forward_sources, illegal_cycles
from graphtool.inference.engine import Inference
from graphtool.model.object_graph.reader import own_functions, saved_objects
from graphtool.model.resources import add_read
from graphtool.model.serving import input_keys
from graphtool.model.signatures import (
    SignatureTensors,
    callable_signatures,
    find_output,
    repoint,
    served_nodes,
)
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.signature_edits import as_result, fit_inputs
from graphtool.rewrite.editing.swap_places import Site, SwapPlaces
from graphtool.rewrite.editing.targets import Targets
from graphtool.rewrite.editing.variable_swaps import VariableUses, fit_reader, is_variable
from graphtool.rewrite.recorded_shapes import have_one_shape
from graphtool.splice.variable_reads import held_dtype
from graphtool.tensors import dtypes


class _Swap(NamedTuple):
    old: Output
    new: Output
    names: tuple[str, str]  # As the user gave them.
    site: Site


_Slots = dict[Node, dict[int, _Swap]]  # The inputs that move, by their nodes.


class Swaps:
    """All at once, so that two tensors can change places. What NEW is computed from goes on reading OLD."""

    def __init__(self, draft: Draft, targets: Targets, pairs: Mapping[str, str]) -> None:
        self._draft, self._targets, self._graph = draft, targets, draft.graph
        places = SwapPlaces(draft, targets)
        self._sites = [(names, site) for names in pairs.items() for site in places.sites(*names)]
        self._swaps: list[_Swap] = []
        self._names: dict[Output, tuple[str, str]] = {}
        self._served: dict[str | None, dict[Node, None]] = {}

    def open_calls(self) -> None:
        """Find the tensors. Raises GraphError for a pair whose dtypes differ. No other call may be opened later."""
        targets, graph = self._targets, self._graph
        for names, site in self._sites:
            if not site.in_body:
                _require_served(graph, site, names[0])
                self._add(_Swap(targets.tensor(site.old), targets.tensor(site.new), names, site))
        for swap in self._swaps:
            if is_variable(swap.old):
                VariableUses(graph).open_calls(targets, swap.old, swap.new)
        for names, site in self._sites:
            for old, new in targets.inlined_copies(site.old.node, site.new.node) if site.in_body else ():
                old_tensor = old.graph.output(Output(old, site.old.port or 0))
                self._add(_Swap(old_tensor, new.graph.output(Output(new, site.new.port or 0)), names, site))

    def apply(self) -> list[Node]:
        """Move the edges and the signatures' outputs. Return the nodes that may now get other shapes."""
        if not self._swaps:
            return []
        graph, facts = self._graph, cache(Inference)
        variables = dict.fromkeys(swap.old for swap in self._swaps if is_variable(swap.old))
        users = {variable: VariableUses(graph).readers(variable) for variable in variables}
        self._served = {key: served_nodes(graph, [key]) for key in callable_signatures(graph)}
        keys, behind = input_keys(graph), ancestors(swap.old.node for swap in self._swaps)
        alike = {x for x in self._swaps if have_one_shape(*map(facts(x.old.graph).fact, (x.old, x.new)))}
        slots = self._move_edges(users)
        reached = [(reader, swap) for reader, swaps in slots.items() for swap in swaps.values()]
        for key in callable_signatures(graph):
            returned = self._move_outputs(key)
            reached += returned
            if returned or any(reader in self._served[key] for reader in slots):
                signature = SignatureTensors(graph, key)
                fed = {name: find_output(graph, info.name) for name, info in signature.definition.inputs.items()}
                cut = [name for name, tensor in fed.items() if tensor is not None and tensor.node in behind]
                fit_inputs(self._draft, key, cut, {x: k for x, k in keys.items() if x.node not in self._served[key]})
        done = {swap.names for _, swap in reached}
        for old, new in dict.fromkeys(names for names, _ in self._sites):
            if (old, new) not in done:
                message = f"swapping {old!r} for {new!r} changes nothing"
                hint = f"nothing reads {old!r}, apart from what {new!r} is computed from"
                raise GraphError("idle-mapping", message, hint=hint)
            self._draft.note("swapped", f"{old} for {new}")
        self._draft.is_unordered = True
        return [node for node, swap in reached if swap not in alike]

    def sweep(self) -> None:
        """Remove what only the old tensors needed."""
        for body in dict.fromkeys(old.graph for old in self._names):
            self._draft.sweep(body, [old.node for old in self._names if old.node in body])

    def _add(self, swap: _Swap) -> None:
        old, new, (old_name, new_name), _ = swap
        given, wanted = held_dtype(new), held_dtype(old)
        if given is not wanted and dtypes.invalid not in (given, wanted):
            message = f"cannot swap {old_name!r}, which is {wanted}, for {new_name!r}, which is {given}"
            raise GraphError("type-mismatch", message)
        if self._names.setdefault(old, swap.names) != swap.names:
            message = f"{old_name!r} is swapped for both {self._names[old][1]!r} and {new_name!r}"
            raise GraphError("bad-mapping", message)
        is_read = new.node.op == "VarHandleOp" and old.dtype is not dtypes.resource
        self._swaps.append(swap._replace(new=add_read(new)) if is_read else swap)

    def _move_edges(self, users: Mapping[Output, list[Node]]) -> _Slots:
        slots: _Slots = {}
        for swap in self._swaps:
            old, before_new = swap.old, ancestors([swap.new.node], forward_sources)
            for reader in users.get(old, old.graph.readers(old.node)):
                if reader in before_new or (swap.site.is_limited and reader not in self._served[swap.site.signature]):
                    continue
                for slot in (slot for slot, tensor in enumerate(reader.inputs) if tensor == old):
                    earlier = slots.setdefault(reader, {}).get(slot)
                    if earlier is None or reader not in self._served.get(earlier.site.signature, ()):
                        slots[reader][slot] = swap
        for reader, swaps in slots.items():
            _set_inputs(reader, {slot: swap.new for slot, swap in swaps.items()})
        for body in dict.fromkeys(reader.graph for reader in slots):
            _undo_cycles(body, slots)
        for reader, swaps in slots.items():
            fit_reader(reader, {slot: swap.old for slot, swap in swaps.items() if swap.old in users})
        return {reader: swaps for reader, swaps in slots.items() if swaps}

    def _move_outputs(self, key: str) -> list[tuple[Node, _Swap]]:
        signature = SignatureTensors(self._graph, key)
        outputs = {find_output(self._graph, name) for name in signature.outputs.values()}
        own = (swap for swap in self._swaps if not swap.site.is_limited or swap.site.signature == key)
        swaps = {swap.old: swap for swap in own if swap.old in outputs}
        moves = {old: as_result(self._draft, swap.new) for old, swap in swaps.items()}
        repoint(self._graph, signature.definition.outputs.values(), moves)
        return [(moves[old].node, swap) for old, swap in swaps.items()]


def _require_served(graph: Graph, site: Site, name: str) -> None:
    """Refuse a swap that no caller of the model would see.

    The object's own functions are given their variables by the loader, where no edge leads.
    """
    if site.old.calls == () and own_functions(saved_objects(graph)) and site.old.node not in served_nodes(graph):
        message = f"no signature reads {name!r}, and a swap outside functions does not reach the object's own"
        raise GraphError("idle-mapping", message, hint="swap inside a function, or give it a value with `variables=`")


def _set_inputs(node: Node, tensors: Mapping[int, Output]) -> None:
    node.graph.update_node(node, inputs=[tensors.get(slot, tensor) for slot, tensor in enumerate(node.inputs)])


def _undo_cycles(body: Graph, slots: _Slots) -> None:
    """Take back the swapped inputs that close a cycle.

    With a=f(b) and b=g(a), neither NEW comes from its own OLD until both have moved. Then f and g read the old.
    """
    while closing := [
        (reader, slot)
        for cycle in map(set, illegal_cycles(list(ancestors(body))))
        for reader in cycle
        for slot in slots.get(reader, ())
        if reader.inputs[slot].node in cycle
    ]:
        for reader, slot in closing:
            _set_inputs(reader, {slot: slots[reader].pop(slot).old})
