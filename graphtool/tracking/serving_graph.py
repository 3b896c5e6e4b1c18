"""A SavedModel's top-level graph: what servers and `graphtool run` use in place of the objects."""

import re
from collections.abc import Sequence
from typing import Any

from graphtool import proto
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.authoring.traced.concrete import ConcreteFunction
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.model.saved_state import SavedState, SavedTensor
from graphtool.model.signatures import put_signature
from graphtool.model.writing.saver import add_saver
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import encode_tensor
from graphtool.tensors.dtypes import DType
from graphtool.tracking.object_graph import ObjectGraph
from graphtool.tracking.values import plain_name


class ServingGraph:
    """A node for each variable and captured constant, a call for each signature, and a saver."""

    def __init__(self, objects: ObjectGraph) -> None:
        self.graph = Graph()
        self.graph.meta = self.meta = proto.MetaGraphDef()
        self._objects = objects
        self._nodes: dict[int, Node] = {}  # By the id of the tensor that functions capture.
        for _, variable in objects.variables():
            name = self._free_name(plain_name(variable), "Variable")
            attrs = {"dtype": variable.dtype, "shape": variable.shape.dims, "shared_name": name}
            self._nodes[id(variable.handle)] = self.graph.add_node(name, "VarHandleOp", attrs=attrs)

    def node_for(self, captured: Tensor) -> Node:
        """Return a variable's handle, or a constant."""
        if id(captured) not in self._nodes:
            assert isinstance(captured, EagerTensor)
            self._nodes[id(captured)] = self._constant("Const", captured.array, captured.dtype).node
        return self._nodes[id(captured)]

    def add_signature(self, key: str, function: ConcreteFunction) -> None:
        inputs = {
            name: Output(self._add(f"{key}_{name}", "Placeholder", dtype=spec.dtype, shape=spec.shape.dims))
            for name, spec in sorted(function.structured_input_signature[1].items())
        }
        arguments = [*inputs.values(), *(Output(self.node_for(tensor)) for tensor in function.captured_inputs)]
        call = self._add(
            "StatefulPartitionedCall",
            "StatefulPartitionedCall",
            arguments,
            Tin=[argument.dtype for argument in arguments],
            Tout=[tensor.dtype for tensor in function.outputs],
            f=proto.AttrValue(func={"name": function.name}),
            _output_shapes=proto.AttrValue(list={"shape": [tensor.shape.as_proto() for tensor in function.outputs]}),
        )
        put_signature(self.graph, inputs, dict(zip(sorted(function.structured_outputs), call.outputs)), key)

    def add_saver(self) -> None:
        """Add the ops that save and restore the variables.

        TensorFlow Serving and TensorFlow 1 restore through these ops, not through the object graph.
        """
        states = [
            SavedState(self.node_for(variable.handle), (SavedTensor(self._objects.key(number)),))
            for number, variable in self._objects.variables()
        ]
        add_saver(self.graph, states, self._objects.as_proto())

    def _constant(self, name: str, value: Array, dtype: DType) -> Output:
        return Output(self._add(name, "Const", value=encode_tensor(value, dtype), dtype=dtype))

    def _add(self, name: str, op: str, inputs: Sequence[Output] = (), **attrs: Any) -> Node:
        return self.graph.add_node(self._free_name(name, op), op, inputs, attrs)

    def _free_name(self, wanted: str, fallback: str) -> str:
        """Outside a graph, a variable or a signature may have any name."""
        return self.graph.unique_name(re.sub(r"[^A-Za-z0-9_./-]", "_", wanted).lstrip("_/-") or fallback)
