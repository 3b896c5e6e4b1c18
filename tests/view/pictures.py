"""Graphs to draw, and ways to read a picture back."""

from xml.etree import ElementTree

import numpy as np

from graphtool import Graph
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


def arrows(picture):
    names = {box: name for name, box in boxes(picture).items()}
    return {(names[arrow.tail], names[arrow.head]): arrow for arrow in picture._sheet.arrows}


def svg_texts(svg):
    return [text.text.replace("\xa0", " ").strip() for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]
