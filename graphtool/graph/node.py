"""Nodes, and the ends of their edges."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from graphtool.diagnostics import GraphError, Location, did_you_mean
from graphtool.graph.names import CONTROL
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.opdefs.registry import op_names
from graphtool.opdefs.spec import OpSpec, Signature
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

MISSING_OP = "<missing>"
set_field = object.__setattr__  # How a graph changes its own nodes.
_PLAIN_FIELDS = frozenset({"extra", "spelling", "__class__"})  # The graph derives nothing from these.


class Node:
    """One operation. It hashes by identity. Assigning to a field is short for its graph's `rename` or `update_node`."""

    __slots__ = {
        "attrs": "The attrs that the node sets, as a read-only mapping of names to Python values.",
        "control_inputs": "The nodes that must run first.",
        "device": "The device that the node asks for, or an empty string.",
        "extra": "The NodeDef's other fields, known or not, still encoded.",
        "graph": "The graph, or function body, that the node belongs to.",
        "inputs": "The tensors that the node reads, in slot order.",
        "name": "The name, with its scopes.",
        "op": "The name of the op or library function.",
        "spelling": "The inputs as the file listed them, where that is not the usual way; else None.",
    }

    def __init__(self, graph: Graph, name: str, op: str, attrs: Attrs = NO_ATTRS, device: str = "") -> None:
        self.graph = graph
        self.name = name
        self.op = op
        self.attrs = attrs
        self.device = device
        self.inputs: tuple[Output, ...] = ()
        self.control_inputs: tuple[Node, ...] = ()
        self.extra = b""
        self.spelling: tuple[str, ...] | None = None

    def __setattr__(self, field: str, value: Any) -> None:
        is_first = not hasattr(self, field)  # As in `__init__`, and in unpickling.
        if is_first or field in _PLAIN_FIELDS or not (self in self.graph or self.is_missing):
            set_field(self, field, value)
        elif field == "name":
            self.graph.rename({self: value})
        elif field in self.__slots__ and field != "graph" and value is not None and not self.is_missing:
            self.graph.update_node(self, **{field: value})
        else:
            raise AttributeError(f"the {field} of {self!r} cannot be set to {value!r}")

    @property
    def is_missing(self) -> bool:
        """Whether this only stands in for a name that an input mentions. Such a node is never listed or saved."""
        return self.op is MISSING_OP

    @property
    def spec(self) -> OpSpec | None:
        """The registered op or library function that this node uses."""
        return self.graph.library.find_spec(self.op)

    @property
    def signature(self) -> Signature:
        """The dtypes, and the attrs with their defaults. Raises GraphError for an unknown op or a bad attr."""
        spec = self.graph.library.find_spec(self.op)
        if spec is None:
            guess = did_you_mean(self.op, [*op_names(), *self.graph.library])
            hint = "if it is a custom op, give its signature with `register_op`"
            hint += f"; if not, {guess}" if guess else ""
            raise GraphError("unknown-op", f"Op type not registered {self.op!r}", self.location, hint)
        try:
            return spec.signature(self.attrs)
        except GraphError as error:
            raise error.at(self.location) from None

    def find_signature(self) -> Signature | None:
        """Return the signature, or None for an unknown op or a bad attr."""
        spec = self.graph.library.find_spec(self.op)
        try:
            return None if spec is None else self.attrs.signatures.get(spec) or spec.signature(self.attrs)
        except GraphError:
            return None

    @property
    def outputs(self) -> list[Output]:
        """The tensors that the node gives. Raises GraphError as `signature` does."""
        return [Output(self, port) for port in range(len(self.signature.output_dtypes))]

    @property
    def location(self) -> Location:
        """Where a finding about this node points."""
        return Location(self.name, self.op, self.graph.function_name)

    def sources(self) -> list[Node]:
        """Return the nodes that this one reads or waits for, once per edge."""
        sources = []
        for tensor in self.inputs:  # For so few, a loop is quicker than a comprehension or `map`.
            sources.append(tensor.node)
        if self.control_inputs:
            sources += self.control_inputs
        return sources

    def in_edges(self) -> Iterator[Edge]:
        """Yield the data edges in slot order, then the control edges."""
        for slot, (source, port) in enumerate(self.inputs):
            yield Edge(source, port, self, slot)
        for slot, source in enumerate(self.control_inputs, len(self.inputs)):
            yield Edge(source, CONTROL, self, slot)

    def __repr__(self) -> str:
        return f"<Node {self.name!r} {self.op}>"


class NewNode(Node):
    """A node that is still being made. Its fields are set at full speed, until `Graph.adopt` makes it a plain Node."""

    __slots__ = {}
    __setattr__ = set_field  # type: ignore[assignment]


class Output(NamedTuple):
    """A tensor: one output port of a node."""

    node: Node
    port: int = 0

    @property
    def name(self) -> str:
        """The name, as in "scope/node:0"."""
        return f"{self.node.name}:{self.port}"

    @property
    def graph(self) -> Graph:
        """The graph of the node."""
        return self.node.graph

    @property
    def dtype(self) -> DType:
        """The declared type, `_ref` included; `dtypes.invalid` where the graph does not say."""
        signature = self.node.find_signature()
        if signature is None or self.port >= len(signature.output_dtypes):
            return dtypes.invalid
        return signature.output_dtypes[self.port]

    def __repr__(self) -> str:
        return f"<Output {self.name!r} {self.dtype}>"


# From a (node, port) pair, in half the time of `Output(node, port)`.
make_output: Callable[[tuple[Node, int]], Output] = partial(tuple.__new__, Output)


class Edge(NamedTuple):
    """`port` is CONTROL for a control edge, whose slot comes after the target's data slots."""

    source: Node
    port: int
    target: Node
    slot: int
