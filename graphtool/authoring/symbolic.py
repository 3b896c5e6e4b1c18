"""A graph's outputs and nodes, as the tensors and operations that Python code builds on."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

from graphtool import proto
from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import TensorShape, as_shape
from graphtool.authoring.tensors import Tensor
from graphtool.diagnostics import GraphError, UsageError, did_you_mean
from graphtool.graph.colocation import colocated_names, colocation_attr
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.scopes import active_session
from graphtool.graph.wire import node_def
from graphtool.inference.engine import Inference
from graphtool.ops.facts import Fact
from graphtool.tensors.arrays import to_bytes
from graphtool.tensors.shapes import merge


class Built:
    """What the builder keeps for a graph: one object per tensor and operation, and the tensors' facts."""

    def __init__(self, graph: Graph) -> None:
        self.tensors: dict[Output, SymbolicTensor] = {}
        self.operations: dict[Node, Operation] = {}
        self.stated: dict[Output, Fact] = {}  # Known from outside the graph: by `set_shape`, or of a captured tensor.
        self._graph = graph
        self._inferred: tuple[int, Inference] | None = None

    @property
    def inference(self) -> Inference:
        if self._inferred is None or self._inferred[0] != self._graph.edit_revision:
            self._inferred = self._graph.edit_revision, Inference(self._graph, given=self.stated)
        return self._inferred[1]


class SymbolicTensor(Tensor):
    """One output of a node. It is equal to that `Output`, and is taken wherever one is."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.graph = output.graph
        self.dtype = output.dtype

    @staticmethod
    def of(output: Output) -> SymbolicTensor:
        """Return the one object for an output."""
        tensors = output.graph.attachment(Built).tensors
        if output not in tensors:
            tensors[output] = SymbolicTensor(output)
        return tensors[output]

    @property
    def fact(self) -> Fact:
        return self.graph.attachment(Built).inference.fact(self.output)

    @property
    def name(self) -> str:
        return self.output.name

    @property
    def node(self) -> Node:
        return self.output.node

    @property
    def op(self) -> Operation:
        return Operation.of(self.node)

    @property
    def value_index(self) -> int:
        return self.output.port

    @property
    def device(self) -> str:
        return self.node.device

    def consumers(self) -> list[Operation]:
        return [Operation.of(node) for node in self.graph.readers(self.node) if self.output in node.inputs]

    def set_shape(self, shape: Any) -> None:
        known = self.fact
        dims = merge(known.dims, as_shape(shape), f"the shape of {self.name!r} and the stated one")
        if dims != known.dims:
            self.graph.attachment(Built).stated[self.output] = Fact(dims, dtype=known.dtype, handle=known.handle)

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Return the value in `session`, by default that of the enclosing `with Session()`."""
        return _session(session).run(self, feed_dict)

    def numpy(self) -> Any:
        hint = "run it in a Session or return it from the function; branch and loop with graphtool.cond and while_loop"
        raise BuildError("no-value", f"tensor {self.name!r} stands in a graph, and has no value yet", hint=hint)

    def as_graph_element(self) -> Output:
        return self.output

    def _compares_elements(self, other: object) -> bool:
        return self.graph.function_name is not None

    def __eq__(self, other: object) -> Any:
        return self.output == other if isinstance(other, Output) else super().__eq__(other)

    def __hash__(self) -> int:
        return hash(self.output)

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} shape={self.shape} dtype={self.dtype}>"


def _session(given: Any) -> Any:
    session = given or active_session.get()
    if session is None:
        raise UsageError("bad-argument", "there is no session", hint="pass one, or use `with graphtool.Session():`")
    return session


class Operation:
    """A node with its inputs and outputs as tensors. It is equal to that `Node`, and is taken wherever one is."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.graph = node.graph

    @staticmethod
    def of(node: Node) -> Operation:
        """Return the one object for a node."""
        operations = node.graph.attachment(Built).operations
        return operations.get(node) or operations.setdefault(node, Operation(node))

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def type(self) -> str:
        return self.node.op

    @property
    def device(self) -> str:
        return self.node.device

    @property
    def inputs(self) -> list[SymbolicTensor]:
        return list(map(SymbolicTensor.of, self.node.inputs))

    @property
    def outputs(self) -> list[SymbolicTensor]:
        return list(map(SymbolicTensor.of, self.node.outputs))

    @property
    def control_inputs(self) -> list[Operation]:
        return list(map(Operation.of, self.node.control_inputs))

    @property
    def attrs(self) -> Mapping[str, Any]:
        return self.node.attrs

    @property
    def node_def(self) -> proto.NodeDef:
        return node_def(self.node)

    def get_attr(self, name: str) -> Any:
        """Return an attr as TensorFlow does: a string as bytes, a list as a list, and a tensor as its message."""
        entries = self.node.attrs.entries
        if name not in entries:
            raise GraphError(
                "missing-attr", f"it has no attr {name!r}", self.node.location, did_you_mean(name, entries)
            )
        kind, value = entries[name].kind, entries[name].value
        plain = _ATTR_FORMS.get(kind.removeprefix("list(").removesuffix(")"), lambda item: item)
        return list(map(plain, value)) if kind.startswith("list") else plain(value)

    def colocation_groups(self) -> list[bytes]:
        return list(map(to_bytes, colocation_attr(colocated_names(self.node.attrs) or [self.name])))

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> None:
        """Run it in `session`, by default that of the enclosing `with Session()`."""
        _session(session).run(self, feed_dict)

    def as_graph_element(self) -> Node:
        return self.node

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.node

    def __hash__(self) -> int:
        return hash(self.node)

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} type={self.type}>"


_ATTR_FORMS: dict[str, Any] = {"string": to_bytes, "shape": TensorShape, "tensor": operator.attrgetter("proto")}
