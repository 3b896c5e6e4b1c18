"""The dtypes and shapes of tensors."""

from typing import Any

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.inference.engine import Inference
from graphtool.inspection.descriptions import TensorDescription, TensorType
from graphtool.inspection.functions import body_of
from graphtool.system.collector import collector_paused
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

Description = dict[str, Any]


def describe_type(dtype: DType, shape: Shape) -> TensorType:
    """None stands for what is unknown: the dtype, the rank or a size."""
    name = None if dtype is dtypes.invalid else dtype.base.name
    return {"dtype": name, "shape": None if shape is None else list(shape)}


def describe_tensor(output: Output, inference: Inference) -> TensorDescription:
    return describe_named(output.name, output.dtype, inference.fact(output).dims)


def describe_named(name: str | None, dtype: DType, shape: Shape) -> TensorDescription:
    layout = describe_type(dtype, shape)
    return {"name": name, "dtype": layout["dtype"], "shape": layout["shape"]}


def outputs_of(node: Node) -> list[Output]:
    """Return a node's tensors. Of an unknown op's, only the first and those that are read are known to exist."""
    if node.find_signature() is not None:
        return node.outputs
    read = {output for reader in node.graph.readers(node) for output in reader.inputs if output.node is node}
    return sorted(read | {Output(node)}, key=lambda output: output.port)


def list_tensors(graph: Graph, *, function: str | None = None) -> dict[str, TensorType]:
    """Return the inferred `dtype` and `shape` of every tensor of the top-level graph, or of one function, by name.

    list_tensors(load("samples/models/digits.pb"))["hidden/MatMul:0"]["shape"]
    """
    body = body_of(graph, function)
    return tensor_types(body, Inference(body))


@collector_paused()
def tensor_types(body: Graph, inference: Inference) -> dict[str, TensorType]:
    inference.cover(body)
    outputs = (output for node in body for output in outputs_of(node))
    return {output.name: describe_type(output.dtype, inference.fact(output).dims) for output in outputs}
