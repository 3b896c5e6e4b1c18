"""The graph that calls without a `graph` argument work on."""

from functools import cache

from graphtool.graph.graph import Graph
from graphtool.graph.scopes import active_graph

_process_graph = cache(Graph)


def get_default_graph() -> Graph:
    """Return the graph of the innermost `with graph.as_default()`, or else one that the whole process shares."""
    return active_graph() or _process_graph()


def reset_default_graph() -> None:
    """Replace the graph that the whole process shares with an empty one."""
    _process_graph.cache_clear()
