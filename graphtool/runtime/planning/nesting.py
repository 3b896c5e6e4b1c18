"""Finding the v1 loops among nodes, and an order in which each loop runs as one piece."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphtool.diagnostics import GraphError
from graphtool.graph.frames import Frames
from graphtool.graph.node import Node
from graphtool.graph.traversal import SourcesOf
from graphtool.ops.traits import ENTERS, EXITS, NEXT_ITERATIONS
from graphtool.runtime.limits import MAX_LOOP_DEPTH

_FRAME_OPS = ENTERS | EXITS | NEXT_ITERATIONS


class Scope:
    """One loop, or the top level. Its Enters run in the parent, before it; its Exits run inside."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.enters: list[Node] = []
        self.items: list[Node | Scope] = []
        self._joined: Scope | None = None

    def resolved(self) -> Scope:
        """Return the scope that this one has turned out to be part of."""
        scope = self
        while scope._joined is not None:
            scope._joined = scope._joined._joined or scope._joined
            scope = scope._joined
        return scope

    def join(self, other: Scope) -> None:
        """Make one loop of two at the same depth, and so of the loops around them."""
        first, second = self.resolved(), other.resolved()
        while first is not second and first.parent and second.parent:
            second._joined = first
            first, second = first.parent.resolved(), second.parent.resolved()

    def outer(self) -> Scope:
        return self.parent.resolved() if self.parent else self


def nest(order: Sequence[Node], sources_of: SourcesOf) -> Scope:
    """Return the top level of nodes in the order of `ancestors`.

    Edges decide what one loop is, not frame names, which two loops may share.
    """
    top = Scope()
    if not any(node.op in _FRAME_OPS for node in order):
        top.items = list(order)
        return top
    if faults := Frames(order, sources_of).faults:
        raise GraphError.of(faults)
    homes = _homes(order, sources_of, top)
    scopes = {top: None}
    for node in order:
        homes[node] = home = homes[node].resolved()
        if node.op in ENTERS:
            if not home.enters:
                scopes[home] = None
            home.enters.append(node)
            home.outer().items.append(node)
        else:
            home.items.append(node)
            if node.op in EXITS:
                home.outer().items.append(home)
    for scope in scopes:
        if scope is not top:
            scope.outer().items.append(scope)  # Even one without an Exit runs.
    for scope in scopes:
        scope.items = _scheduled(scope.items, homes, sources_of)
    return top


def _homes(order: Sequence[Node], sources_of: SourcesOf, top: Scope) -> dict[Node, Scope]:
    """Return the loop of each node, counting Enters and Exits to the loop that they enter or leave."""
    homes: dict[Node, Scope] = {}

    def scopes_of_inputs(node: Node) -> list[Scope]:
        placed = (source for source in sources_of(node) if source in homes)
        return [homes[source].outer() if source.op in EXITS else homes[source] for source in placed]

    for node in order:
        scope = next(iter(scopes_of_inputs(node)), top)
        homes[node] = Scope(scope) if node.op in ENTERS else scope
        if homes[node].depth > MAX_LOOP_DEPTH:
            raise GraphError("call-depth", f"loops are nested past the limit of {MAX_LOOP_DEPTH}", node.location)
    for node in order:
        scopes = scopes_of_inputs(node)
        for other in scopes[1:]:
            scopes[0].join(other)
    return homes


def _scheduled(items: Sequence[Node | Scope], homes: dict[Node, Scope], sources_of: SourcesOf) -> list[Node | Scope]:
    members = set(items)

    def needs(item: Node | Scope) -> Iterator[Node | Scope]:
        if isinstance(item, Scope):
            return iter(item.enters)
        forward = (source for source in sources_of(item) if source.op not in NEXT_ITERATIONS)
        sources = (homes[source] if source.op in EXITS else source for source in forward)
        return (source for source in sources if source in members)

    done: dict[Node | Scope, None] = {}
    for item in items:
        path = {} if item in done else {item: needs(item)}
        while path:
            current = next(reversed(path))
            needed = next((source for source in path[current] if source not in done), None)
            if needed is None:
                done[path.popitem()[0]] = None
            elif needed in path:
                node = needed.enters[0] if isinstance(needed, Scope) else needed
                raise GraphError("cycle", "an input of a loop depends on a result of the same loop", node.location)
            else:
                path[needed] = needs(needed)
    return list(done)
