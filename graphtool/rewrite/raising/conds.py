"""Switches and Merges as an If or a Case."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, reachable
from graphtool.ops.traits import CONSTANTS
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.raising import bodies
from graphtool.rewrite.raising.bodies import Unraisable
from graphtool.rewrite.raising.regions import Choice, Region
from graphtool.rewrite.raising.uses import Analysis
from graphtool.tensors import dtypes

_MOST_COPIES = 4  # Of a cond's nodes, on average, when it is split.


def conds_of(choice: Choice, analysis: Analysis) -> Iterator[tuple[list[Node], list[Node]]]:
    """Yield the Merges of each cond, and the nodes in its branches. Many conds may share a predicate."""
    regions, seen = analysis.regions, set[Node]()

    def is_member(node: Node) -> bool:
        region = regions.of.get(node)
        return region is not None and region.choice is choice and not _is_shared(node)

    merges = {node for node in choice.merges if node in analysis.live}

    def near(node: Node) -> list[Node]:
        readers = () if node in merges else analysis.readers(node)
        others = [*filter(is_member, node.sources()), *(each for each in readers if each in merges or is_member(each))]
        return [other for other in others if other not in seen]

    for first in choice.merges:
        if first not in merges or first in seen:
            continue
        found = sorted(reachable([first], near), key=regions.position.__getitem__)
        seen.update(found)
        yield [node for node in found if node in merges], [node for node in found if node not in merges]


def _is_shared(node: Node) -> bool:
    """Pivots and constants do not join conds, for an optimizer merges them. Each function gets a copy."""
    return bodies.is_pivot(node) or (node.op in CONSTANTS and all(map(bodies.is_pivot, node.control_inputs)))


def require_closed(merges: list[Node], members: list[Node], analysis: Analysis) -> None:
    """Raise Unraisable unless the members can move, and only the Merges tell of them."""
    bodies.require_flat(members)
    inside = {*merges, *members}
    for node in members:
        bodies.require_movable(node, analysis)
        for reader in analysis.readers(node):
            if reader not in inside:
                bodies.require_flat([reader])
                raise Unraisable(f"{node.name!r} inside it is read by {reader.name!r}, past its Merges")


class CondPlan:
    """Some Merges of one choice, with all that they need from its branches. Raises Unraisable."""

    def __init__(self, choice: Choice, merges: list[Node], analysis: Analysis) -> None:
        self._choice, self._analysis = choice, analysis
        self.results = merges
        self._switches: dict[Node, None] = {}
        self._arguments: dict[Output, dict[Output, None]] = {}  # From a tensor outside to those that stand for it.
        self._waits: dict[Node, None] = {}
        self._ends: dict[Region | None, list[Output]] = {branch: [] for branch in choice.branches}
        for merge in merges:
            if merge.op != "Merge":
                raise Unraisable(f"{merge.name!r} gives a ref variable, which no function can")
            for tensor in merge.inputs:
                self._ends[analysis.regions.of_tensor(tensor)].append(tensor)
        self._branches = [self._cone(branch) for branch in choice.branches]
        self.members = [node for nodes in self._branches for node in nodes]
        self._predicate = next(iter(self._switches)).inputs[1]
        self._add_switch_inputs()
        bodies.require_values([self._predicate, *self._arguments])
        if not analysis.may_run_together(merges):
            raise Unraisable(bodies.SEPARATE)

    def sources(self) -> list[Node]:
        """Return what the new node will read or wait for."""
        return [self._predicate.node, *(tensor.node for tensor in self._arguments), *self._waits]

    def _switch_behind(self, node: Node) -> Node | None:
        """Return the Switch of this choice that a node is, or is the pivot of."""
        switch = node.inputs[0].node if bodies.is_pivot(node) else node
        is_own = switch.op != "Merge" and self._analysis.regions.choice_of.get(switch) is self._choice
        return switch if is_own else None

    def _cone(self, branch: Region) -> list[Node]:
        region_of = self._analysis.regions.of

        def is_inner(node: Node) -> bool:
            return region_of[node] is branch and self._switch_behind(node) is None

        ends = self._ends[branch]
        nodes = ancestors(filter(is_inner, (t.node for t in ends)), lambda n: list(filter(is_inner, n.sources())))
        for tensor in (*ends, *(tensor for node in nodes for tensor in node.inputs)):
            if tensor.node not in nodes:
                switch = self._switch_behind(tensor.node)
                self._switches.update({switch: None} if switch else {})
                self._arguments.setdefault(switch.inputs[0] if switch else tensor, {})[tensor] = None
        for source in (source for node in nodes for source in node.control_inputs if source not in nodes):
            switch = self._switch_behind(source)
            (self._switches if switch else self._waits)[switch or source] = None
        return list(nodes)

    def _add_switch_inputs(self) -> None:
        """Take over the inputs of the Switches.

        The new node needs all that the Switches did: it is dead when they are, and the same effects come first.
        """
        for switch in self._switches:
            self._waits.update(dict.fromkeys(switch.control_inputs))
            for tensor in switch.inputs:
                if not self._adds_nothing(tensor):
                    self._arguments.setdefault(tensor, {})

    def _adds_nothing(self, tensor: Output) -> bool:
        """Whether this is the predicate, or one of the plain Identities before or after it."""
        return _behind_identity(tensor, self._analysis) == _behind_identity(self._predicate, self._analysis)

    def apply(self) -> Node:
        graph, scope = self._analysis.graph, bodies.scope_of(self.results[0])
        arguments = [(outer, list(inner)) for outer, inner in self._arguments.items()]
        indexed = [merge for merge in self.results if self._analysis.is_read(Output(merge, 1))]
        is_if = self._predicate.dtype is dtypes.bool_
        functions = []
        for port, (branch, nodes) in enumerate(zip(self._choice.branches, self._branches)):
            indices = [self._value_index(merge, branch) for merge in indexed]
            name = f"{scope}_{('else', 'then')[port] if is_if else f'branch{port}'}"
            results = [*self._ends[branch], *map(Output, indices)]
            functions.append(bodies.add_function(graph, name, [*nodes, *indices], arguments, results))
            graph.remove_nodes(indices)
        attrs: dict[str, object] = {
            "Tin": [outer.dtype for outer in self._arguments],
            "Tout": [*(Output(merge).dtype for merge in self.results), *[dtypes.int32] * len(indexed)],
        }
        if is_if:
            attrs |= {"Tcond": dtypes.bool_, "else_branch": functions[0], "then_branch": functions[1]}
        else:
            attrs["branches"] = functions
        kind = "If" if is_if else "Case"
        op = kind if any(map(bodies.is_stateful, self.members)) else f"Stateless{kind}"
        inputs = [self._predicate, *self._arguments]
        node = graph.add_node(
            graph.unique_name(f"{scope}/{kind}"), op, inputs, attrs, self._waits, self.results[0].device
        )
        outputs = {merge: [Output(node, port)] for port, merge in enumerate(self.results)}
        for port, merge in enumerate(indexed, len(self.results)):
            outputs[merge].append(Output(node, port))
        bodies.hand_on(outputs)
        return node

    def _value_index(self, merge: Node, branch: Region) -> Node:
        graph = self._analysis.graph
        index = next(slot for slot, t in enumerate(merge.inputs) if self._analysis.regions.of_tensor(t) is branch)
        attrs = constant_attrs(np.array(index, np.int32), dtypes.int32)
        return graph.add_node(graph.unique_name(f"{merge.name}/value_index"), "Const", attrs=attrs)


def _behind_identity(tensor: Output, analysis: Analysis) -> Output:
    node = tensor.node
    is_plain = node.op == "Identity" and not node.control_inputs and node not in analysis.uses.fed
    return node.inputs[0] if is_plain and node.inputs else tensor


def split(choice: Choice, merges: Sequence[Node], members: Sequence[Node], analysis: Analysis) -> list[CondPlan]:
    """Return several conds for one whose later Merges need its earlier ones, as a gradient's do.

    Each computes anew what it shares with another. Raises Unraisable if that would change or cost much.
    """
    position, inside = analysis.regions.position, set(members)
    latest: dict[Node, int] = {}  # The position of the last node that each needs from outside the branches.
    for node in (*members, *merges):
        latest[node] = max(latest[s] if s in inside else position[s] for s in node.sources())
    groups: list[list[Node]] = []
    for merge in merges:
        if not groups or latest[merge] >= position[groups[-1][0]]:
            groups.append([])
        groups[-1].append(merge)
    plans, used, room = [], set[Node](), _MOST_COPIES * len(members)
    for group in groups:
        plans.append(CondPlan(choice, group, analysis))
        own = inside.intersection(plans[-1].members)
        room -= len(own)
        if room < 0 or any(map(bodies.is_stateful, own & used)):
            raise Unraisable("its branches read its own results, and their nodes cannot run twice")
        used |= own
    return plans
