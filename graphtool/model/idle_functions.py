"""Removing the functions that a rewrite has left without a caller."""

from collections.abc import Iterable
from itertools import chain

from graphtool.graph.graph import Graph


def pinned_functions(graph: Graph) -> list[str]:
    """Return the functions that only the object graph may call."""
    if graph.meta is None:
        return []
    objects = graph.meta.object_graph_def
    names = set(objects.concrete_functions)
    for item in objects.nodes:
        names.update(item.function.concrete_functions, [item.bare_concrete_function.concrete_function_name])
    # A custom gradient is found by a registered name, not by a call.
    names.update(entry.gradient_func for entry in graph.header.library.registered_gradients if objects.nodes)
    return [name for name in graph.library if name in names]


def drop_functions(graph: Graph, candidates: Iterable[str]) -> list[str]:
    """Remove and return those of these functions that neither the graph, its objects nor a function that stays name."""
    library = graph.library
    idle = set(candidates).intersection(library).difference(library.used_by(graph), pinned_functions(graph))
    if idle:
        idle.difference_update(library.used_by(chain(*(library[name].body for name in library if name not in idle))))
    library.remove(dropped := [name for name in library if name in idle])
    return dropped
