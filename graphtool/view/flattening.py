"""A copy of some top-level nodes for drawing, with the bodies of functions in place of their calls.

Unlike inlining, it is never run. So it adds nothing to keep effects in order, names a node by its layer rather than by
the calls that lead to it, and remembers where each node is stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import callee
from graphtool.graph.function import BOUNDARY_OPS, Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import NewNode, Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.names import Place

# Past these, calls stay closed. A few functions that each call the next twice stand for any number of nodes.
MOST_OPENED_NODES = 100_000
_FREE_NODES = 4000
_EDGES_PER_NODE = 4
_DEEPEST = 32


def room_for_calls(graph: Graph) -> int:
    """Return how many nodes the opened calls may have. It grows with what the file really holds."""
    stored = len(graph) + sum(len(graph.library.definition(name).node_def) for name in graph.library)
    return min(_FREE_NODES + 4 * stored, MOST_OPENED_NODES)


@dataclass(eq=False)
class _Execution:
    """The top level, or one opened call's body. `scope` is what the names of its nodes get in front."""

    scope: str = ""
    calls: tuple[Node, ...] = ()
    outer: _Execution | None = None
    results: list[Node] = field(default_factory=list)
    passed: dict[Node, Output] = field(default_factory=dict)  # By argument.
    opened: dict[Node, _Execution] = field(default_factory=dict)  # By call.
    copies: dict[Node, Node] = field(default_factory=dict)
    skipped: set[Node] = field(default_factory=set)  # They only hand on a result, or order effects.


class Flattening:
    """`graph` is the copy, and `places` tells where each of its nodes is executed in the original.

    A call stays closed if `must_show` says so, or if it is malformed or recursive.
    """

    def __init__(self, original: Graph, nodes: Iterable[Node], must_show: Callable[[Node], bool]) -> None:
        self.graph = Graph()
        self.graph.header.CopyFrom(original.header)
        self.graph.library.share(original.library)
        self.places: dict[Node, Place] = {}
        self._original = original
        self._must_show = must_show
        self.opened_size = 0  # In nodes, as `room_for_calls` counts them.
        self._room = room_for_calls(original)
        self._suffixes = dict.fromkeys(original.names, 0)  # The names that are taken, each with its last suffix.
        self._executions = [_Execution()]
        self._copy(self._executions[0], nodes)
        for execution in self._executions:
            for node, copy in execution.copies.items():
                copy.inputs = tuple(self._source(execution, tensor) for tensor in node.inputs)
                waits = (self._awaited(execution, source) for source in node.control_inputs)
                copy.control_inputs = tuple(filter(None, waits))
        self.graph.adopt(self.places)

    def copy_of(self, tensor: Output) -> Output:
        """Return what stands for a top-level tensor. For a call's result, that is the node that computes it."""
        return self._source(self._executions[0], tensor)

    def _copy(self, execution: _Execution, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if function := self._function_to_open(execution, node):
                self._open(execution, node, function)
            else:
                name = self._free_name(execution.scope + node.name) if execution.calls else node.name
                execution.copies[node] = copy = NewNode(self.graph, name, node.op, node.attrs, node.device)
                self.places[copy] = Place(node, calls=execution.calls)

    def _function_to_open(self, execution: _Execution, call: Node) -> Function | None:
        called, library = callee(call), self._original.library
        if called is None or called.name not in library or len(execution.calls) >= _DEEPEST or self._must_show(call):
            return None
        is_recursive = any(each.graph.function_name == called.name for each in (*execution.calls, call))
        if is_recursive or len(library.definition(called.name).node_def) >= self._room - self.opened_size:
            return None
        try:
            function = library.instance(called)
        except GraphError:
            return None
        fits = len(function.arguments) == len(call.inputs) and all(result.inputs for result in function.results)
        return function if fits else None

    def _open(self, outer: _Execution, call: Node, function: Function) -> None:
        self.opened_size += sum(1 + len(node.inputs) // _EDGES_PER_NODE for node in function.body)
        scope = outer.scope + call.name[: call.name.rfind("/") + 1]
        passed = dict(zip(function.arguments, call.inputs))
        inner = outer.opened[call] = _Execution(scope, (*outer.calls, call), outer, function.results, passed)
        self._executions.append(inner)
        faulty = filter(self._must_show, function.body)
        nodes = [n for n in ancestors([*function.results, function.effects, *faulty]) if n.op not in BOUNDARY_OPS]
        returned = (result.inputs[0].node for result in function.results)
        idle = [*(n for n in returned if n.op == "Identity" and n.inputs), *(n for n in nodes if n.op == "NoOp")]
        inner.skipped = {node for node in idle if not self._must_show(node)}
        self._copy(inner, (node for node in nodes if node not in inner.skipped))

    def _free_name(self, wanted: str) -> str:
        name = wanted
        while name in self._suffixes:
            self._suffixes[wanted] += 1
            name = f"{wanted}_{self._suffixes[wanted]}"
        self._suffixes[name] = 0
        return name

    def _source(self, execution: _Execution, tensor: Output) -> Output:
        """Follow a tensor out of arguments and into results. One that no node computes gets a stand-in."""
        seen = set()
        while (node := tensor.node) not in execution.copies and (execution, tensor) not in seen:
            seen.add((execution, tensor))
            if node in execution.passed and execution.outer is not None:
                execution, tensor = execution.outer, execution.passed[node]
            elif node in execution.opened and tensor.port < len(execution.opened[node].results):
                execution = execution.opened[node]
                tensor = execution.results[tensor.port].inputs[0]
            elif node in execution.skipped and node.inputs:
                tensor = node.inputs[0]
        return Output(execution.copies.get(node) or self.graph.stand_in(execution.scope + node.name), tensor.port)

    def _awaited(self, execution: _Execution, source: Node) -> Node | None:
        return self.graph.stand_in(execution.scope + source.name) if source.is_missing else execution.copies.get(source)
