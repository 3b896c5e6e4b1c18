"""What one step executes, node by node through its calls, branches and loops, with the facts at each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.graph.branches import predicate_of
from graphtool.graph.calls import CallSite, call_sites, callers_in
from graphtool.graph.frames import Frame, Frames
from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, forward_sources
from graphtool.inference.engine import Inference
from graphtool.inference.trips import for_trips, v1_trips, while_trips
from graphtool.inference.uniform_lists import UniformLists
from graphtool.ops.facts import Fact
from graphtool.ops.traits import CASES, IFS, MERGES, NEXT_ITERATIONS, WHILES
from graphtool.tensors import dtypes

_MAX_DEPTH = 32
# In nodes and edges. Calls that branch at every level let a small file execute any number of them.
_MOST_REPEATS, _REPEATS_PER_NODE = 100_000, 40
_COST_OF_ENTRY = 10
_MOST_TIMES = 2**63


@dataclass(frozen=True, eq=False)
class Visit:
    """One entry into a function, or the top level. `times` is how often it happens in the step."""

    site: CallSite | None = None
    function: Function | None = None
    outer: Visit | None = None
    times: int = 1
    is_counted: bool = True  # False in a loop whose number of iterations is unknown, which counts as one.

    @property
    def calls(self) -> list[Node]:
        """The nodes that lead here from the top level."""
        return [] if self.outer is None or self.site is None else [*self.outer.calls, self.site.node]


class Execution(NamedTuple):
    """A node as one visit executes it. `inner` are the visits that it makes, whose nodes have come before it."""

    node: Node
    visit: Visit
    inputs: Sequence[Fact]
    outputs: Sequence[Fact]
    times: int
    is_counted: bool
    fault: Diagnostic | None
    inner: Sequence[Visit]


def executions(
    graph: Graph, order: Collection[Node], given: Mapping[Output, Fact], *, use_hints: bool = True
) -> Iterator[Execution]:
    """Yield these top-level nodes, which are in the order of `ancestors`, and those of the functions that they run.

    `given` are the facts of the fed tensors. A placeholder with a default that is not among them has that value. A
    branch that is known not to be taken is left out. Raises GraphError if the calls multiply past all reason.
    """
    defaults = Inference(graph)
    unfed = (node for node in order if node.op == "PlaceholderWithDefault" and node.inputs)
    given = {**{Output(node): defaults.fact(node.inputs[0]) for node in unfed}, **given}
    inference = Inference(graph, given=given, use_hints=use_hints, rules=UniformLists).cover_ordered(order)
    return _Walk(given, len(order)).body(inference, order, Visit())


class _Walk:
    def __init__(self, given: Mapping[Output, Fact], size: int) -> None:
        self._given = given
        self._allowance = _MOST_REPEATS + _REPEATS_PER_NODE * size
        self._entered: set[str] = set()

    def body(self, inference: Inference, order: Collection[Node], visit: Visit) -> Iterator[Execution]:
        callers = set(callers_in(inference.graph)) if inference.graph.library else set()
        loops, dead = _v1_loops(order, inference), _dead_nodes(order, inference)
        for node in order:
            if node in dead:
                continue
            here = visit if node not in loops else _repeated(visit, *loops[node])
            inputs, outputs = [*map(inference.fact, node.inputs)], inference.facts(node)
            inner = []
            for entry, facts in self._entries(node, inference, visit, here) if node in callers else ():
                assert entry.function is not None
                yield from self.body(facts, _executed(entry.function), entry)
                inner.append(entry)
            yield Execution(
                node, visit, inputs, outputs, here.times, here.is_counted, inference.faults.get(node), inner
            )

    def _entries(self, node: Node, inference: Inference, visit: Visit, here: Visit) -> list[tuple[Visit, Inference]]:
        library, inputs = node.graph.library, [*map(inference.fact, node.inputs)]
        running = {call.graph.function_name for call in (*visit.calls, node)}
        sites = _taken([site for site in call_sites(node) if site.role != "opaque"], node, inputs)
        if len(running) > _MAX_DEPTH or any(
            s.function.name in running or s.function.name not in library for s in sites
        ):
            return []
        entries = []
        for site in sites:
            arguments = inference.facts(node) if node.op in WHILES else [inputs[slot] for slot in site.slots]
            function = library.instance(site.function)
            facts = self._inferred(
                function, [*[Fact((), dtype=dtypes.int32)] * site.first_argument, *arguments], inference
            )
            entries.append((replace(here, site=site, function=function, outer=visit), facts))
        if not any(site.role == "body" for site in sites):
            return entries
        trips = _trips(node, entries, inputs)
        return [(_repeated(entry, trips or int(trips is None), trips is not None), facts) for entry, facts in entries]

    def _inferred(self, function: Function, arguments: Sequence[Fact], outer: Inference) -> Inference:
        size = sum(1 + len(node.inputs) for node in function.body)
        self._allowance += -size - _COST_OF_ENTRY if function.name in self._entered else size * _REPEATS_PER_NODE
        self._entered.add(function.name)
        if self._allowance < 0:
            message = "its functions call one another too often for each call to be looked at"
            raise GraphError("too-large", message, hint="look for calls that branch at every level")
        given = {**self._given, **dict(zip(map(Output, function.arguments), arguments))}
        return outer.of_body(function.body, given).cover_ordered(_executed(function))


def _executed(function: Function) -> dict[Node, None]:
    return ancestors([*function.results, function.effects])


def _repeated(visit: Visit, times: int, is_counted: bool) -> Visit:
    return replace(visit, times=min(visit.times * times, _MOST_TIMES), is_counted=visit.is_counted and is_counted)


def _taken(sites: list[CallSite], node: Node, inputs: Sequence[Fact]) -> list[CallSite]:
    value = inputs[0].value if inputs else None
    if value is None or value.ndim or not sites:
        return sites
    if node.op in IFS:
        return [sites[0 if value else -1]]
    if node.op in CASES and value.dtype.kind == "i":
        return [sites[int(value) if 0 <= value < len(sites) else -1]]
    return sites


def _trips(node: Node, entries: list[tuple[Visit, Inference]], inputs: Sequence[Fact]) -> int | None:
    if node.op not in WHILES:
        return for_trips(*inputs[:3]) if len(inputs) >= 3 else None
    (condition, tested), (body, advanced) = entries[0], entries[-1]
    assert condition.function is not None and body.function is not None
    return while_trips(condition.function, tested.fact, body.function, advanced.fact, inputs)


def _v1_loops(order: Collection[Node], inference: Inference) -> dict[Node, tuple[int, bool]]:
    """Return how often each node in a loop runs, and whether that is known."""
    if not (conditions := [node for node in order if node.op == "LoopCond"]):
        return {}
    frames = Frames(order, forward_sources)
    trips = {frames.of.get(node): v1_trips(node, inference.fact) for node in conditions}
    totals: dict[Frame | None, tuple[int, bool]] = {frames.root: (1, True)}
    for frame in frames.of.values():  # A loop's Enter comes after some node of the frame around it.
        if frame not in totals:
            (times, is_counted), own = totals.get(frame.parent, (1, True)), trips.get(frame)
            totals[frame] = min(times * (1 if own is None else own), _MOST_TIMES), is_counted and own is not None
    return {node: totals[frame] for node, frame in frames.of.items() if frame is not frames.root}


def _dead_nodes(order: Collection[Node], inference: Inference) -> set[Node]:
    """Return the nodes in v1 branches that are known not to be taken."""
    closed: set[Output] = set()
    for node in order:
        if predicate := predicate_of(node):
            value = inference.fact(predicate).value
            if value is not None and value.dtype == bool and not value.ndim:
                closed.add(Output(node, int(not value)))
    dead: set[Node] = set()
    for node in order if closed else ():
        ends = [x in closed or x.node in dead for x in node.inputs if x.node.op not in NEXT_ITERATIONS]
        if all(ends) if node.op in MERGES else any(ends) or not dead.isdisjoint(node.control_inputs):
            dead.add(node)
    return dead
