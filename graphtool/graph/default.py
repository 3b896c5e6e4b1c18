"""The graph that calls without a `graph` argument work on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

_active: ContextVar[Graph | None] = ContextVar("graph", default=None)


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
