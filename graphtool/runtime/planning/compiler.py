"""Compiling requests and functions, each once."""

from collections.abc import Hashable, Sequence
from functools import cached_property

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import functions_under
from graphtool.graph.effects import writes_state
from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.size import stored_bytes
from graphtool.opdefs.values import FunctionRef
from graphtool.runtime.context import Callee, Environment, NodeContext
from graphtool.runtime.kernels import Kernels, is_built_in
from graphtool.runtime.planning import preflight
from graphtool.runtime.planning.lowering import lower
from graphtool.runtime.planning.program import Program
from graphtool.runtime.planning.pruning import Pruned
from graphtool.runtime.planning.steps import Step, Value
from graphtool.runtime.warming import MAX_STEPS, Blocks, WarmingProgram
from graphtool.system.collector import collector_paused

Request = tuple[tuple[Output, ...], tuple[Output, ...], tuple[Node, ...]]  # Feeds, fetches and targets.
_KEPT_PLANS = 256
_INSTANCE_BYTES, _INSTANCE_BYTES_PER_BYTE = 2**20, 64


class Compiler:
    """Holds the plans of one state of a graph."""

    def __init__(self, graph: Graph, environment: Environment, *, fast_paths: bool) -> None:
        self.kernels = Kernels(lambda node: NodeContext(node, environment, self._callee))
        self.wrap_kernel = environment.wrap_kernel
        self._graph = graph
        self._fast_paths = fast_paths
        self._blocks = Blocks()
        self._writing: dict[Request, bool] = {}
        self._plans: dict[Request, Program] = {}
        self._instances: dict[Hashable, tuple[Function, Pruned]] = {}
        self._instance_bytes = 0
        self._callees: dict[Function, Callee] = {}
        self._revisions = {graph: graph.edit_revision}

    @property
    def is_current(self) -> bool:
        return all(graph.edit_revision == revision for graph, revision in self._revisions.items())

    def plan(self, request: Request) -> Program:
        """Return the program for a request. Raises GraphError with all that keeps it from running."""
        if request not in self._plans:
            with collector_paused():
                pruned = Pruned(self._graph, *request)
                if obstacles := preflight.obstacles(pruned, self._instance):
                    raise GraphError.of(obstacles)
                if len(self._plans) == _KEPT_PLANS:
                    del self._plans[next(iter(self._plans))]
                    self._writing.clear()
                self._plans[request] = lower(self, pruned, "Running")
        return self._plans[request]

    def writes_state(self, request: Request) -> bool:
        """Whether a step must run alone. So must one with a user's kernel, which need not be safe for threads."""
        if request not in self._writing:
            nodes = Pruned(self._graph, *request).nodes
            nodes += (node for name in functions_under(nodes, self._graph) for node in self._graph.library[name].body)
            kinds = {(node.op, node.attrs): node for node in nodes}.values()
            self._writing[request] = any(writes_state(node) or not is_built_in(node) for node in kinds)
        return self._writing[request]

    def program(
        self, arguments: Sequence[Value], steps: Sequence[Step], results: Sequence[Value], activity: str = ""
    ) -> Program:
        if self._fast_paths and len(steps) <= MAX_STEPS:
            return WarmingProgram(arguments, steps, results, activity, self._blocks)
        return Program(arguments, steps, results, activity)

    @cached_property
    def _instance_allowance(self) -> int:
        return _INSTANCE_BYTES_PER_BYTE * stored_bytes(self._graph, 2**24)

    def _instance(self, reference: FunctionRef) -> tuple[Function, Pruned]:
        declared = self._graph.library.definition(reference.name).signature.attr
        given = (reference.attrs.get(attr.name) for attr in declared)
        key = reference.name, *(value and value.SerializeToString(deterministic=True) for value in given)
        if key not in self._instances:
            self._instance_bytes += self._graph.library.definition(reference.name).ByteSize() if declared else 0
            if self._instance_bytes > _INSTANCE_BYTES and self._instance_bytes > self._instance_allowance:
                message = "functions that declare attrs are called in too many ways, each of which needs its own body"
                raise GraphError("too-large", message, hint="look for a recursion that changes its attrs")
            function = self._graph.library.instance(reference)
            self._instances[key] = function, Pruned.of_function(function)
            self._revisions[function.body] = function.body.edit_revision
        return self._instances[key]

    def _callee(self, reference: FunctionRef) -> Callee:
        function, pruned = self._instance(reference)
        if function not in self._callees:
            takes, gives = (tuple(node.attrs["T"] for node in end) for end in (function.arguments, function.results))
            with collector_paused():
                self._callees[function] = Callee(function.name, lower(self, pruned), takes, gives)
        return self._callees[function]
