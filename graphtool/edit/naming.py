"""The names that imported nodes and loop frames get."""

from collections.abc import Collection, Container, Iterable
from itertools import count

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.names import LEGAL_NAMES, in_scope, is_legal
from graphtool.graph.node import Node
from graphtool.graph.routing import ENTERS


def require_legal_scope(scope: str) -> None:
    if not is_legal(scope):
        raise GraphError("illegal-name", f"{scope!r} is not a legal scope name", hint=LEGAL_NAMES)


def names_and_scopes(names: Iterable[str]) -> set[str]:
    taken: set[str] = set()
    for name in names:
        while name and name not in taken:
            taken.add(name)
            name = name.rpartition("/")[0]
    return taken


def _with_free_suffix(name: str, *taken: Container[str]) -> str:
    return next(free for suffix in count(1) if all((free := f"{name}_{suffix}") not in names for names in taken))


def choose_prefix(wanted: str, into: Graph) -> str:
    """Return the prefix, without its slash. One that is taken gets a suffix, unless it is empty or ends in a slash."""
    if wanted:
        require_legal_scope(wanted)
    if not wanted or wanted.endswith("/"):
        return wanted.removesuffix("/")
    depth = wanted.count("/") + 1
    taken = {"/".join(name.split("/", depth)[:depth]) for name in into.names if name.startswith(wanted)}
    return _with_free_suffix(wanted, taken) if wanted in taken else wanted


def imported_names(nodes: Collection[Node], prefix: str, into: Graph) -> dict[Node, str]:
    """Return each node's name under the prefix, with a suffix where that is a node or a scope of the destination."""
    scope = in_scope(prefix, "")
    names = {node: scope + node.name for node in nodes}
    existing = names_and_scopes(name for name in into.names if name.startswith(scope))
    if not existing.isdisjoint(names.values()):
        arriving = names_and_scopes(names.values())
        for node, name in names.items():
            if name in existing:
                names[node] = _with_free_suffix(name, existing, arriving)
                arriving.add(names[node])
    return names


def frame_names(nodes: Iterable[Node]) -> set[str]:
    return {node.attrs.of_kind("frame_name", "string", "") for node in nodes if node.op in ENTERS}


def imported_frame_names(nodes: Iterable[Node], into: Graph) -> dict[str, str]:
    """Return a new name for each loop frame that the destination has too: two loops in one frame cannot run."""
    arriving = frame_names(nodes)
    existing = frame_names(into) if arriving else set()
    renamed: dict[str, str] = {}
    for name in sorted(arriving & existing):
        renamed[name] = _with_free_suffix(name, existing, arriving)
        arriving.add(renamed[name])
    return renamed
