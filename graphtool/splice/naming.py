"""The names that imported nodes and loop frames get."""

from collections.abc import Collection, Container, Iterable
from itertools import count
from typing import Self

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.names import LEGAL_NAMES, in_scope, is_legal
from graphtool.graph.node import Node
from graphtool.ops.traits import ENTERS


def require_legal_scope(scope: str) -> None:
    if not is_legal(scope):
        raise GraphError("illegal-name", f"{scope!r} is not a legal scope name", hint=LEGAL_NAMES)


def names_and_scopes(names: Iterable[str], taken: set[str] | None = None) -> set[str]:
    """Return these names and all their scopes, added to `taken` if that is given."""
    taken = set() if taken is None else taken
    for name in names:
        while name and name not in taken:
            taken.add(name)
            name = name.rpartition("/")[0]
    return taken


class _Taken:
    """A graph's names, scopes and loop frames. While nodes are only added, only the new ones are read."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._start_over()

    def _start_over(self) -> None:
        self.names: set[str] = set()
        self.frames: set[str] = set()
        self._searched: dict[tuple[bool, str], int] = {}  # Each suffix below this one is taken.
        self._count, self._revision = 0, self._graph.edit_revision

    def current(self) -> Self:
        if self._revision != self._graph.edit_revision:
            self._start_over()
        added = self._graph.nodes_from(self._count)
        names_and_scopes((node.name for node in added), self.names)
        self.frames |= frame_names(added)
        self._count += len(added)
        return self

    def with_free_suffix(self, name: str, arriving: Container[str] = (), *, is_frame: bool = False) -> str:
        taken, key = self.frames if is_frame else self.names, (is_frame, name)
        first = self._searched[key] = next(n for n in count(self._searched.get(key, 1)) if f"{name}_{n}" not in taken)
        return next(free for n in count(first) if (free := f"{name}_{n}") not in taken and free not in arriving)


def choose_prefix(wanted: str, into: Graph) -> str:
    """Return the prefix, without its slash. One that is taken gets a suffix, unless it is empty or ends in a slash."""
    if wanted:
        require_legal_scope(wanted)
    if not wanted or wanted.endswith("/"):
        return wanted.removesuffix("/")
    taken = into.attachment(_Taken).current()
    return taken.with_free_suffix(wanted) if wanted in taken.names else wanted


def imported_names(nodes: Collection[Node], prefix: str, into: Graph) -> dict[Node, str]:
    """Return each node's name under the prefix, with a suffix where that is a node or a scope of the destination."""
    scope = in_scope(prefix, "")
    names = {node: scope + node.name for node in nodes}
    taken = into.attachment(_Taken).current()
    if not taken.names.isdisjoint(names.values()):
        arriving = names_and_scopes(names.values())
        for node, name in names.items():
            if name in taken.names:
                names[node] = taken.with_free_suffix(name, arriving)
                arriving.add(names[node])
    return names


def frame_names(nodes: Iterable[Node]) -> set[str]:
    return {node.attrs.of_kind("frame_name", "string", "") for node in nodes if node.op in ENTERS}


def imported_frame_names(nodes: Iterable[Node], into: Graph) -> dict[str, str]:
    """Return a new name for each loop frame that the destination has too: two loops in one frame cannot run."""
    arriving, taken = frame_names(nodes), into.attachment(_Taken).current()
    renamed: dict[str, str] = {}
    for name in sorted(arriving & taken.frames):
        renamed[name] = taken.with_free_suffix(name, arriving, is_frame=True)
        arriving.add(renamed[name])
    return renamed
