"""Mending the nodes that still take a constant for the ref or resource variable that it replaced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.graph.calls import CallSite, call_sites, calling
from graphtool.graph.function import RESULT
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node, Output
from graphtool.graph.size import stored_bytes
from graphtool.graph.traversal import ancestors
from graphtool.matching.constants import constant_behind
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.traits import FORWARDERS, INITIALIZATION_TESTS, SWITCHES, WHILES
from graphtool.rewrite.freezing.lost_updates import Access, AccessOrder, joined
from graphtool.rewrite.freezing.retyping import ABOUT_HANDLES, Slots, Value, retype_arg, retype_lists, taking_values
from graphtool.rewrite.freezing.updates import is_update, whole_update
from graphtool.splice.variable_reads import DirectRead, direct_read, needs_variable
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

_MAX_NESTING = 100
_COPIED_BYTES, _COPIED_BYTES_PER_BYTE = 2**19, 32


class Mended(NamedTuple):
    """`updated` holds the constants whose updates are gone, and `stale` those whose update a result always saw.

    `read` holds those that a result is computed from.
    """

    nodes: list[Node]
    updated: list[str]
    stale: list[str]
    read: frozenset[str]


def mend_readers(
    graph: Graph, constants: Iterable[Node], results: Iterable[Node] = (), *, strict: bool = True
) -> Mended:
    """Make all that uses these constants as variables use their values, in place.

    Reads become identities and gathers, routing ops carry the value, and a branch or loop body that took a handle gets
    a copy that takes the value. `Assign`, `AssignAdd` and `AssignSub` still give the value that they would store; any
    other update is dropped. `results` are the nodes whose values matter. Raises GraphError for ops that cannot do
    without a variable, and then leaves the graph half changed: work on a clone. Unless `strict`, those just stay.
    """
    by_graph: dict[Graph, dict[Output, Value]] = {}
    for node in constants:
        stored = constant_behind(Output(node), routed=True)
        assert stored is not None
        value = Value(node.name, stored.dtype, stored.shape)
        by_graph.setdefault(node.graph, {}).update(dict.fromkeys(node.outputs, value))
    mender = _Mender(graph)
    for body in list(all_graphs(graph))[1:] if by_graph.keys() - {graph} else ():
        mender.mend(body, by_graph.get(body, {}), ())
    access = mender.mend(graph, by_graph.get(graph, {}), results)
    if mender.faults and strict:
        raise GraphError.of(dict.fromkeys(mender.faults))
    return Mended(mender.mended, list(mender.updated), sorted(access.stale), access.reads)


def constants_used_as_variables(graph: Graph) -> list[Node]:
    """Return the Const nodes, and those that hand one on, whose plain value goes where a variable is needed."""
    found: dict[Node, None] = {}
    for node in graph:
        signature = node.find_signature()
        for tensor, dtype in zip(node.inputs, signature.input_dtypes if signature else ()):
            if needs_variable(dtype) and tensor.dtype is not dtypes.invalid and not needs_variable(tensor.dtype):
                stored = constant_behind(tensor, routed=True)
                found.update({tensor.node: None} if stored is not None and stored.dtype is tensor.dtype else {})
    return list(found)


class _Specialized(NamedTuple):
    name: str
    results: Slots
    access: Access = Access()


class _Mender:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._copied_bytes = 0
        self.mended: list[Node] = []
        self.updated: dict[str, None] = {}
        self.faults: list[Diagnostic] = []
        self._values: dict[Output, Value] = {}
        self._specialized: dict[tuple[str, tuple[tuple[int, Value], ...]], _Specialized] = {}
        self._depth = 0

    @cached_property
    def _most_copied_bytes(self) -> int:
        """Handles that are passed on in ever new orders would need exponentially many copies."""
        return _COPIED_BYTES + _COPIED_BYTES_PER_BYTE * stored_bytes(self._graph, 2**26)

    def mend(self, graph: Graph, values: Mapping[Output, Value], results: Iterable[Node]) -> Access:
        self._values.update(values)
        accesses = AccessOrder(results)
        for node in ancestors(graph) if values else ():
            written = accesses.written_before(node)
            given = {slot: self._values[output] for slot, output in enumerate(node.inputs) if output in self._values}
            accesses.enter(node, written, self._mend_node(node, given) if given else None)
        return accesses.total()

    def _mend_node(self, node: Node, given: Slots) -> Access:
        signature = node.find_signature()
        if node.op == RESULT and node.attrs["T"] is dtypes.resource:
            return Access()
        types = signature.input_dtypes if signature and len(signature.input_dtypes) == len(node.inputs) else ()
        slots = {slot: value for slot, value in given.items() if types and needs_variable(types[slot])}
        reading = Access(reads=frozenset(value.name for value in given.values() if not value.is_updated))
        if not slots:
            return reading
        self.mended.append(node)
        first = next(iter(slots.values()))
        if node.op in FORWARDERS:
            self._forward(node, slots, first)
            return Access()
        if sites := [site for site in call_sites(node) if site.attr and site.role != "opaque"]:
            return self._pass_to_functions(node, sites, slots)
        if is_update(node):
            overwrites = whole_update(node) == "Identity" or not node.outputs
            return self._drop_update(node, slots)._replace(reads=frozenset() if overwrites else reading.reads)
        if not read_value(node, first):
            self._refuse(self.mended.pop(), first, "it needs a real variable")
        return reading

    def _refuse(self, node: Node, value: Value, problem: str) -> None:
        message = f"{value.name!r} cannot be a constant: {problem}"
        hint = "choose outputs that do not need this node, or keep the model unfrozen"
        self.faults.append(Diagnostic("needs-variable", message, node.location, hint))

    def _forward(self, node: Node, slots: Slots, first: Value) -> None:
        if node.op == "IdentityN":
            self._values.update((Output(node, port), value) for port, value in slots.items())
        else:
            value = first._replace(is_conditional=True) if node.op in SWITCHES else first
            self._values.update((output, value) for output in node.outputs if needs_variable(output.dtype))
        hand_on_value(node, slots)

    def _drop_update(self, node: Node, slots: Slots) -> Access:
        self.updated.update(dict.fromkeys(value.name for value in slots.values()))
        writes = frozenset(value.name for value in slots.values() if not value.is_conditional)
        if not node.signature.output_dtypes:
            _replace(node, "NoOp", NO_ATTRS, inputs=[])
            return Access(writes=writes)
        is_computed = whole_update(node) is not None
        inputs = node.inputs[node.op == "Assign" :] if is_computed else node.inputs[:1]
        attrs = NO_ATTRS.updated({"T": node.signature.output_dtypes[0].base})
        _replace(node, whole_update(node) or "Identity", attrs, inputs=inputs)
        if 0 in slots:
            self._values[Output(node)] = slots[0]._replace(is_updated=is_computed)
        return Access(writes=writes, stale=frozenset() if is_computed else writes)

    def _pass_to_functions(self, node: Node, sites: list[CallSite], slots: Slots) -> Access:
        callees: list[tuple[CallSite, str]] = []
        versions: list[_Specialized] = []
        for site in sites:
            arguments = {slot - site.slots.start + site.first_argument: value for slot, value in slots.items()}
            version = self._specialize(node, site.function, arguments)
            versions.append(version._replace(results=slots) if site.role == "condition" else version)
            callees.append((site, version.name))
        expected = slots if node.op in WHILES else versions[0].results
        if any(_dtypes(version.results) != _dtypes(expected) for version in versions):
            self._refuse(node, next(iter(slots.values())), "a result is its handle only on some paths")
        node.graph.update_node(node, attrs=calling(node, callees)[1])
        retype_lists(node, slots, expected)
        self._values.update((Output(node, port), value) for port, value in expected.items())
        access = joined(version.access for version in versions)
        if sites[0].role == "branch":
            return Access(reads=access.reads)
        return access.repeated() if sites[-1].role == "body" else access

    def _specialize(self, caller: Node, reference: FunctionRef, arguments: Slots) -> _Specialized:
        key, library = (reference.name, tuple(arguments.items())), caller.graph.library
        if key in self._specialized:
            return self._specialized[key]
        definition = library.definition(reference.name)
        fits = all(0 <= index < len(definition.signature.input_arg) for index in arguments)
        if definition.signature.attr or not fits or self._depth == _MAX_NESTING:
            problem = f"function {reference.name!r} is malformed, generic or nested too deeply to take its value"
            self._refuse(caller, next(iter(arguments.values())), problem)
            return _Specialized(reference.name, {})
        self._copied_bytes += definition.ByteSize()
        if self._copied_bytes > self._most_copied_bytes:
            message = "the functions that take these constants are called in too many ways to copy one for each"
            raise GraphError("too-large", message, caller.location)
        name = f"{reference.name}_frozen"
        while name in library:
            name = f"{name}_{len(library)}"
        self._specialized[key] = _Specialized(name, {})  # For a recursive call to find.
        library.put(taking_values(definition, name, arguments))
        function = library[name]
        self._depth += 1
        values = {Output(function.arguments[index]): value for index, value in arguments.items()}
        access = self.mend(function.body, values, function.results)
        self._depth -= 1
        results = {
            index: self._values[result.inputs[0]]
            for index, result in enumerate(function.results)
            if result.attrs["T"] is dtypes.resource and result.inputs and result.inputs[0] in self._values
        }
        for index, value in results.items():
            retype_arg(function.header.signature.output_arg[index], value.dtype)
        library.put(encode_function(function))
        self._specialized[key] = _Specialized(name, results, access)
        return self._specialized[key]


def _dtypes(slots: Slots) -> dict[int, DType]:
    return {slot: value.dtype for slot, value in slots.items()}


def hand_on_value(node: Node, slots: Slots) -> None:
    """Make a node that hands on a variable hand on its value."""
    if node.op == "IdentityN":
        retype_lists(node, slots, slots)
        return
    attrs = node.attrs.without(*ABOUT_HANDLES).updated({"T": next(iter(slots.values())).dtype})
    node.extra = b""  # It may record the handle's full type.
    node.graph.update_node(node, op=node.op.replace("Ref", ""), attrs=attrs)


def read_value(node: Node, value: Value) -> bool:
    """Turn a node that only looks at a variable into one that looks at the value. Return whether it is such a node."""
    if node.op in INITIALIZATION_TESTS:
        _replace(
            node, "Const", NO_ATTRS.updated({"dtype": dtypes.bool_, "value": True}, {"value": "tensor"}), inputs=[]
        )
        return True
    if node.op == "DisableCopyOnRead":
        _replace(node, "NoOp", NO_ATTRS, inputs=[])
        return True
    if node.op == "_ReadVariablesOp":
        read: DirectRead | None = DirectRead("IdentityN", NO_ATTRS.updated({"T": node.attrs["dtypes"]}))
    else:
        read = direct_read(node, value.dtype)
    if read is None:
        return False
    inputs = list(node.inputs)
    if read.axis is not None:
        name = node.graph.unique_name(f"{node.name}/axis")
        inputs.append(Output(node.graph.add_node(name, "Const", (), read.axis, _placing(node))))
    _replace(node, read.op, read.attrs, inputs=inputs)
    return True


def _placing(node: Node) -> list[Node]:
    """Return what a node without inputs must wait for to be in the same v1 loop as this reader of a variable."""
    carrier = node.inputs[0].node
    return [carrier] if carrier.inputs else []


def _replace(node: Node, op: str, attrs: Attrs, *, inputs: Iterable[Output]) -> None:
    inputs = list(inputs)
    waits = node.control_inputs if inputs else (*node.control_inputs, *_placing(node))
    hints = {name: entry for name, entry in node.attrs.entries.items() if name == "_output_shapes"}
    node.graph.update_node(node, op=op, inputs=inputs, control_inputs=waits, attrs=attrs.updated(hints))
