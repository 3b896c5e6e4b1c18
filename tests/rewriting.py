"""Helpers for the tests of rewrites."""

from collections import Counter

import numpy as np

from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.runtime.session import Session
from graphtool.validate.errors import errors_in
from tests.builders import placeholder


def starting(shape=(2,), dtype="float32"):
    graph = Graph()
    placeholder(graph, "x", shape, dtype)
    return graph


def weights(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 1.5, shape).astype(np.float32)


def ops(graph):
    return Counter(node.op for node in graph)


def inputs_of(node):
    return [*(tensor.name for tensor in node.inputs), *(f"^{source.name}" for source in node.control_inputs)]


def run(graph, fetch="y:0", **feeds):
    """Run the graph as it would be saved, once it is seen to be valid."""
    saved = Graph.from_graph_def(graph.as_graph_def())
    assert errors_in(saved) == []
    return Session(saved).run(fetch, feeds)


def assert_same(old, new, fetch="y:0", **feeds):
    np.testing.assert_allclose(run(new, fetch, **feeds), Session(old).run(fetch, feeds), rtol=1e-5, atol=1e-5)


def define(graph, name, arguments, compute):
    """Add a function. `arguments` maps names to dtypes, and `compute(body)` returns the nodes of the results."""
    function = Function.blank(name, graph)
    graph.library.add(function)
    for argument, dtype in arguments.items():
        function.add_argument(argument, dtype)
    for index, node in enumerate(compute(function.body)):
        function.add_result(f"result{index}", node.outputs[0])
    graph.library.definition(name)
    return function
