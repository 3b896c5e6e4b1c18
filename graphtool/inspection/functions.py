"""The bodies of a model's functions."""

from graphtool.graph.graph import Graph


def function_bodies(graph: Graph) -> dict[str, Graph]:
    """Return each function's body, by name. Its arguments and results are `_Arg` and `_Retval` nodes.

    The bodies are the model's own, so a change of one changes the model.
    """
    return {name: graph.library[name].body for name in graph.library}


def body_of(graph: Graph, function: str | None) -> Graph:
    """Return a function's body, or for None the top-level graph. Raises GraphError for an unknown function."""
    return graph if function is None else graph.library[function].body
