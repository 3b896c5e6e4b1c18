"""Translating the nodes of a frozen graph, and of the functions that they call."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import onnx_ir as ir

from graphtool.diagnostics import GraphError, OpError
from graphtool.export.building.builder import Builder
from graphtool.export.building.tensors import Refusal, Source, Tensor
from graphtool.export.fusions import fusions_by_op
from graphtool.export.hoisting import cannot_fail
from graphtool.graph.calls import call_sites, callee
from graphtool.graph.effects import has_effect, leads_to_effect
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.matching.matcher import Matcher
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.binding import flattened, grouped, with_keywords
from graphtool.ops.facts import Fact
from graphtool.ops.families.basic.sources import MAX_KNOWN_ELEMENTS
from graphtool.ops.registry import find_onnx_rule
from graphtool.runtime.planning.pruning import Pruned
from graphtool.system.progress import tracked
from graphtool.tensors.shapes import compatible, merge

MARKER_DOMAIN = "graphtool"
_MAX_DEPTH = 40
_FREE_NODES, _NODES_PER_NODE = 25_000, 20  # Branches that each call the next twice stand for any number of nodes.
_FREE_OUTPUTS, _NODES_PER_OUTPUT = 8, 4  # One attr can give a node any number of outputs.


class Refused(NamedTuple):
    """A node that cannot be exported, and the top-level node that it is or lies under."""

    node: Node
    reason: str
    outermost: Node


@dataclass
class _Body:
    """One translation of the top-level graph or of a function."""

    matcher: Matcher
    scope_name: str
    tensors: dict[Output, Tensor] = field(default_factory=dict)


class Translator(Builder):
    """What a rule is given.

    `resources` gives the tables of a session in which the model has been set up.
    """

    node: Node  # The one that is being translated.

    def __init__(
        self,
        graph: Graph,
        opset: int,
        *,
        resources: Callable[[], Mapping[Hashable, Any]] = dict,
    ) -> None:
        super().__init__(opset)
        self.model = graph
        self.transfer = Inference(graph, use_hints=False).transfer  # Recorded shapes may be stale.
        self.refused: dict[ir.Node, Refused] = {}  # By the marker that stands for the node's results.
        self.effects: list[Refused] = []  # Refused even if nothing reads them.
        self.unchecked: list[Refused] = []  # They let one of TensorFlow's errors pass.
        self.precise: set[Node] = set()  # What reads these is unknown, so their smallest values may count.
        self._resources = resources
        self._bodies: list[_Body] = []
        self._callers: list[Node] = []
        self._visited: set[Graph] = set()
        self._around: dict[ir.Graph, ir.Graph] = {}  # The scope around each loop's body.
        self._allowance = _FREE_NODES

    @cached_property
    def resources(self) -> Mapping[Hashable, Any]:
        return self._resources()

    def tensor(self, output: Output) -> Tensor:
        """Return the translation of an earlier tensor of the body at hand."""
        return self._bodies[-1].tensors[output]

    def handle(self, content: Any) -> Tensor:
        """Return a resource or variant for a rule to give. The op's signature supplies its dtype."""
        return Tensor(self, Fact(), Source(self.scope), content=content)

    def skips_check(self) -> None:
        """Note that the model will give some result where TensorFlow fails."""
        self.unchecked.append(self._refusal("the model would not fail where it does"))

    def refused_input(self, node: Node, reason: str, fact: Fact) -> Tensor:
        """Return a stand-in for an input, so that the nodes after it are still tried."""
        self.node = node
        self.effects.append(self._refusal(reason))
        return self._marked(reason, [], [fact])[0]

    @contextmanager
    def within_loop(self) -> Iterator[ir.Graph]:
        """As `within`, for a loop's body. What is the same in each iteration and cannot fail goes before the loop."""
        outer = self.scope
        with self.within() as body:
            self._around[body] = outer
            yield body

    def call(self, reference: FunctionRef, arguments: Sequence[Tensor], inner: Sequence[Output] = ()) -> list[Tensor]:
        """Translate a function's body into the current scope. Return its results, and then these tensors of it."""
        if reference.name not in self.model.library or len(self._callers) > _MAX_DEPTH:
            raise Refusal(f"the function {reference.name!r} is missing, recursive or nested too deeply")
        function, caller, prefix = self.model.library.instance(reference), self.node, self.prefix
        pruned = Pruned.of_function(function)
        if len(arguments) != len(function.arguments):
            raise Refusal(f"the function {reference.name!r} takes other arguments")
        self._callers.append(caller)
        try:
            given = dict(zip(map(Output, function.arguments), arguments))
            tensors = self.translate(function.body, given, pruned.fetches, pruned.nodes, f"{prefix}/")
        finally:
            self.node, self.prefix = self._callers.pop(), prefix
        return [tensors[result] for result in (*pruned.fetches, *inner)]

    def translate(
        self,
        graph: Graph,
        given: Mapping[Output, Tensor],
        results: Iterable[Output],
        targets: Iterable[Node] = (),
        scope_name: str = "",
    ) -> dict[Output, Tensor]:
        """Translate what the results and targets need, and return all the tensors."""
        fed = {tensor.node for tensor in given}

        def sources(node: Node) -> list[Node]:
            waits = (source for source in node.control_inputs if source not in fed)
            return [*(tensor.node for tensor in node.inputs if tensor not in given), *waits]

        order = ancestors([*targets, *(tensor.node for tensor in results if tensor not in given)], sources)
        if graph not in self._visited:
            self._visited.add(graph)
            self._allowance += _NODES_PER_NODE * len(order)
        self._spend(len(order), "its functions are called in so many ways")
        body = _Body(Matcher(graph, fed=fed, read_only=True), scope_name, dict(given))
        self._bodies.append(body)
        try:
            for node in tracked(order, "Exporting") if len(order) > 1000 else order:
                for port, tensor in enumerate(self._translate_node(node, body)):
                    body.tensors.setdefault(Output(node, port), tensor)
        finally:
            self._bodies.pop()
        return body.tensors

    def _spend(self, nodes: int, cause: str) -> None:
        self._allowance -= nodes
        if self._allowance < 0:
            raise _TooLarge("too-large", f"{cause} that the ONNX model would be huge")

    def _translate_node(self, node: Node, body: _Body) -> list[Tensor]:
        self.node, self.prefix = node, body.scope_name + node.name
        signature = node.find_signature()
        if signature is not None and len(signature.output_dtypes) > _FREE_OUTPUTS:
            self._spend(_NODES_PER_OUTPUT * len(signature.output_dtypes), f"{node.name!r} has so many outputs")
        inputs = [body.tensors[tensor] for tensor in node.inputs if tensor in body.tensors]
        facts, fault = self.transfer.outcome(node, [each.fact for each in inputs])
        try:
            if signature is None:
                raise Refusal("its op is unknown" if node.spec is None else "its attrs do not fit its op")
            if len(inputs) != len(signature.input_dtypes):
                raise Refusal("its inputs are missing, or come round a loop that cannot be raised to a While")
            if fault is not None:
                raise Refusal(fault.message)
            if facts and all(fact.value is not None for fact in facts) and not leads_to_effect(node):
                return [replace(self.constant(fact.value, fact.dtype), fact=fact) for fact in facts]
            results = self._fused(node, body)
            if results is None:
                with self.within(self._scope_for(node, inputs)):
                    results = self._ruled(node, inputs)
            results = flattened(results, signature.output_lengths)
            self._name_after(node, results[0] if results else None)
            return [self._conformed(*each, inputs) for each in zip(results, facts, strict=True)]
        except _TooLarge:
            raise
        except (Refusal, GraphError) as error:
            self.node, self.prefix = node, body.scope_name + node.name
            reason = error.diagnostics[0].message if isinstance(error, GraphError) else str(error)
            if signature is not None and has_effect(node) and not call_sites(node):
                self.effects.append(self._refusal(reason))
            ports = max((edge.port + 1 for edge in node.graph.out_edges(node)), default=1)
            return self._marked(reason, inputs, [*facts, *[Fact()] * (ports - len(facts))])

    def _scope_for(self, node: Node, inputs: list[Tensor]) -> ir.Graph:
        scope = self.scope
        while (
            scope in self._around and all(x.source.scope is not scope for x in inputs) and cannot_fail(node.op, inputs)
        ):
            scope = self._around[scope]
        return scope

    def _fused(self, node: Node, body: _Body) -> Any:
        for pattern, translate in fusions_by_op().get(node.op, ()):
            for match in body.matcher.matches(pattern, node):
                try:
                    if (results := translate(self, match)) is not None:
                        return results
                except Refusal:
                    pass
        return None

    def _ruled(self, node: Node, inputs: list[Tensor]) -> Any:
        if (function := callee(node)) is not None:
            groups = grouped(self.call(function, inputs), node.signature.output_lengths)
            return groups[0] if len(groups) == 1 else groups
        if (rule := find_onnx_rule(node.op)) is None:
            raise Refusal("ONNX has nothing for this op")
        return with_keywords(rule, node.signature)(self, *grouped(inputs, node.signature.input_lengths))

    def _conformed(self, result: Tensor | None, fact: Fact, inputs: list[Tensor]) -> Tensor:
        """Return a rule's result in the declared dtype, with all that the rule and inference know of it."""
        if result is None:
            return self._marked("ONNX lacks one of its outputs that the model reads", inputs, [fact])[0]
        if fact.value is not None:
            return replace(self.constant(fact.value, fact.dtype), fact=fact)
        if fact.dtype.kind in ("resource", "variant") or result.content is not None:
            return replace(result, fact=fact)
        result = result.cast(fact.dtype)
        if not compatible(result.dims, fact.dims):
            raise OpError("its translation would have another shape")
        dims, value = merge(result.dims, fact.dims), result.value
        if value is not None and value.size <= MAX_KNOWN_ELEMENTS:
            fact = Fact(dims, dtype=fact.dtype, value=value)
        elif dims != fact.dims:
            fact = Fact(dims, dtype=fact.dtype, partial=fact.partial)
        return replace(result, fact=self.transfer.interned(fact))

    def _name_after(self, node: Node, result: Tensor | None) -> None:
        """The ONNX node that gives a rule's first result takes the name of TensorFlow's, if the rule made it."""
        made = None if result is None or result.source.value is None else result.source.value.producer()
        if made is not None and (made.name or "").startswith(f"{self.prefix}/{made.op_type}"):
            made.name = self.unique_name(self.prefix)
            for port, value in enumerate(made.outputs):
                value.name = self.unique_name(f"{made.name}:{port}")

    def _refusal(self, reason: str) -> Refused:
        return Refused(self.node, reason, self._callers[0] if self._callers else self.node)

    def _marked(self, reason: str, inputs: list[Tensor], facts: Sequence[Fact]) -> list[Tensor]:
        """Return stand-ins for a refused node's results. They read its inputs, so that earlier refusals count too."""
        marker = ir.Node(MARKER_DOMAIN, "Refused", [x.source.value for x in inputs], num_outputs=len(facts) or 1)
        self.refused[marker] = self._refusal(reason)
        return [self.wrapped(value, fact) for value, fact in zip(self.append(marker), facts)]


class _TooLarge(GraphError):
    """It ends the whole translation, where other errors only refuse a node."""
