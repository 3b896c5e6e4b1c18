"""Quantizing must give TensorFlow's very level, also for the floats next to a tie."""

from itertools import product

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


def levels(name, *shape, dtype="quint8"):
    return name, shape, dtype


def scalars(*names):
    return [(name, (), "float32") for name in names]


WINDOW = {"strides": [1, 2, 1, 1], "padding": "SAME"}
X, Y, BOUNDS = levels("x", None, 5, 6, 3), levels("y_in", None, 5, 6, 3), scalars("a", "b", "c", "d")
SUMS = levels("x", None, 40, dtype="qint32")
PAIR, NARROWED = {"T1": dtypes.quint8, "T2": dtypes.quint8}, {"Tinput": dtypes.qint32, "out_type": dtypes.quint8}
CONVOLVED = {"Tinput": dtypes.quint8, "Tfilter": dtypes.quint8, **WINDOW}
EIGHT_BIT_OPS = {
    "QuantizedConv2D": ([X, levels("w", 3, 2, 3, 4), *BOUNDS], CONVOLVED),
    "QuantizedMatMul": ([levels("x", None, 70), levels("w", 5, 70), *BOUNDS], {"transpose_b": True, **PAIR}),
    "QuantizedMul": ([X, Y, *BOUNDS], PAIR),
    "QuantizedAdd": ([X, levels("w", None, 1, 1, 1), *BOUNDS], PAIR),
    "QuantizedBiasAdd": ([X, levels("w", 3), *BOUNDS], {"out_type": dtypes.qint32, **PAIR}),
    "QuantizedRelu6": ([X, *BOUNDS[:2]], {"Tinput": dtypes.quint8}),
    "QuantizedMaxPool": ([X, *BOUNDS[:2]], {"ksize": [1, 3, 3, 1], **WINDOW}),
    "QuantizedAvgPool": ([X, *BOUNDS[:2]], {"ksize": [1, 3, 3, 1], **WINDOW}),
    "QuantizedConcat": ([np.int32(3), X, Y, *scalars("a", "c", "b", "d")], {"N": 2, "T": dtypes.quint8}),
    "QuantizeDownAndShrinkRange": ([SUMS, *BOUNDS[:2]], NARROWED),
    "Requantize": ([SUMS, *BOUNDS[:2], np.float32(-0.7), np.float32(2.1)], NARROWED),
}


@pytest.mark.parametrize("op", EIGHT_BIT_OPS)
def test_eight_bit_ops_give_the_same_levels_also_for_ranges_without_zero(op):
    inputs, attrs = EIGHT_BIT_OPS[op]
    rng, feeds = np.random.default_rng(0), []
    for index, (first, second) in enumerate(product([*RANGES[1:4], (0, 0), (-4, -1)], repeat=2)):
        feed = dict(zip("abcd", np.float32([*first, *second])))
        for name, shape, dtype in (each for each in inputs if isinstance(each, tuple) and each[1]):
            limits = np.iinfo(dtypes.as_dtype(dtype).numpy)
            sizes = [size or index % 3 for size in shape]
            feed[name] = rng.integers(limits.min, limits.max, sizes, limits.dtype, endpoint=True)
        feeds.append({each[0]: feed[each[0]] for each in inputs if isinstance(each, tuple)})
    exported_ops(*one_op(op, *inputs, **attrs), *feeds, tolerance=0)


def test_a_convolution_whose_ranges_hold_zero_is_one_integer_op():
    bounds = map(np.float32, (-1, 1, 0, 3))
    graph, outputs = one_op("QuantizedConv2D", X, levels("w", 3, 2, 3, 4), *bounds, **CONVOLVED)
    assert exported_ops(graph, outputs)["ConvInteger"] == 1


@pytest.mark.parametrize(("source", "target"), [("quint8", "uint8"), ("uint8", "qint8"), ("int64", "uint64")])
def test_a_bitcast_between_integers_of_one_width_keeps_the_bits(source, target):
    limits = np.iinfo(dtypes.as_dtype(source).numpy)
    graph, outputs = one_op("Bitcast", ("x", (None,), source), type=dtypes.as_dtype(target))
    exported_ops(graph, outputs, {"x": np.array([limits.min, 0, 1, limits.max], limits.dtype)})
