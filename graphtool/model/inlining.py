"""Replacing calls with the bodies of their functions."""

from collections.abc import Callable, Hashable, Iterable
from math import ceil
from typing import NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.diagnostics.wording import byte_size
from graphtool.graph.calls import call_graph, call_sites, callee, callees_first, calls_in_role
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.colocation import with_colocation_within
from graphtool.graph.effects import leads_to_effect, must_run
from graphtool.graph.function import BOUNDARY_OPS, Function
from graphtool.graph.graph import Graph
from graphtool.graph.library import FunctionLibrary
from graphtool.graph.names import free_name
from graphtool.graph.node import Node, Output
from graphtool.graph.size import attr_bytes, stored_bytes
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.idle_functions import drop_functions
from graphtool.model.resources import resource_of
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.ops.traits import CONSTANTS, ENTERS, PLACEHOLDERS, SWITCHES, V1_CONTROL_FLOW, VARIABLES
from graphtool.system.collector import collector_paused

# A few functions that each call the next twice stand for any number of nodes, so the limit follows the file's size.
MAX_INLINED_NODES = 2_000_000
_MAX_INLINED_BYTES = 2**32
_FREE_NODES, _NODES_PER_BYTE = 25_000, 2
_EDGES_PER_NODE, _BYTES_PER_NODE = 8, 512  # What costs later jobs as much as one more node.
_NO_WORK = PLACEHOLDERS | CONSTANTS | VARIABLES | set(BOUNDARY_OPS)


@collector_paused()
def inline_calls(
    graph: Graph,
    keep: Callable[[Node], bool] = lambda _call: False,
    *,
    within: Iterable[str] = (),
    original: Graph | None = None,
) -> list[Node]:
    """Inline every call in place, also in branches, loop bodies and the functions `within`, and return those calls.

    A call `c` becomes an identity of its results, so `c:0` stays valid, and its body's nodes go under `c/`. They wait
    for what the call waited for, and whatever waited for the call waits for their effects. Functions that fall out of
    use are removed. A call stays if `keep` says so, if it is malformed or recursive, or if its function has an effect
    inside v1 control flow, which no edge could wait for. Raises GraphError, before any change, if the
    result would be far larger than the model is stored, or than the `original` of which it is a working copy.
    """
    library = graph.library
    if not library:
        return []
    used_before = library.used_by(graph)
    sizes = _inlined_sizes(library, used_before)
    inliner = _Inliner(library, sizes.keys(), keep)
    branches = (site.function.name for node in graph for site in call_sites(node) if site.role != "call")
    edges = call_graph(graph).out_edges(used_before, data=True)
    inner = (name for _, name, edge in edges if edge["roles"] != {"call"})
    hosts = dict.fromkeys([*branches, *inner, *within])
    graphs = [graph, *(library[name].body for name in hosts if name in library and not _declares_attrs(library, name))]
    opened = [node for each in graphs for node in each if callee(node) and not keep(node)]
    if opened:
        _require_room(_size_of(opened, sizes), sum(map(len, graphs)), original or graph)
    calls = [call for each in graphs for call in inliner.inline_all(each)]
    drop_functions(graph, used_before)
    return calls


def inline_call(call: Node) -> dict[Node, Node]:
    """Inline one call as `inline_calls` does, but not the calls in its body. Return the clone of each body node.

    TensorFlow has a function's results wait for all its reads. Those edges go, or no cut could free the results from
    what lies before it. Raises GraphError for a call that cannot be inlined.
    """
    if would_guess_ports(call):
        hint = "give the signatures of the custom ops with `register_op`"
        raise GraphError(
            "unknown-op", "this call cannot be opened: its function has an unknown op", call.location, hint
        )
    library = call.graph.library
    clones = _Inliner(library, library, lambda _call: False).inline_one(call)
    if clones is None:
        raise GraphError("bad-call", "this call cannot be opened: it or its function is malformed", call.location)
    _stop_waiting_for_reads(call, set(clones.values()))
    return clones


def _stop_waiting_for_reads(call: Node, body: set[Node]) -> None:
    """A read that an update must wait for is a source of that update, and stays one."""
    graph = call.graph
    ends = {call, *(tensor.node for tensor in call.inputs if tensor.node in body and tensor.node.op == "Identity")}
    last = [node for node in body if node.op == "NoOp" and ends.issuperset(graph.readers(node))]
    routed = descendants(node for node in graph if node.op in V1_CONTROL_FLOW)  # Their edges keep a node in its branch.
    needed = {*routed, *descendants(filter(leads_to_effect, body), body)}
    for node in (call, *last):
        waits = [each for each in node.control_inputs if each not in body or each in needed or each.op == "NoOp"]
        graph.update_node(node, control_inputs=waits)


def would_guess_ports(call: Node) -> bool:
    """Whether inlining would need the port of an unknown op's output, which a function knows only by its name."""
    called, library = callee(call), call.graph.library
    if called is None or called.name not in library or call.graph.function_name is not None:
        return False
    return bool(library[called.name].unresolved)


def _declares_attrs(library: FunctionLibrary, name: str) -> bool:
    return bool(library.definition(name).signature.attr)


class _Size(NamedTuple):
    nodes: int = 0
    edges: int = 0
    text_bytes: int = 0  # Of names and attrs.

    @property
    def as_nodes(self) -> int:
        return self.nodes + self.edges // _EDGES_PER_NODE + self.text_bytes // _BYTES_PER_NODE


def _require_room(added: _Size, present: int, model: Graph) -> None:
    if (total := added.as_nodes + present) <= _FREE_NODES:
        return
    stored = stored_bytes(model, ceil(total / _NODES_PER_BYTE))
    if added.nodes > MAX_INLINED_NODES or added.as_nodes > _MAX_INLINED_BYTES // _BYTES_PER_NODE:
        limit = f"{MAX_INLINED_NODES:,} nodes, or {byte_size(_MAX_INLINED_BYTES)}"
    elif total > (most := _FREE_NODES + _NODES_PER_BYTE * stored):
        limit = f"{most:,} nodes for a model of {byte_size(stored)}, with edges, names and attrs counted too"
    else:
        return
    raise GraphError("too-large", f"with its calls inlined, the graph would be over the limit of {limit}")


def _size_of(nodes: Iterable[Node], sizes: dict[str, _Size]) -> _Size:
    count = edges = text_bytes = 0
    for node in nodes:
        called, signature = callee(node), node.find_signature()
        inner = sizes.get(called.name, _Size()) if called else _Size()
        count += 1 + inner.nodes
        edges += len(node.sources()) + (len(signature.output_dtypes) if signature else 0) + inner.edges
        text_bytes += len(node.name) * (1 + inner.nodes) + attr_bytes(node.attrs) + inner.text_bytes
    return _Size(count, edges, text_bytes)


def _inlined_sizes(library: FunctionLibrary, names: list[str]) -> dict[str, _Size]:
    """Return the size of each function with its calls inlined. One that leads to recursion has none."""
    sizes: dict[str, _Size] = {}
    used = set(names)
    for name in filter(used.__contains__, callees_first(calls_in_role(library.owner, "call"))):
        sizes[name] = _size_of((node for node in library[name].body if node.op not in BOUNDARY_OPS), sizes)
    return sizes


class _Body(NamedTuple):
    """What a call runs. `effects` are the nodes that must run, though no result needs them or not always."""

    function: Function
    nodes: list[Node]
    effects: list[Node]
    unused_arguments: set[Node]
    has_routing: bool

    @classmethod
    def of(cls, function: Function) -> "_Body | None":
        ends = [*function.results, function.effects]
        declared = [node for end in ends for node in end.control_inputs]
        reached = ancestors(ends)
        stateful = [n for n in function.body if n not in reached and n.op not in BOUNDARY_OPS and must_run(n)]
        reached |= ancestors(stateful, done=reached)
        has_routing = any(node.op in V1_CONTROL_FLOW for node in reached)
        is_malformed = any(len(result.inputs) != 1 for result in function.results) or function.body.missing_nodes()
        if is_malformed or (has_routing and stateful):
            return None
        nodes = [node for node in reached if node.op not in BOUNDARY_OPS]
        unused = {argument for argument in function.arguments if argument not in reached}
        return cls(function, nodes, [*declared, *stateful], unused, has_routing)


def _routing(host: Graph) -> tuple[set[Node], set[str]]:
    """Return the nodes that v1 control flow reaches, which alone can be dead or inside a loop, and the frame names."""
    routed = set(descendants(node for node in host if node.op in SWITCHES or node.op in ENTERS))
    return routed, {node.attrs.get("frame_name", "") for node in host if node.op in ENTERS}


class _Inliner:
    def __init__(self, library: FunctionLibrary, inlinable: Iterable[str], keep: Callable[[Node], bool]) -> None:
        self._library = library
        self._inlinable = set(inlinable)
        self._keep = keep
        self._instances: dict[Hashable, Function] = {}
        self._bodies: dict[Function, tuple[int, _Body | None]] = {}

    def inline_all(self, host: Graph) -> list[Node]:
        routed, frames = _routing(host)
        inlined, pending = [], [node for node in host if callee(node)]
        for call in pending:  # It grows while it is read.
            if (body := self._body_for(call)) is not None:
                added = _Expansion(call, body, frames, is_routed=call in routed).apply().values()
                routed.update(added if call in routed or body.has_routing else ())
                pending += [node for node in added if callee(node)]
                inlined.append(call)
        return inlined

    def inline_one(self, call: Node) -> dict[Node, Node] | None:
        routed, frames = _routing(call.graph)
        body = self._body_for(call)
        return body and _Expansion(call, body, frames, is_routed=call in routed).apply()

    def _body_for(self, call: Node) -> _Body | None:
        called, signature = callee(call), call.find_signature()
        if called is None or signature is None or called.name not in self._inlinable or self._keep(call):
            return None
        key = called.name, *NO_ATTRS.updated(called.attrs).encoded()
        if key not in self._instances:
            self._instances[key] = self._library.instance(called)
        function = self._instances[key]
        takes, gives = (tuple(node.attrs["T"] for node in end) for end in (function.arguments, function.results))
        if (takes, gives) != (signature.input_dtypes, signature.output_dtypes) or len(takes) != len(call.inputs):
            return None
        if function not in self._bodies or self._bodies[function][0] != function.body.revision:
            self._bodies[function] = function.body.revision, _Body.of(function)
        return self._bodies[function][1]


class _Expansion:
    """The inlining of one call."""

    def __init__(self, call: Node, body: _Body, frames: set[str], *, is_routed: bool) -> None:
        self._call = call
        self._host = call.graph
        self._body = body
        self._frames = frames
        self._frame_names: dict[str, str] = {}
        self._is_routed = is_routed
        self._names: set[str] = set()

    def apply(self) -> dict[Node, Node]:
        """Return the clone of each node of the body."""
        call, body, arguments = self._call, self._body, self._body.function.arguments
        values = [self._argument_value(argument, value) for argument, value in zip(arguments, call.inputs)]
        gate = self._gate(values)
        tensors = {Output(argument): value for argument, value in zip(arguments, values)}
        controls = {argument: value.node for argument, value in zip(arguments, values)}
        names = {node: self._free_name(node.name) for node in body.nodes}
        clones = clone_nodes(names, self._host, tensors=tensors, controls=controls)
        for original, clone in clones.items():
            self._adapt(original, clone, gate)
        self._host.adopt(clones.values())
        if self._host.function_name is not None:  # A function names an unknown op's outputs, and cannot number them.
            labels = self._host.library[self._host.function_name].unresolved
            for (node, port), name in body.function.unresolved.items():
                labels.update({Output(clones[node], port): name} if node in clones else {})
        returned = [result.inputs[0] for result in body.function.results]
        results = [tensors.get(old) or Output(clones[old.node], old.port) for old in returned]
        effects = [controls.get(node) or clones[node] for node in body.effects]
        # Computing an argument may have effects of its own, even if the body ignores it.
        ignored = [controls[node] for node in arguments if node in body.unused_arguments]
        self._forward(results, [*effects, *gate, *(node for node in ignored if node.op not in _NO_WORK)])
        return clones

    def _free_name(self, inner: str) -> str:
        name = free_name(f"{self._call.name}/{inner}", self._host, self._names)
        self._names.add(name)
        return name

    def _argument_value(self, argument: Node, value: Output) -> Output:
        """Return the tensor that stands for an argument in the inlined body.

        A call reads a ref once, at its start. And a control edge can only wait for a whole node, not one port.
        """
        if not (value.dtype.is_ref or self._is_routed):
            return value
        name, attrs = self._free_name(f"input/{argument.attrs['index']}"), {"T": argument.attrs["T"]}
        return Output(self._host.add_node(name, "Identity", [value], attrs, self._call.control_inputs))

    def _gate(self, values: list[Output]) -> list[Node]:
        """Return the node, if one is needed, that runs exactly when the call would start."""
        waits = [*self._call.control_inputs, *(value.node for value in values if self._is_routed)]
        return [self._host.add_node(self._free_name("start"), "NoOp", control_inputs=waits)] if waits else []

    def _starts_work(self, node: Node) -> bool:
        """Whether a node could run before the gate unless it waits for it. Early constants do no harm."""
        early = BOUNDARY_OPS if self._is_routed else (*BOUNDARY_OPS, "Const")
        return node.op not in early and all(source.op in early for source in node.sources())

    def _adapt(self, original: Node, clone: Node, gate: list[Node]) -> None:
        clone.device = clone.device or self._call.device
        if gate and self._starts_work(original):
            clone.control_inputs += tuple(gate)
        if "_class" in clone.attrs.entries:
            clone.attrs = with_colocation_within(clone.attrs, self._names)
        if clone.op in ENTERS:
            clone.attrs = clone.attrs.updated({"frame_name": self._frame_name(clone.attrs.get("frame_name", ""))})
        resource = resource_of(original)
        if resource is not None and (resource.is_variable or original.attrs.get("use_node_name_sharing")):
            clone.attrs = clone.attrs.updated({"shared_name": resource.name})  # It may have been the node's name.

    def _frame_name(self, inner: str) -> str:
        if inner not in self._frame_names:
            name = free_name(f"{self._call.name}/{inner}", self._frames)
            self._frames.add(name)
            self._frame_names[inner] = name
        return self._frame_names[inner]

    def _forward(self, results: list[Output], waits: list[Node]) -> None:
        call, types = self._call, self._call.signature.output_dtypes
        values = {name: call.attrs.entries[name] for name in ("_output_shapes", "_class") if name in call.attrs}
        op = "NoOp" if not results else "Identity" if len(results) == 1 else "IdentityN"
        attrs = NO_ATTRS.updated({**values, "T": types[0] if op == "Identity" else types} if results else values)
        self._host.update_node(call, op=op, inputs=results, control_inputs=waits, attrs=attrs)
