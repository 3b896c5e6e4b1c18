"""The dtypes and shapes of tensors."""

from typing import Any

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.inference.engine import Inference
from graphtool.system.collector import collector_paused
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

Description = dict[str, Any]


def describe_type(dtype: DType, shape: Shape) -> Description:
    """None stands for what is unknown: the dtype, the rank or a size."""
    name = None if dtype is dtypes.invalid else dtype.base.name
    return {"dtype": name, "shape": None if shape is None else list(shape)}


def describe_tensor(output: Output, inference: Inference) -> Description:
    return {"name": output.name, **describe_type(output.dtype, inference.fact(output).dims)}


def outputs_of(node: Node) -> list[Output]:
    """Return a node's tensors. Of an unknown op's, only the first and those that are read are known to exist."""
    if node.find_signature() is not None:
        return node.outputs
    read = {output for reader in node.graph.readers(node) for output in reader.inputs if output.node is node}
    return sorted(read | {Output(node)}, key=lambda output: output.port)


@collector_paused()
def list_tensors(graph: Graph, inference: Inference | None = None) -> dict[str, Description]:
    """Return the `dtype` and `shape` of every tensor, by name."""
    inference = (inference or Inference(graph)).cover(graph)
    outputs = (output for node in graph for output in outputs_of(node))
    return {output.name: describe_type(output.dtype, inference.fact(output).dims) for output in outputs}
