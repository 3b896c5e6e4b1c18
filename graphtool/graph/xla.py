"""The attrs that ask for an XLA compiler, which many builds of TensorFlow and TensorFlow Serving lack."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphtool import proto
from graphtool.graph.graph import Graph

# `tf.function(jit_compile=True)` writes the first, on a function and on each call of it; `jit_scope` writes the second.
XLA_MARKS = ("_XlaMustCompile", "_XlaCompile")


class XlaMark(NamedTuple):
    """A mark and its place. `function` is None in the top-level graph, and `node` is None on a function itself."""

    attr: str
    function: str | None
    node: str | None


def xla_marks(graph: Graph) -> Iterator[XlaMark]:
    """Yield each mark that is true, on the graph's nodes, on its functions and on their nodes."""
    for node in graph:
        for attr in XLA_MARKS:
            if node.attrs.of_kind(attr, "bool"):
                yield XlaMark(attr, None, node.name)
    for name in graph.library:
        definition = graph.library.definition(name)
        yield from (XlaMark(attr, name, None) for attr in _marks_among(definition.attr))
        for node_def in definition.node_def:
            yield from (XlaMark(attr, name, node_def.name) for attr in _marks_among(node_def.attr))


def _marks_among(attrs: Mapping[str, proto.AttrValue]) -> list[str]:
    return [attr for attr in XLA_MARKS if attr in attrs and attrs[attr].b]
