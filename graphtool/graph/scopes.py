"""What the `with` blocks round a line of Python say about the ops that it builds. Each thread has its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.graph.colocation import colocated_names
from graphtool.graph.devices import Device, parse_device
from graphtool.graph.names import LEGAL_NAMES, in_scope, is_legal
from graphtool.graph.node import Node

if TYPE_CHECKING:
    from graphtool.graph.graph import ElementLike, Graph


class Controller(NamedTuple):
    """One `control_dependencies` block. Whatever reads a node that was built in it waits already."""

    waits_for: tuple[Node, ...]
    built: set[Node]


class Scope(NamedTuple):
    name: str = ""
    device: str = ""
    container: str = ""
    partners: tuple[Node, ...] = ()
    controllers: tuple[Controller, ...] = ()

    def control_inputs(self, read: Iterable[Node]) -> list[Node]:
        """Return what a new node that reads these must wait for."""
        sources = set(read)
        pending = (block.waits_for for block in self.controllers if block.built.isdisjoint(sources))
        return list(dict.fromkeys(node for nodes in pending for node in nodes if node not in sources))

    def colocated_with(self, node: Node) -> Scope:
        return self._replace(partners=(*self.partners, node), device=node.device)

    def colocation_group(self) -> list[str]:
        return sorted({name for node in self.partners for name in colocated_names(node.attrs) or [node.name]})


_OUTERMOST = Scope()
_scopes: ContextVar[Mapping[Graph | None, Scope]] = ContextVar("scopes")
_active: ContextVar[Graph | None] = ContextVar("graph", default=None)
active_session: ContextVar[Any] = ContextVar("session", default=None)  # That of the innermost `with Session()`.


@contextmanager
def activated(graph: Graph | None) -> Iterator[None]:
    token = _active.set(graph)
    try:
        yield
    finally:
        _active.reset(token)


def active_graph() -> Graph | None:
    """Return the graph of the innermost `with graph.as_default()`, if there is one."""
    return _active.get()


def current_scope(graph: Graph | None) -> Scope:
    """Return a graph's scope or, for None, that of eager execution."""
    return _scopes.get({}).get(graph, _OUTERMOST)


@contextmanager
def scoped(graph: Graph | None, **changes: Any) -> Iterator[None]:
    token = _scopes.set({**_scopes.get({}), graph: current_scope(graph)._replace(**changes)})
    try:
        yield
    finally:
        _scopes.reset(token)


def scoped_name(graph: Graph | None, name: str) -> str:
    """Return a name under the current scope, unique if there is a graph. One that ends in "/" is taken as it is."""
    if not isinstance(name, str):
        raise GraphError("bad-argument", f"a name must be a string, not {name!r}")
    full = name[:-1] if name.endswith("/") else in_scope(current_scope(graph).name, name)
    if graph is not None and not is_legal(full):
        raise GraphError("illegal-name", f"{name!r} is not a legal name", hint=LEGAL_NAMES)
    return full if graph is None or name.endswith("/") else graph.attachment(TakenNames).claim(full)


@contextmanager
def named(graph: Graph | None, name: str | None) -> Iterator[str]:
    full = scoped_name(graph, name) if name else ""
    with scoped(graph, name=full):
        yield in_scope(full, "")


def colocated(graph: Graph, op: ElementLike | None, *, ignore_existing: bool) -> AbstractContextManager[None]:
    scope = current_scope(graph)
    if ignore_existing:
        scope = scope._replace(partners=())
    elif op is None:
        raise GraphError("bad-argument", "there is no op to colocate with", hint="set ignore_existing to reset")
    if op is not None:
        scope = scope.colocated_with(graph.node(getattr(op, "handle", op)))
    return scoped(graph, partners=scope.partners, device=scope.device)


def waiting_for(graph: Graph, control_inputs: Iterable[ElementLike] | None) -> AbstractContextManager[None]:
    if control_inputs is None:
        return scoped(graph, controllers=())
    block = Controller(tuple(map(graph.node, control_inputs)), set())
    return scoped(graph, controllers=(*current_scope(graph).controllers, block))


def merged_device(outer: str, inner: str | None) -> str:
    """Return the inner device, with the parts that it leaves open taken from the outer. None clears all."""
    if inner is None:
        return ""
    parts = parse_device(inner) if isinstance(inner, str) else None
    if parts is None:
        raise GraphError("bad-argument", f"{inner!r} is not a device", hint='write it as in "/job:a/device:GPU:0"')
    return str(Device._make(own or other for own, other in zip(parts, parse_device(outer) or Device())))


class NewNodes:
    """Hands out each node of a graph once, and all of them again after an edit."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._count = 0
        self._edit_revision = graph.edit_revision

    def take(self) -> list[Node]:
        start = self._count if self._edit_revision == self._graph.edit_revision else 0
        self._count, self._edit_revision = len(self._graph), self._graph.edit_revision
        return self._graph.nodes_from(start)


class TakenNames:
    """The names of a graph's nodes and scopes. As in TensorFlow, new ones differ from them by more than case."""

    def __init__(self, graph: Graph) -> None:
        self._new_nodes = NewNodes(graph)
        self._next_suffix: dict[str, int] = {}

    def claim(self, name: str) -> str:
        taken = self._next_suffix
        for node in self._new_nodes.take():
            scope = node.name.lower()
            while scope and scope not in taken:
                taken[scope] = 1
                scope = scope.rpartition("/")[0]
        candidate, key = name, name.lower()
        while candidate.lower() in taken:
            candidate = f"{name}_{taken[key]}"
            taken[key] += 1
        taken[candidate.lower()] = 1
        return candidate
