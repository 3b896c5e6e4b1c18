"""Graphviz, which lays out and renders DOT."""

import math
from typing import Any

from graphtool.system.extras import needs_extra

_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 144
_MOST_PIXELS = 40_000_000
_LONGEST_SIDE = 30_000  # Cairo stops at 32,767.
_MARGINS = 30


def to_svg(dot: str) -> str:
    """Return the `svg` element alone: Graphviz's preamble names a DTD on the web."""
    document: str = _parsed(dot).draw(format="svg", prog="dot").decode()
    return document[document.index("<svg") :]


def to_png(dot: str) -> bytes:
    """A large picture gets a lower resolution."""
    graph = _parsed(dot)
    graph.layout("dot")
    width, height = (float(side) + _MARGINS for side in graph.graph_attr["bb"].split(",")[2:])
    most_per_point = min(math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    graph = _parsed(dot)  # Drawing a finished layout goes through neato, which may straighten the edges.
    graph.graph_attr["dpi"] = min(_DOTS_PER_INCH, most_per_point * _POINTS_PER_INCH)
    image: bytes = graph.draw(format="png", prog="dot")
    return image


def _parsed(dot: str) -> Any:
    with needs_extra("view", "drawing SVG, PNG or HTML"):
        import pygraphviz

    graph = pygraphviz.AGraph()
    graph.from_string(dot)  # The constructor would look for a `charset` in the labels too.
    return graph
