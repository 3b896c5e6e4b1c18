"""Turning a variable that the outputs update into an input, and an output with its next value.

Each update becomes arithmetic that gives a new version of the value, and each read takes the version that it would have
seen. That needs the graph to order every read against every update, or else to put them in opposite branches.
"""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any, NamedTuple, NoReturn

from graphtool.diagnostics import GraphError
from graphtool.graph.branches import branch_depths
from graphtool.graph.calls import CallSite, call_sites, calling
from graphtool.graph.function_wire import encode_function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.resources import Resource
from graphtool.ops.traits import CALLS, CASES, COPIES, ENTERS, FORWARDERS, IFS, SWITCHES, WHILES
from graphtool.rewrite.freezing.constant_readers import hand_on_value, read_value
from graphtool.rewrite.freezing.interface import as_node_name
from graphtool.rewrite.freezing.retyping import Value, retype_arg, retype_lists, taking_values
from graphtool.rewrite.freezing.updates import add_beside, compute_update, is_update
from graphtool.rewrite.freezing.values import Embedded
from graphtool.rewrite.freezing.variable_uses import Precedence, Route, Uses, Writers, takes_variable

_SHARING = FORWARDERS - COPIES  # Their output is their input's buffer.
_MAX_NESTING = 50
_MAX_COPIES = 10_000


class State(NamedTuple):
    """The input holds the checkpoint's value unless it is fed."""

    input: Node
    next: Node


def thread_state(
    graph: Graph, variables: Mapping[Resource, Embedded], results: Collection[Node]
) -> dict[Resource, State]:
    """Convert the variables that the results update. They are constants by now, but their readers are not yet mended.

    Raises GraphError where the next value cannot be told for sure, and then leaves the graph half changed.
    """
    threader, running, states = _Threader(graph), ancestors(results), {}
    for resource, (aliases, shape) in variables.items():
        uses = Uses(Output(node) for node in aliases if node.graph is graph)
        if any(node in running for node in threader.writers.among(uses)):
            value = Value(resource.name, aliases[0].attrs["dtype"], shape)
            if inner := [node for node in aliases if node.graph is not graph]:
                _refuse(inner[0], value, "a function has a handle of its own to it")
            start = _make_input(aliases, value)
            last = threader.thread(Output(start), Uses([Output(start)]), value, results)
            name = graph.unique_name(f"next_{as_node_name(resource.name)}")
            states[resource] = State(start, graph.add_node(name, "Identity", [last], {"T": value.dtype}))
    return states


def is_state_input(node: Node) -> bool:
    """Whether `thread_state` made this node. In a file without a signature, only the names tell."""
    if node.op != "PlaceholderWithDefault":
        return False
    return f"next_{node.name}" in node.graph or any(x.node.name == f"{node.name}/initial" for x in node.inputs)


def _make_input(aliases: list[Node], value: Value) -> Node:
    start, *others = aliases
    graph = start.graph
    graph.redirect({Output(other): Output(start) for other in others})
    initial = graph.add_node(graph.unique_name(f"{start.name}/initial"), "Const", attrs=start.attrs)
    attrs = {"dtype": value.dtype, "shape": value.shape}
    graph.update_node(start, op="PlaceholderWithDefault", inputs=[Output(initial)], attrs=attrs)
    return start


def _refuse(node: Node, value: Value, problem: str) -> NoReturn:
    message = f"{value.name!r} cannot become an input and an output: {problem}"
    raise GraphError("needs-variable", message, node.location, "keep the model unfrozen")


class _Threader:
    def __init__(self, graph: Graph) -> None:
        self.writers = Writers(graph)
        self._library = graph.library
        self._copies: set[str] = set()  # Each has one caller, so it may change again.
        self._depth = 0

    def thread(self, start: Output, uses: Uses, value: Value, results: Collection[Node] = ()) -> Output:
        """Convert one graph, in which `start` now holds the value. Return the last version."""
        timeline = _Timeline(uses, self.writers.among(uses), value, results)
        seen = {node: timeline.seen_by(node) for node in uses.takers if node not in timeline.updates}
        routes = {node: [uses.routes[node.inputs[slot]] for slot in slots] for node, slots in uses.takers.items()}
        for node, slots in uses.forwarders.items():
            hand_on_value(node, dict.fromkeys(slots, value))
        versions = [start]
        for node in timeline.updates:
            versions.append(self._update(node, uses.takers[node], routes[node][0], versions[-1], value))
        for node, number in seen.items():
            inputs, slots = list(node.inputs), uses.takers[node]
            for slot, route in zip(slots, routes[node]):
                inputs[slot] = _routed(versions[number], route)[-1]
            node.graph.update_node(node, inputs=inputs)
            if (slots := [slot for slot in slots if takes_variable(node, slot)]) and call_sites(node):
                self._call(node, slots, value, updates=False)
            elif slots and (node.op == "_ReadVariablesOp" or not read_value(node, value)):
                _refuse(node, value, f"{node.op} needs a real variable")
        return versions[-1]

    def _update(self, node: Node, slots: list[int], route: Route, version: Output, value: Value) -> Output:
        graph, stages = node.graph, _routed(version, route)
        graph.update_node(node, inputs=[stages[-1] if slot in slots else x for slot, x in enumerate(node.inputs)])
        if not is_update(node):
            new = self._call(node, slots, value, updates=True)
        elif slots[0] == 0 and compute_update(node, stages[-1]):
            new = Output(node)
        else:
            _refuse(node, value, f"there is no op that computes what {node.op} stores")
        if route:  # An assigned value need not lie in the branch itself.
            taken = add_beside(node, "Identity", stages[-1], T=value.dtype)
            graph.update_node(node, control_inputs=[*node.control_inputs, taken.node])
        for switch, port in reversed(stages[1:]):
            new = add_beside(node, "Merge", new, Output(switch, 1 - port), T=value.dtype, N=2)
        return new

    def _call(self, node: Node, slots: list[int], value: Value, *, updates: bool) -> Output:
        """Have a node's functions take the value. With `updates`, return the output that gives the new one."""
        if node.op not in IFS | CASES | WHILES | CALLS or len(slots) > 1:
            _refuse(node, value, "it is passed twice" if len(slots) > 1 else f"it cannot be followed into {node.op}")
        (slot,) = slots
        _, attrs = calling(node, [(site, self._copy(site, slot, value, updates)) for site in call_sites(node)])
        node.graph.update_node(node, attrs=attrs)
        retype_lists(node, {slot: value}, {slot: value} if node.op in WHILES else {})
        if node.op in WHILES or not updates:
            return Output(node, slot)
        attrs = node.signature.attrs
        longer: dict[str, Any] = {"Tout": [*attrs["Tout"], value.dtype]}
        if shapes := attrs.get("output_shapes"):
            longer["output_shapes"] = [*shapes, None]
        node.graph.update_node(node, attrs=node.attrs.updated(longer, node.signature.spec.attr_kinds))
        return node.outputs[-1]

    def _copy(self, site: CallSite, slot: int, value: Value, updates: bool) -> str:
        library, name, index = self._library, site.function.name, slot - site.slots.start
        definition = library.definition(name)
        is_too_much = self._depth == _MAX_NESTING or len(self._copies) == _MAX_COPIES
        if definition.signature.attr or index >= len(definition.signature.input_arg) or is_too_much:
            _refuse(site.node, value, f"function {name!r} is malformed, generic or nested too deeply")
        while name in library and site.function.name not in self._copies:
            name = f"{site.function.name}_state_{len(library)}" if name == site.function.name else f"{name}_1"
        self._copies.add(name)
        library.put(taking_values(definition, name, {index: value}))
        function = library[name]
        start = Output(function.arguments[index])
        uses = Uses([start])
        if uses.returns != (function.results[index : index + 1] if site.role == "body" else []):
            _refuse(site.node, value, f"function {site.function.name!r} returns its handle")
        self._depth += 1
        last = self.thread(start, uses, value)
        self._depth -= 1
        if site.role == "body":
            result = function.results[index]
            function.body.update_node(result, inputs=[last], attrs=result.attrs.updated({"T": value.dtype}))
            retype_arg(function.header.signature.output_arg[index], value.dtype)
        elif site.role == "condition" and last != start:
            _refuse(site.node, value, "the loop's condition updates it")
        elif site.role != "condition" and updates:
            function.add_result(f"next_state_{len(function.results)}", last)
        library.put(encode_function(function))
        return name


def _routed(version: Output, route: Route) -> list[Output]:
    """Lead a value into a v1 branch or loop as the handle was led. Return it at each stage."""
    stages = [version]
    for node, port in route:
        stages.append(Output(add_beside(node, node.op, stages[-1], *node.inputs[1:], **node.attrs.entries).node, port))
    return stages


class _Timeline:
    """A variable's updates in one graph, in their order. Raises GraphError where that does not decide what is read."""

    def __init__(self, uses: Uses, updates: list[Node], value: Value, results: Collection[Node]) -> None:
        self._uses, self._value = uses, value
        if uses.untraced:
            _refuse(uses.untraced[0], value, "a v1 loop or branch hands the variable itself on")
        self._sharers = {node: _sharers_of(node) for node in uses.takers if node.op in _SHARING}
        sharers = (sharer for each in self._sharers.values() for sharer in each)
        self._order = Precedence([*uses.takers, *sharers])
        self.updates = dict.fromkeys(sorted(updates, key=self._order.rank))
        self._require_plain_routes()
        for first, second in combinations(self.updates, 2):
            self._require_ordered(second, first)
        for node in {tensor.node for tensor in uses.routes if tensor.node.op != "IdentityN"}.intersection(results):
            if node not in list(self.updates)[-1:] and node.op not in WHILES:
                _refuse(node, value, "this output is the variable itself, which may be updated before it is fetched")

    def seen_by(self, reader: Node) -> int:
        """Return how many of the updates come before a read."""
        for update in self.updates:
            self._require_ordered(reader, update)
            for sharer in self._sharers.get(reader, ()) if self._order.precedes(reader, update) else ():
                if sharer is not update and not self._order.precedes(sharer, update):
                    problem = f"it shares memory with the variable, which {update.name!r} may have changed by then"
                    if not self._are_exclusive(reader, update):
                        _refuse(sharer, self._value, f"this node reads {reader.name!r}; {problem}")
        earlier = (number for number, update in enumerate(self.updates, 1) if self._order.precedes(update, reader))
        return max(earlier, default=0)

    def _route(self, node: Node) -> Route:
        return self._uses.routes[node.inputs[self._uses.takers[node][0]]]

    def _require_plain_routes(self) -> None:
        order = ancestors(self.updates)
        depths = branch_depths(order, lambda _predicate: None) if any(x.op in SWITCHES for x in order) else {}
        for node in self.updates:
            route = self._route(node)
            if any(stage.node.op in ENTERS for stage in route):
                _refuse(node, self._value, "it is updated inside a v1 loop")
            if depths.get(node, 0) != len(route):
                _refuse(node, self._value, "this update lies in a v1 branch that the variable is not switched into")

    def _require_ordered(self, node: Node, update: Node) -> None:
        precedes = self._order.precedes
        if not (precedes(update, node) or precedes(node, update) or self._are_exclusive(node, update)):
            _refuse(node, self._value, f"nothing says whether this runs before or after the update {update.name!r}")

    def _are_exclusive(self, one: Node, other: Node) -> bool:
        first, second = (
            {(node.inputs[1], port) for node, port in self._route(each) if node.op in SWITCHES} for each in (one, other)
        )
        return any((predicate, 1 - port) in second for predicate, port in first)


def _sharers_of(snapshot: Node) -> list[Node]:
    """Return the nodes that read a ref's memory through a snapshot.

    In TensorFlow an identity of a ref copies nothing. So the value is only safe once these nodes have read it.
    """
    sharers, seen, queue = list[Node](), {snapshot}, [snapshot]
    for node in queue:  # It grows while it is read.
        for reader in (edge.target for edge in node.graph.out_edges(node) if edge.port >= 0):
            if reader not in seen:
                seen.add(reader)
                (queue if reader.op in _SHARING else sharers).append(reader)
    return sharers
