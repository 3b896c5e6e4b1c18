import numpy as np
import pytest

import graphtool
from graphtool import GraphError
from tests.export.harness import one_op, run_onnx

COUNT = 200_000


def drawn(op, dtype, shape=(COUNT,)):
    graph, _ = one_op(op, ("shape", (len(shape),), "int32"), dtype=dtype)
    return run_onnx(graphtool.to_onnx(graph, outputs={"out": "y"}).model, {"shape": np.int32(shape)})["out"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_uniform_numbers_lie_on_the_grid_where_dropout_keeps_all_at_one(dtype):
    numbers = drawn("RandomUniform", dtype)
    assert numbers.dtype == dtype
    assert (np.floor(1 + numbers) == 1).all()
    assert (1 + numbers - 1 == numbers).all()
    np.testing.assert_allclose(np.quantile(numbers.astype(float), [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.02)


def test_normal_numbers_are_standard():
    numbers = drawn("RandomStandardNormal", "float32")
    np.testing.assert_allclose([numbers.mean(), numbers.std()], [0, 1], atol=0.03)


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_any_shape_is_filled(shape):
    assert drawn("RandomUniform", "float32", shape).shape == shape


def test_two_nodes_draw_other_numbers():
    graph, (first,) = one_op("RandomUniform", np.int32([20]), dtype="float32")
    graph.add_node("z", "RandomUniform", first.node.inputs, first.node.attrs)
    results = run_onnx(graphtool.to_onnx(graph, outputs={"a": "y", "b": "z"}).model, {})
    assert results["a"].tolist() != results["b"].tolist()


@pytest.mark.parametrize("seed", ["seed", "seed2"])
def test_a_seed_is_refused(seed):
    graph, _ = one_op("RandomUniform", np.int32([2]), dtype="float32", **{seed: 7})
    with pytest.raises(GraphError, match="it has a seed"):
        graphtool.to_onnx(graph, outputs={"out": "y"})
