"""Fetches in nested lists, tuples and dicts, and their results in the same form."""

from collections.abc import Callable, Mapping
from typing import Any

from graphtool.graph.node import Output


def map_fetches(convert: Callable[[Any], Any], fetches: Any) -> Any:
    """Return the same structure with each fetch converted. None stays None."""
    if fetches is None:
        return None
    if isinstance(fetches, Output) or hasattr(fetches, "as_graph_element"):
        return convert(fetches)
    if isinstance(fetches, Mapping):
        return {key: map_fetches(convert, item) for key, item in fetches.items()}
    if isinstance(fetches, list | tuple):
        items = [map_fetches(convert, item) for item in fetches]
        if isinstance(fetches, list):
            return items
        return fetches._make(items) if hasattr(fetches, "_make") else tuple(items)
    return convert(fetches)
