"""Quantizing must give TensorFlow's very level, also for the floats next to a tie."""

import numpy as np
import pytest

import graphtool
from graphtool import Graph
from graphtool.tensors import dtypes
from graphtool.tensors.codec import encode_tensor
from tests.builders import add, constant, placeholder
from tests.export.harness import exported_ops, one_op

RANGES = [(0, 6), (-1, 1), (-0.37, 2.9), (0.5, 3), (-128, 127), (0, 0)]


def around_ties(op, low, high, **attrs):
    """Return the graph, its outputs, and a feed of the floats on both sides of each jump in the result."""
    graph, outputs = one_op(op, ("x", (None,)), np.float32(low), np.float32(high), **attrs)
    session = graphtool.Session(graph)
    edges = np.linspace(low - 1, high + 1, 2000, dtype=np.float32)
    below, above = edges[:-1], edges[1:]
    level = session.run(outputs[0], {"x": below})
    for _ in range(30):
        middle = (below + above) / 2
        is_same = session.run(outputs[0], {"x": middle}) == level
        below, above = np.where(is_same, middle, below), np.where(is_same, above, middle)
    return graph, outputs, {"x": np.concatenate([below, above, np.float32([-1e30, 1e30])])}


@pytest.mark.parametrize("bounds", RANGES)
@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("FakeQuantWithMinMaxVars", {}),
        ("FakeQuantWithMinMaxVars", {"narrow_range": True, "num_bits": 4}),
        ("QuantizeAndDequantizeV2", {"range_given": True}),
        ("QuantizeAndDequantizeV4", {"range_given": True, "round_mode": "HALF_UP", "signed_input": False}),
        ("QuantizeV2", {"T": dtypes.quint8, "mode": "MIN_FIRST"}),
        ("QuantizeV2", {"T": dtypes.qint8, "mode": "MIN_COMBINED"}),
        ("QuantizeV2", {"T": dtypes.qint8, "mode": "SCALED"}),
    ],
)
def test_each_level_ends_at_the_same_float(op, attrs, bounds):
    exported_ops(*around_ties(op, *bounds, **attrs), tolerance=0)


def test_quantized_weights_stay_in_eight_bits():
    graph, levels = Graph(), np.random.default_rng(0).integers(0, 256, (3, 3, 16, 32), np.uint8)
    placeholder(graph, "x", (None, 5, 5, 16))
    add(
        graph,
        "levels",
        "Const",
        value=encode_tensor(levels, dtypes.quint8),
        dtype=dtypes.quint8,
    )
    constant(graph, "low", np.float32(-0.3)), constant(graph, "high", np.float32(0.2))
    add(graph, "w", "Dequantize", "levels", "low", "high", mode="MIN_FIRST")
    add(graph, "y", "Conv2D", "x", "w", strides=[1] * 4, padding="SAME")
    exported_ops(graph, ["y:0"], {"x": np.ones((1, 5, 5, 16), np.float32)})
    stored = graphtool.to_onnx(graph).model.graph.initializers.values()
    assert sum(value.const_value.nbytes for value in stored) < levels.size + 100
