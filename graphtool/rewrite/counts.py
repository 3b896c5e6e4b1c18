"""Counting what a graph is made of, to show it before and after a rewrite."""

from collections import Counter
from typing import NamedTuple

from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.matching.constants import declared_bytes


class Census(NamedTuple):
    """What a model is made of. `nodes` counts the top-level graph; the last three fields include the functions."""

    nodes: int
    functions: int
    function_nodes: int
    control_edges: int
    constant_bytes: int
    ops: Counter[str]


def census(graph: Graph) -> Census:
    """Count a model's nodes, functions, control edges, bytes of constants and ops."""
    nodes = [node for body in all_graphs(graph) for node in body if body is graph or node.op not in BOUNDARY_OPS]
    values = (node.attrs.of_kind("value", "tensor") for node in nodes if node.op == "Const")
    return Census(
        len(graph),
        len(graph.library),
        len(nodes) - len(graph),
        sum(len(node.control_inputs) for node in nodes),
        sum(declared_bytes(value) for value in values if value is not None),
        Counter(node.op for node in nodes),
    )
