"""A library function whose body is a Graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphtool import proto
from graphtool.graph.node import NewNode, Node, Output
from graphtool.tensors.dtypes import DType

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

ARGUMENT, RESULT, CONTROL_RESULT = BOUNDARY_OPS = "_Arg", "_Retval", "_ControlRetval"


class Function:
    """The body holds the function's boundary as nodes too, so that edits of edges reach it like any other reader.

    An argument is an `_Arg` node, and a result a `_Retval` node with one input. `effects` is a `_ControlRetval` node
    whose control inputs must run in every call. The `header` is the FunctionDef without its nodes and results.
    """

    def __init__(self, header: proto.FunctionDef, body: Graph) -> None:
        self.header = header
        self.body = body
        self.arguments: list[Node] = []
        self.results: list[Node] = []
        self.effects = NewNode(body, f"{CONTROL_RESULT}:", CONTROL_RESULT)
        self.effect_names: dict[Node, list[str]] = {}  # The keys that the file gave each effect.
        self.unresolved: dict[Output, str] = {}  # Outputs that no signature explains, as the file labelled them.
        self.stored_revision = -1

    @classmethod
    def blank(cls, name: str, owner: Graph, body: Graph | None = None) -> Function:
        """Return a function without arguments or results, which shares `owner`'s library but is not in it yet."""
        body = owner.function_body(name, body)
        function = cls(proto.FunctionDef(signature={"name": name}), body)
        body.adopt([function.effects])
        return function

    @property
    def name(self) -> str:
        return self.header.signature.name

    def add_argument(self, name: str, dtype: DType) -> Node:
        """Declare one more argument. Its name must be free in the body."""
        node = self.body.add_node(name, ARGUMENT, attrs={"T": dtype, "index": len(self.arguments)})
        self.header.signature.input_arg.add(name=name, type=dtype.enum)
        self.arguments.append(node)
        return node

    def add_result(self, name: str, value: Output) -> None:
        """Declare one more result."""
        self.header.signature.output_arg.add(name=name, type=value.dtype.base.enum)
        node = self.result_node(name, value.dtype.base)
        node.inputs = (value,)
        self.body.adopt([node])

    def result_node(self, name: str, dtype: DType) -> Node:
        """Return the next result's node, not yet wired or in the body. The colon keeps its name clear of others."""
        node = NewNode(self.body, f"{RESULT}:{name}", RESULT)
        node.attrs = node.attrs.updated({"T": dtype, "index": len(self.results)})
        self.results.append(node)
        return node
