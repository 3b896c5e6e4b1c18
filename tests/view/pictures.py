"""Graphs to draw, and ways to read a picture back."""

from xml.etree import ElementTree

import networkx
import numpy as np

from graphtool import Graph
from graphtool.model.signatures import put_signature
from graphtool.opdefs.values import FunctionRef
from tests.builders import add, constant, parse_graph, placeholder

SVG = "{http://www.w3.org/2000/svg}"
CALLER = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "call" op: "double_1" input: "x" }
library { function {
  signature { name: "double_1" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "out" type: DT_FLOAT } }
  node_def { name: "sum" op: "AddV2" input: "a" input: "a" attr { key: "T" value { type: DT_FLOAT } } }
  ret { key: "out" value: "sum:z:0" }
  arg_attr { key: 0 value { attr { key: "_output_shapes" value { list { shape { dim { size: 7 } } } } } } }
} }
"""


def caller(name="double_1", op="AddV2"):
    return parse_graph(CALLER.replace("double_1", name).replace("AddV2", op))


def served(op="Relu"):
    """As TensorFlow 2 saves it: a signature calls a wrapper, which calls the layers. `count` is a metric."""
    float32 = "attr { key: 'T' value { type: DT_FLOAT } }"

    def call(name, function, *inputs):
        return f"""node_def {{ name: '{name}' op: 'StatefulPartitionedCall' input: {list(inputs)}
          attr {{ key: 'Tin' value {{ list {{ type: [DT_FLOAT, DT_RESOURCE] }} }} }}
          attr {{ key: 'Tout' value {{ list {{ type: DT_FLOAT }} }} }}
          attr {{ key: 'f' value {{ func {{ name: '{function}' }} }} }} }}"""

    def function(name, nodes, result):
        return f"""function {{
          signature {{ name: '{name}' input_arg {{ name: 'rows' type: DT_FLOAT }} is_stateful: true
            input_arg {{ name: 'weights' type: DT_RESOURCE }} output_arg {{ name: 'identity' type: DT_FLOAT }} }}
          {nodes} node_def {{ name: 'Identity' op: 'Identity' input: '{result}' {float32} }}
          ret {{ key: 'identity' value: 'Identity:output:0' }} }}"""

    layer = f"""
        node_def {{ name: 'read' op: 'ReadVariableOp' input: 'weights'
          attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} }}
        node_def {{ name: 'MatMul' op: 'MatMul' input: 'rows' input: 'read:value:0' {float32} }}
        node_def {{ name: 'act' op: '{op}' input: 'MatMul:product:0' {float32} }}"""
    layers = call("first/call", "layer", "rows", "weights")
    layers += call("second/call", "layer", "first/call:output:0", "weights")
    library = function("layer", layer, "act:activations:0") + function("wrapper", layers, "second/call:output:0")
    graph = parse_graph(f"library {{ {library} }}")
    placeholder(graph, "serving_x", (None, 4))
    for name, shape in (("kernel", (4, 4)), ("count", ())):
        add(graph, name, "VarHandleOp", dtype="float32", shape=shape, shared_name=name)
    attrs = {"Tin": ["float32", "resource"], "Tout": ["float32"], "f": FunctionRef("wrapper", {})}
    add(graph, "call", "StatefulPartitionedCall", "serving_x", "kernel", **attrs)
    add(graph, "doubled", "AddV2", "serving_x", "serving_x")
    put_signature(graph, {"pixels": "serving_x"}, {"scores": "call"})
    put_signature(graph, {"pixels": "serving_x"}, {"twice": "doubled"}, "other")
    return graph


def trained():
    graph = Graph()
    placeholder(graph, "x", (None, 4))
    add(graph, "w", "VariableV2", dtype="float32", shape=(4, 2))
    constant(graph, "w/Initializer/zeros", np.zeros((4, 2), np.float32))
    add(graph, "w/Assign", "Assign", "w", "w/Initializer/zeros", T="float32")
    add(graph, "w/read", "Identity", "w", T="float32")
    add(graph, "y", "MatMul", "x", "w/read")
    add(graph, "init", "NoOp", "^w/Assign")
    return graph


def network(layers=2, name="layer{}".format):
    """Each layer is a scope with weights, a MatMul, a Neg and a Relu."""
    graph = Graph()
    last = placeholder(graph, "x", (None, 4)).name
    for scope in map(name, range(layers)):
        constant(graph, f"{scope}/w", np.ones((4, 4), np.float32))
        add(graph, f"{scope}/MatMul", "MatMul", last, f"{scope}/w")
        add(graph, f"{scope}/Neg", "Neg", f"{scope}/MatMul")
        last = add(graph, f"{scope}/Relu", "Relu", f"{scope}/Neg").name
    return graph


def chain(length):
    graph = Graph()
    placeholder(graph, "n0", (2,))
    for index in range(1, length):
        add(graph, f"n{index}", "Neg", f"n{index - 1}")
    return graph


def boxes(picture):
    """The boxes by full name."""
    return {box.name: box for box in picture._sheet.boxes}


def lines(picture, name):
    return [line.text for line in boxes(picture)[name].lines]


def has_cycle(picture):
    return not networkx.is_directed_acyclic_graph(networkx.DiGraph(arrow[:2] for arrow in picture._sheet.arrows))


def arrows(picture):
    names = {box: name for name, box in boxes(picture).items()}
    return {(names[arrow.tail], names[arrow.head]): arrow for arrow in picture._sheet.arrows}


def svg_texts(svg):
    return [text.text.replace("\xa0", " ").strip() for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]
