"""What kinds of value the names of an edit take, for a caller that has only text."""

from collections.abc import Mapping
from functools import cached_property

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.rewrite.editing.edits import attr_kind
from graphtool.rewrite.editing.targets import Targets
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape


class ValueTypes:
    """The types of what `edited` can set, by the names that it takes with this `signature` and `rename`.

    Each method raises GraphError for a name that means nothing.
    """

    def __init__(self, graph: Graph, signature: str | None = None, rename: Mapping[str, str] = {}) -> None:
        self._arguments = graph, signature, rename

    def fixed(self, name: str) -> tuple[DType, Shape]:
        """Return the dtype and shape of a placeholder or constant in `fix`."""
        return _declared(self._targets.edited_nodes(name, "inputs")[0])

    def variable(self, name: str) -> tuple[DType, Shape]:
        """Return the dtype and shape of one of the `variables`."""
        return self._targets.variable(name)[:2]

    def attr(self, name: str, attr: str) -> tuple[str | None, DType, Shape]:
        """Return an attr's kind, such as "list(int)", if known, and the dtype and shape that its node declares."""
        node = self._targets.edited_nodes(name)[0]
        return attr_kind(node, attr), *_declared(node)

    @cached_property
    def _targets(self) -> Targets:
        graph, signature, rename = self._arguments
        return Targets(graph.clone(), signature, rename)  # Finding a node may inline calls.


def _declared(node: Node) -> tuple[DType, Shape]:
    return node.attrs.of_kind("dtype", "type", dtypes.invalid), node.attrs.of_kind("shape", "shape")
