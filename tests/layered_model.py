"""A small model as TensorFlow 2 saves one: its layers lie in a function, and callers know it by keys."""

import numpy as np

from graphtool.formats.writing import save
from graphtool.graph.graph import Graph
from graphtool.model.serving import add_signature
from graphtool.model.state import set_variable
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from tests.builders import add, placeholder
from tests.rewriting import define


def call(graph, name, function, *inputs):
    takes, gives = ([node.attrs["T"] for node in end] for end in (function.arguments, function.results))
    return add(graph, name, "StatefulPartitionedCall", *inputs, f=FunctionRef(function.name, {}), Tin=takes, Tout=gives)


def variable(graph, name, value, op="VarHandleOp", **attrs):
    value = np.asarray(value, np.float32) if isinstance(value, list | float) else value
    node = add(graph, name, op, dtype=dtypes.as_dtype(value.dtype), shape=value.shape, **attrs)
    set_variable(graph, node, value)
    return node


def layered_model():
    """`scores = -relu(pixels * [2, -3])`, and the signature "twice", which applies those layers twice."""

    def layers(body):
        add(body, "net/hidden/read", "ReadVariableOp", "w", dtype="float32")
        add(body, "net/hidden/Mul", "Mul", "x", "net/hidden/read")
        add(body, "net/hidden/Relu", "Relu", "net/hidden/Mul")
        return [add(body, "net/out/Neg", "Neg", "net/hidden/Relu")]

    graph = Graph()
    function = define(graph, "layers", {"x": dtypes.float32, "w": dtypes.resource}, layers)
    placeholder(graph, "serving_x", (2,))
    variable(graph, "Variable", [2.0, -3.0], shared_name="hidden/kernel")
    call(graph, "call", function, "serving_x", "Variable")
    call(graph, "again", function, "call", "Variable")
    add_signature(graph, {"pixels": "serving_x"}, {"scores": "call"})
    add_signature(graph, {"start": "serving_x"}, {"end": "again"}, "twice")
    return graph


def saved_layered_model(path="model"):
    save(layered_model(), path, to="savedmodel")
    return path
