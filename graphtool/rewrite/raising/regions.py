"""The loop or branch that each node runs in. Nodes of one region are live together, or dead together."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.ops.traits import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES
from graphtool.runtime.limits import MAX_LOOP_DEPTH
from graphtool.runtime.planning.nesting import Scope, nest

MAX_DEPTH = MAX_LOOP_DEPTH  # Each region becomes a call at most, so the executor's limit on calls is never near.


@dataclass(eq=False, slots=True)
class Region:
    """The top level, a loop's frame, or one branch of a choice."""

    parent: Region | None = None
    depth: int = 0
    choice: Choice | None = None
    loop: Loop | None = None  # Set in a frame.

    def up_to(self, depth: int) -> Region:
        region = self
        while region.parent is not None and region.depth > depth:
            region = region.parent
        return region

    def contains(self, other: Region | None) -> bool:
        return other is not None and other.up_to(self.depth) is self

    def excludes(self, other: Region) -> bool:
        """Whether the two lie in different branches of one choice."""
        first, second = self.up_to(other.depth), other.up_to(self.depth)
        while first.parent is not second.parent and first.parent and second.parent:
            first, second = first.parent, second.parent
        return first is not second and first.choice is not None and first.choice is second.choice


@dataclass(eq=False, slots=True)
class Choice:
    """The Switches of one region that share a predicate, and the Merges that join all their branches."""

    region: Region
    predicate: Output
    branches: list[Region] = field(default_factory=list)  # By the port of a Switch.
    switches: list[Node] = field(default_factory=list)
    merges: list[Node] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Loop:
    """A while frame. `nodes` are its own, Exits included, and `end` is the position after the last."""

    enters: list[Node]
    nodes: list[Node]
    frame: Region | None = None
    choice: Choice | None = None  # That of its LoopCond: branch 0 leaves the loop, and branch 1 is its body.
    end: int = 0
    is_regular: bool = False


class Regions:
    """The regions of a graph. Where liveness has no such structure, a node and all after it have the region None.

    `position` is an order in which the graph can run, with each loop in one piece. Raises GraphError for loops that
    cannot run at all.
    """

    def __init__(self, graph: Graph, fed: Collection[Node]) -> None:
        self.top = Region()
        self.of: dict[Node, Region | None] = {}  # An Enter is in its loop, and an Exit outside.
        self.position: dict[Node, int] = {}
        self.choices: list[Choice] = []
        self.loops: list[Loop] = []
        self.loop_of: dict[Node, Loop] = {}
        self.choice_of: dict[Node, Choice] = {}  # Of a Switch, or of the Merge of a cond.
        self._fed = fed
        self._by_predicate: dict[tuple[Region, Output, int], Choice] = {}
        self._origins: dict[Node, Output] = {}
        self._add_scope(nest(list(ancestors(graph)), Node.sources), None)

    def of_tensor(self, tensor: Output) -> Region | None:
        if tensor.node.op not in SWITCHES:
            return self.of.get(tensor.node)
        choice = self.choice_of.get(tensor.node)
        return choice.branches[tensor.port] if choice and tensor.port < len(choice.branches) else None

    def shared(self, tensors: Iterable[Output], waits: Iterable[Node] = ()) -> Region | None:
        """Return where a node with these inputs runs: the innermost of their regions, if the others contain it."""
        innermost = self.top
        for region in (*map(self.of_tensor, tensors), *map(self.of.get, waits)):
            if region is None:
                return None
            if region is not innermost and not region.contains(innermost):
                if not innermost.contains(region):
                    return None
                innermost = region
        return innermost

    def origin(self, tensor: Output) -> Output:
        """Return the earliest tensor that Identities and Switches hand on as this one."""
        return self._origins.get(tensor.node, tensor)

    def _add_scope(self, scope: Scope, loop: Loop | None) -> None:
        for item in scope.items:
            if isinstance(item, Scope):
                self._add_loop(item)
                continue
            self.position[item] = len(self.position)
            region = self._region_for(item, loop)
            if item in self._fed and (region is not self.top or item.op in SWITCHES):
                region = None  # What is fed is live whichever branch is taken.
            self.of[item] = region
            if region is not None and item.op in SWITCHES:
                self._add_switch(item, region, loop)
            hands_on = (item.op == "Identity" or item.op in SWITCHES) and item.inputs and item not in self._fed
            if hands_on and (item.inputs[0].node.op in SWITCHES or not item.inputs[0].dtype.is_ref):
                self._origins[item] = self.origin(item.inputs[0])

    def _region_for(self, node: Node, loop: Loop | None) -> Region | None:
        if node.op in MERGES:
            return loop.frame if loop and variable_ends(node) else self._add_merge(node)
        region = None if node.op == "ControlTrigger" else self.shared(node.inputs, node.control_inputs)
        if node.op in EXITS:
            leaves = loop and loop.choice and region is loop.choice.branches[0]
            return loop.frame.parent if loop and loop.frame and leaves else None
        return region

    def _add_switch(self, node: Node, region: Region, loop: Loop | None) -> None:
        signature = node.find_signature()
        if signature is None or len(node.inputs) != 2 or region.depth >= MAX_DEPTH:
            return
        predicate, count = self.origin(node.inputs[1]), len(signature.output_dtypes)
        choice = self._by_predicate.get((region, predicate, count))
        if choice is None:
            choice = self._by_predicate[region, predicate, count] = Choice(region, predicate)
            choice.branches = [Region(region, region.depth + 1, choice) for _ in range(count)]
            if loop and loop.choice is None and region is loop.frame and predicate.node.op == "LoopCond":
                loop.choice = choice
            else:
                self.choices.append(choice)
        choice.switches.append(node)
        self.choice_of[node] = choice

    def _add_merge(self, node: Node) -> Region | None:
        regions = [self.of_tensor(tensor) for tensor in node.inputs]
        choice = regions[0].choice if regions and regions[0] else None
        if choice is None or len(regions) != len(choice.branches) or set(regions) != set(choice.branches):
            return None
        frame_of = choice.region.loop
        if frame_of and frame_of.choice is choice:
            return None
        if not all(region and region.contains(choice.region) for region in map(self.of.get, node.control_inputs)):
            return None
        choice.merges.append(node)
        self.choice_of[node] = choice
        return choice.region

    def _add_loop(self, scope: Scope) -> None:
        loop = Loop(scope.enters, [item for item in scope.items if isinstance(item, Node)])
        outer = self._entered_from(scope.enters)
        if outer is not None and outer.depth + 1 < MAX_DEPTH:
            loop.frame = Region(outer, outer.depth + 1, loop=loop)
        self.of.update(dict.fromkeys(scope.enters, loop.frame))
        self.loop_of.update(
            dict.fromkeys([*scope.enters, *(node for node in loop.nodes if node.op not in ENTERS)], loop)
        )
        self._add_scope(scope, loop)
        loop.end = len(self.position)
        body = loop.choice.branches[1] if loop.choice else None
        nexts = [self.of[node] for node in loop.nodes if node.op in NEXT_ITERATIONS]
        loop.is_regular = body is not None and set(nexts) == {body}
        if not loop.is_regular:
            self.of.update((node, None) for node in loop.nodes if node.op in EXITS)
        self.loops.append(loop)

    def _entered_from(self, enters: list[Node]) -> Region | None:
        """Return the region around a loop, if all of its inputs are live whenever one of its variables is."""
        outer = self.shared((), enters)
        for enter in enters:
            if is_invariant(enter):
                continue
            if self.of[enter] is not outer or not all(map(variable_ends, enter.graph.readers(enter))):
                return None
        return outer


def is_invariant(enter: Node) -> bool:
    return bool(enter.attrs.of_kind("is_constant", "bool", False))


def variable_ends(merge: Node) -> tuple[Node, Node] | None:
    """Return the Enter and the NextIteration of a loop variable's Merge, or None for any other node."""
    if merge.op not in MERGES or len(merge.inputs) != 2:
        return None
    enter, back = sorted((tensor.node for tensor in merge.inputs), key=lambda node: node.op in NEXT_ITERATIONS)
    is_variable = enter.op in ENTERS and not is_invariant(enter) and back.op in NEXT_ITERATIONS
    return (enter, back) if is_variable else None
