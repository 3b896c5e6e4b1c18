"""Inference over a whole graph: in order, round loops until nothing changes, and into functions."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.hints import recorded_shapes, refined
from graphtool.inference.transfer import Transfer
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.facts import Fact
from graphtool.ops.traits import MERGES, NEXT_ITERATIONS
from graphtool.system.collector import collector_paused
from graphtool.system.progress import tracked

UNKNOWN = Fact()

# Past these, calls give unknown shapes. A small file can ask for endless or exponentially many instantiations.
_MAX_CALL_DEPTH = 32
_MAX_VISITS_PER_FUNCTION = 200
_WORK_OF_REVISITS, _WORK_PER_FIRST_VISIT = 200_000, 20


class Inference:
    """The facts of a graph's tensors, worked out on demand. It stays valid while nodes are only added.

    With `precise=False` it sees what TensorFlow's import sees: it follows plain calls, but neither looks into branches
    nor solves loops. Only those faults are grounds for refusing a graph. `given` says what readers see in place of
    certain tensors, and `use_hints=False` ignores `_output_shapes`.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        precise: bool = True,
        use_hints: bool = True,
        given: Mapping[Output, Fact] = {},
        transfer: Transfer | None = None,
        rules: type[Transfer] = Transfer,
    ) -> None:
        self.graph = graph
        self.faults: dict[Node, Diagnostic] = {}
        self._precise = precise
        self._given = given
        self._facts: dict[Node, Sequence[Fact]] = {}
        if transfer is None:
            bodies = _Bodies(graph, precise=precise, use_hints=use_hints and precise, rules=rules)
            transfer = bodies.transfer
            if not precise:  # TensorFlow reads recorded shapes only outside functions.
                transfer = Transfer(graph.versions.producer, bodies.results, precise=False, use_hints=use_hints)
        self.transfer = transfer

    @staticmethod
    def shared(graph: Graph) -> Inference:
        """Return the graph's own inference with `precise=False`. It keeps its facts while nodes are only added."""
        return graph.attachment(_Shared).current()

    def of_body(self, body: Graph, given: Mapping[Output, Fact]) -> Inference:
        """Return the inference of a function's body for these arguments, which shares this one's work."""
        return Inference(body, precise=self._precise, given=given, transfer=self.transfer)

    def fact(self, output: Output) -> Fact:
        if output.node not in self._facts and not output.node.is_missing:
            self.cover([output.node])
        return self._seen(output)

    def facts(self, node: Node) -> Sequence[Fact]:
        """Return one fact per output; for an unknown op, one per recorded shape."""
        if node not in self._facts:
            self.cover([node])
        return self._facts[node]

    def cover(self, nodes: Iterable[Node]) -> Self:
        """Infer these nodes and all that they need."""
        return self.cover_ordered(ancestors(nodes, done=self._facts))

    @collector_paused()
    def cover_ordered(self, order: Collection[Node]) -> Self:
        """As `cover`, for a caller that has the result of `ancestors` at hand."""
        with np.errstate(all="ignore"):
            for node in tracked(order, "inferring shapes") if len(order) > 1000 else order:
                self._visit(node)
            if self._precise and (merges := [node for node in order if _closes_loop(node)]):
                self._settle(merges, list(order))
        return self

    def _seen(self, output: Output) -> Fact:
        if self._given and output in self._given:
            return self._given[output]
        try:
            return self._facts[output.node][output.port]
        except LookupError:
            return UNKNOWN

    def _visit(self, node: Node) -> None:
        if node.op in MERGES and _closes_loop(node):
            inputs = self._loop_inputs(node)
        else:
            inputs = []
            for output in node.inputs:  # Python calls a method sooner from a loop than through `map`.
                inputs.append(self._seen(output))
        self._facts[node], fault = self.transfer.outcome(node, inputs)
        if fault is not None:
            self.faults[node] = fault.at(node.location)
        elif self.faults:
            self.faults.pop(node, None)

    def _loop_inputs(self, merge: Node) -> list[Fact]:
        """Assume at first that the loop keeps its entry's shape, and from then on only ever give up knowledge."""
        known = [self._seen(output) for output in merge.inputs if output.node in self._facts or output in self._given]
        if not self._precise or not known:
            return [UNKNOWN] * len(merge.inputs)
        state = self._facts[merge][0] if self._facts.get(merge) else known[0]
        for fact in known:
            state = state.either(fact)
        return [self.transfer.interned(state)] * len(merge.inputs)

    def _settle(self, merges: list[Node], order: list[Node]) -> None:
        """Revisit the loops' Merges, and whatever reads something that changed, earliest first."""
        position = {node: index for index, node in enumerate(order)}
        queue = [position[merge] for merge in merges]
        queued = set(queue)
        while queue:
            index = heapq.heappop(queue)
            queued.remove(index)
            node = order[index]
            before = self._facts[node]
            self._visit(node)
            if self._facts[node] != before:
                for reader in self.graph.readers(node):
                    if reader in position and position[reader] not in queued:
                        queued.add(position[reader])
                        heapq.heappush(queue, position[reader])


class _Shared:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._basis: Hashable = None
        self._inference = Inference(graph, precise=False)

    def current(self) -> Inference:
        graph = self._graph
        if (basis := (graph.edit_revision, graph.library.edit_revision, graph.versions.producer)) != self._basis:
            self._basis, self._inference = basis, Inference(graph, precise=False)
        return self._inference


def _closes_loop(node: Node) -> bool:
    return node.op in MERGES and any(output.node.op in NEXT_ITERATIONS for output in node.inputs)


class _Bodies:
    """Infers function bodies for the arguments of each call. A fault in one is raised, unless `precise`."""

    def __init__(self, graph: Graph, *, precise: bool, use_hints: bool, rules: type[Transfer]) -> None:
        self.transfer = rules(graph.versions.producer, self.results, precise=precise, use_hints=use_hints)
        self._precise = precise
        self._library = graph.library
        self._use_hints = use_hints
        self._results: dict[Hashable, Sequence[Fact] | None] = {}
        self._visits: dict[str, int] = {}
        self._running: list[str] = []
        self._allowance = _WORK_OF_REVISITS + _WORK_PER_FIRST_VISIT * len(graph)

    def results(self, reference: FunctionRef, arguments: Sequence[Fact]) -> Sequence[Fact] | None:
        name = reference.name
        if name not in self._library or name in self._running or len(self._running) >= _MAX_CALL_DEPTH:
            return None
        arguments = [*map(self.transfer.interned, arguments)]
        key = (name, *NO_ATTRS.updated(reference.attrs).encoded(), *arguments)
        visits, may_revisit = self._visits.get(name, 0), self.transfer.work < self._allowance
        if key not in self._results and visits < _MAX_VISITS_PER_FUNCTION and (not visits or may_revisit):
            self._visits[name] = visits + 1
            self._running.append(name)
            try:
                function = self._library.instance(reference)
                self._allowance += 0 if visits else _WORK_PER_FIRST_VISIT * len(function.body)
                self._results[key] = self._infer(function, arguments)
            finally:
                self._running.pop()
        return self._results.get(key)

    def _infer(self, function: Function, arguments: Sequence[Fact]) -> Sequence[Fact] | None:
        if len(arguments) != len(function.arguments) or not all(result.inputs for result in function.results):
            return None
        given = {Output(node): fact for node, fact in zip(function.arguments, arguments)}
        for index, extra in function.header.arg_attr.items() if self._use_hints else ():
            if index < len(arguments) and (shapes := recorded_shapes(NO_ATTRS.updated(extra.attr))):
                given[Output(function.arguments[index])] = self.transfer.interned(refined(arguments[index], shapes[0]))
        inference = Inference(function.body, precise=self._precise, given=given, transfer=self.transfer)
        if inference.cover(function.results if self._precise else function.body).faults and not self._precise:
            raise GraphError.of(inference.faults.values())
        return [inference.fact(result.inputs[0]) for result in function.results]
