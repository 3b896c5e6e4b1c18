"""Raising a whole graph, from the innermost constructs outwards."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import call_graph
from graphtool.graph.effects import has_effect
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import tensor_names
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.names import label
from graphtool.model.signatures import callable_signatures
from graphtool.ops.traits import ENTERS, MERGES, V1_CONTROL_FLOW
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.raising import conds
from graphtool.rewrite.raising.arrays import CREATORS, raise_arrays
from graphtool.rewrite.raising.bodies import NESTED, Unraisable, is_stateful
from graphtool.rewrite.raising.conds import CondPlan
from graphtool.rewrite.raising.lists import READS
from graphtool.rewrite.raising.loops import LoopPlan
from graphtool.rewrite.raising.passed_arrays import raise_passed_array
from graphtool.rewrite.raising.regions import Choice, variable_ends
from graphtool.rewrite.raising.uses import Analysis, Uses

_UNSTRUCTURED = "it is not part of a whole cond or loop, or comes after a node that is not"


class Raised(NamedTuple):
    """The new If, Case, While and list nodes by name, and why each construct that stays does, by one of its nodes."""

    made: list[str]
    left: dict[Node, str]


def raise_control_flow(graph: Graph, outputs: Sequence[Output]) -> Raised:
    """Raise a graph and its functions in place, for a caller that fetches all these tensors in every step."""
    library = graph.library
    bodies = [library[name].body for name in library.used_by(graph) if not library.definition(name).signature.attr]
    return _raise_all(graph, Uses([{tensor.node for tensor in outputs}], True, set(outputs)), bodies)


def raise_in_draft(draft: Draft) -> bool:
    """Run as a pass, and warn of what stays. Return whether anything changed."""
    uses = Uses(_requests(draft), False, draft.wanted, draft.fed)
    made, left = _raise_all(draft.graph, uses, draft.bodies(in_use=True)[1:])
    draft.note("raised control flow", *made)
    draft.is_unordered |= bool(made)
    causes = {node: reason for node, reason in left.items() if reason not in (NESTED, _UNSTRUCTURED)} or left
    for node, reason in list(causes.items())[:1]:
        more = f"; so do {len(left) - 1:,} more" if len(left) > 1 else ""
        draft.warn("not-raised", f"the v1 construct at {label(node)!r} stays, for {reason}{more}")
    return bool(made)


def _requests(draft: Draft) -> list[Collection[Node]]:
    """Return the outputs that were named, those of each signature, and alone each other node that is used."""
    graph = draft.graph
    named = {split_name(name)[0] for name in draft.outputs}
    signatures = [
        {split_name(name)[0] for info in signature.outputs.values() for name in tensor_names(info)}
        for signature in callable_signatures(graph).values()
    ]
    groups = signatures if named == set().union(*signatures) else [named, *signatures]
    requests: list[Collection[Node]] = [[graph[name] for name in group if name in graph] for group in groups]
    grouped = {node for request in requests for node in request}
    # Without pruning, every node that nothing reads is kept. Only one that does something counts as used.
    others = (node for node in graph if node in draft.kept and node not in grouped)
    return requests + [[node] for node in others if graph.readers(node) or _acts(node)]


def _acts(node: Node) -> bool:
    return node.op == "NoOp" or (has_effect(node) and node.op not in READS)


def _raise_all(graph: Graph, uses: Uses, bodies: Iterable[Graph]) -> Raised:
    raised = Raised([], {})
    _raise_body(graph, uses, raised)
    for body in bodies:
        _raise_body(body, None, raised)
    if any(node.op in CREATORS for node in raised.left):
        import networkx

        library, used = graph.library, set(graph.library.used_by(graph))
        for name in list(networkx.dfs_postorder_nodes(call_graph(graph))):  # Each before it may be copied.
            if name in used and not library.definition(name).signature.attr:
                _raise_passed_arrays(library[name].body, None, raised)
        _raise_passed_arrays(graph, uses, raised)
    return raised


def _raise_passed_arrays(graph: Graph, uses: Uses | None, raised: Raised) -> None:
    if not (creators := [node for node in graph if node.op in CREATORS]):
        return
    with suppress(GraphError):  # The first attempt has reported it.
        analysis = Analysis(graph, uses or _uses_of_call(graph))
        for creator in creators:
            try:
                if raise_passed_array(creator, analysis):
                    raised.made.append(label(creator))
                    raised.left.pop(creator, None)
            except Unraisable as reason:
                raised.left[creator] = str(reason)


def _raise_body(graph: Graph, uses: Uses | None, raised: Raised) -> None:
    """Raise the v1 control flow of one graph or function.

    Each round raises the constructs that hold no other, so there are as many rounds as they nest deep.
    """
    if not any(node.op in V1_CONTROL_FLOW or node.op in CREATORS for node in graph):
        return
    try:
        if any(node.op in CREATORS for node in graph):
            made, left = raise_arrays(Analysis(graph, uses or _uses_of_call(graph)))
            raised.made.extend(map(label, made))
            raised.left.update(left)
        while any(node.op in V1_CONTROL_FLOW for node in graph):
            analysis = Analysis(graph, uses or _uses_of_call(graph))
            plans, left = _plans(analysis)
            if not plans:
                raised.left.update(left or _strays(graph))
                return
            raised.made.extend(label(plan.apply()) for plan in plans)
            needed = ancestors(analysis.roots)  # Not what has moved into functions, nor Switches and loose ends.
            graph.remove_nodes([node for node in graph if node not in needed])
    except GraphError as error:  # From the analysis, before a round changes anything.
        raised.left.update(dict.fromkeys(_strays(graph), error.diagnostics[0].message))


def _uses_of_call(body: Graph) -> Uses:
    """Return what a call needs of a function's body.

    A call gives all results, and runs every stateful node. One in a branch must lead to a Merge to be moved.
    """
    ends = [node for node in body if node.op in BOUNDARY_OPS]
    needed = ancestors(ends)
    return Uses([{*ends, *(node for node in body if node not in needed and is_stateful(node))}], True)


def _strays(graph: Graph) -> dict[Node, str]:
    routing = [node for node in graph if node.op in V1_CONTROL_FLOW]
    return dict.fromkeys(routing[:1], _UNSTRUCTURED)


def _plans(analysis: Analysis) -> tuple[list[LoopPlan | CondPlan], dict[Node, str]]:
    left: dict[Node, str] = {}
    loops: list[LoopPlan] = []
    for loop in analysis.regions.loops:
        if merges := [node for node in loop.nodes if node in analysis.live and variable_ends(node)]:
            try:
                loops.append(LoopPlan(loop, analysis))
            except Unraisable as reason:
                left[merges[0]] = str(reason)
    whole: dict[CondPlan, tuple[Choice, list[Node]]] = {}
    for choice in analysis.regions.choices:
        for merges, members in conds.conds_of(choice, analysis):
            try:
                conds.require_closed(merges, members, analysis)
                whole[CondPlan(choice, merges, analysis)] = choice, members
            except Unraisable as reason:
                left[merges[0]] = str(reason)
    plans: list[LoopPlan | CondPlan] = [*loops]
    circular = _circular(list(whole), analysis)
    for plan, (choice, members) in whole.items():
        try:
            plans += conds.split(choice, plan.results, members, analysis) if plan in circular else [plan]
        except Unraisable as reason:
            left[plan.results[0]] = str(reason)
    return plans, left


def _circular(plans: list[CondPlan], analysis: Analysis) -> set[CondPlan]:
    """Return the conds that, as one node each, would need their own results."""
    regions = analysis.regions
    position = regions.position
    if all(position[source] < position[plan.results[0]] for plan in plans for source in plan.sources()):
        return set()
    import networkx

    owners = {merge: plan for plan in plans for merge in plan.results}
    edges: networkx.DiGraph[object] = networkx.DiGraph()
    edges.add_edges_from((owners.get(source, source), plan) for plan in plans for source in plan.sources())
    for node in analysis.live:
        loop = regions.loop_of.get(node)
        if node.op in ENTERS and loop:  # A loop starts only when all its inputs are there.
            edges.add_edge(node, loop)
        if node in owners:
            continue
        if node.op in MERGES and loop and variable_ends(node):
            edges.add_edge(loop, node)
        else:
            edges.add_edges_from((owners.get(source, source), node) for source in node.sources())
    cycles = [group for group in networkx.strongly_connected_components(edges) if len(group) > 1]
    cycles.append(set(networkx.nodes_with_selfloops(edges)))
    return {item for group in cycles for item in group if isinstance(item, CondPlan)}
