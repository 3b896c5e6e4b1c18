"""Small graphs, written as nested tuples of an op, its inputs and perhaps a dict of attrs."""

import numpy as np

from tests.builders import placeholder
from tests.export.harness import exported_ops
from tests.flow_builders import Flow


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def built(flow, formula, made):
    """Return the name of a formula's tensor. A tuple that is used twice is one node; `(port, formula)` is a port."""
    if isinstance(formula, str):
        return formula
    if not isinstance(formula, tuple):
        array = np.asarray(formula)
        return flow.const(array.astype({"f": np.float32, "i": np.int32}[array.dtype.kind]))
    op, *inputs = formula
    if isinstance(op, int):
        return f"{built(flow, inputs[0], made)}:{op}"
    if id(formula) not in made:
        attrs = inputs.pop() if isinstance(inputs[-1], dict) else {}
        made[id(formula)] = flow.op(op, *(built(flow, each, made) for each in inputs), **attrs), formula
    return made[id(formula)][0]


def graph_of(formula, shape):
    flow = Flow()
    placeholder(flow.graph, "x", (None, *shape[1:]))
    return flow.graph, built(flow, formula, {}) + ":0"


def ops_of(formula, shape=(2, 3, 3), **options):
    """Export a formula in "x", hold it to the executor, and count its ONNX ops."""
    graph, result = graph_of(formula, shape)
    return exported_ops(graph, [result], {"x": normal(*shape) * 2}, **options)
