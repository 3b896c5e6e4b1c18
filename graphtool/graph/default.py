"""The graph that calls without a `graph` argument work on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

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


@cache
def _process_graph() -> Graph:
    from graphtool.graph.graph import Graph

    return Graph()


def get_default_graph() -> Graph:
    """Return the graph of the innermost `with graph.as_default()`, or else one that the whole process shares."""
    return active_graph() or _process_graph()


def reset_default_graph() -> None:
    """Replace the graph that the whole process shares with an empty one."""
    _process_graph.cache_clear()
