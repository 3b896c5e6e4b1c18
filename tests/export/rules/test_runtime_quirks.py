"""Graphs whose plain translation ONNX Runtime would compute wrongly, by its kernels or by its own rewrites."""

import numpy as np
import pytest

import graphtool
from graphtool import raw_ops as ops
from tests.export.harness import exported_ops


def held(compute, *values, shape=None):
    with graphtool.Graph().as_default() as graph:
        y = compute(graphtool.placeholder(values[0].dtype, shape or values[0].shape, name="x"))
    return exported_ops(graph, [y], *({"x": value} for value in values))


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8"])
def test_one_over_an_integer_is_truncated_before_a_product(dtype):
    assert held(lambda x: ops.Div(x=np.ones((), dtype), y=x) * (x + 7), np.array([1, 2, 3, -1]).astype(dtype))["Div"]


@pytest.mark.parametrize(
    "after",
    [
        lambda p: ops.Log(x=p),
        lambda p: ops.Log(x=ops.Reshape(tensor=p, shape=[-1, 1]) + 1e-12),
        lambda p: 1e-9 / p,
        lambda p: ops.TopKV2(input=p, k=6).indices,
    ],
)
def test_a_sigmoid_keeps_its_small_values_where_they_count(after):
    assert "Sigmoid" not in held(lambda x: after(ops.Sigmoid(x=x)), np.float32([-30, -20, -15, -1, 0, 40]))


def test_a_sigmoid_that_gates_is_onnxs():
    assert held(lambda x: ops.Sigmoid(x=x) * x / 2.0, np.float32([-30, -1, 0, 40]))["Sigmoid"] == 1


@pytest.mark.parametrize(
    "pool",
    [
        lambda x, **window: ops.AvgPool(value=x, **window),
        lambda x, **window: ops.MaxPool(input=x, **window),
        lambda x, **window: ops.MaxPoolWithArgmax(input=x, **window).argmax,
    ],
)
def test_an_image_that_is_smaller_than_the_window_pools_to_nothing(pool):
    images = [np.arange(rows * 8, dtype=np.float32).reshape(1, rows, 4, 2) for rows in (2, 3, 6)]
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
    assert held(lambda x: pool(x, **window), *images, shape=[1, None, None, 2])


def test_an_average_over_windows_with_gaps_needs_to_know_its_padding():
    def pool(x):
        return ops.AvgPool(value=x, ksize=[1, 2, 1, 1], strides=[1, 2, 2, 1], padding="SAME")

    images = np.arange(24, dtype=np.float32).reshape(1, 3, 4, 2)
    assert held(pool, images)["AveragePool"]
    with pytest.raises(graphtool.GraphError, match="give the inputs a shape"):
        held(pool, images, shape=[1, None, None, 2])


@pytest.mark.parametrize(("op", "value"), [("Mul", 1 + 1e-9), ("RealDiv", 1 + 1e-9), ("AddV2", 1e-60), ("Sub", 1e-60)])
def test_a_double_that_is_neutral_only_as_a_float_counts(op, value):
    with graphtool.Graph().as_default() as graph:
        y = -graphtool.apply_op(op, x=-graphtool.placeholder("float64", [2], name="x"), y=np.float64(value))
    assert exported_ops(graph, [y], {"x": np.array([1e-70, 3])}, tolerance=0)["Neg"] == 2
