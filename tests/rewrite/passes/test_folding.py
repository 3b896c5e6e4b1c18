import numpy as np
import pytest

from graphtool import Graph, optimize, proto
from tests.builders import add, constant
from tests.rewriting import assert_same, inputs_of, ops, run, starting, weights


def filled(*shape):
    graph = Graph()
    add(graph, "y", "Fill", constant(graph, "shape", list(shape)).name, constant(graph, "one", 1.0).name, T="float32")
    return graph


def test_the_limit_bounds_growth():
    assert optimize(filled(100), "y", max_constant_bytes=400)["y"].op == "Const"
    assert optimize(filled(101), "y", max_constant_bytes=400)["y"].op == "Fill"
    assert optimize(filled(10**6, 10**6), "y")["y"].op == "Fill"


def test_a_constant_that_is_only_declared_is_never_made():
    graph = Graph()
    huge = proto.TensorProto(dtype=1, tensor_shape={"dim": [{"size": 10**6}] * 2}, float_val=[1])
    add(graph, "huge", "Const", dtype="float32", value=huge)
    add(graph, "y", "Neg", "huge")
    add(graph, "size", "Shape", "huge")
    small = optimize(graph, ["y", "size"], passes=["default", "float16-weights"])
    assert (small["y"].op, small["size"].op, small["huge"].op) == ("Neg", "Const", "Const")


def test_broadcasting_cannot_get_round_the_limit():
    graph = Graph()
    add(graph, "y", "Mul", constant(graph, "a", weights(10**5, 1)).name, constant(graph, "b", weights(10**5)).name)
    assert optimize(graph, "y")["y"].op == "Mul"


def test_weights_of_any_size_fold_if_they_do_not_grow():
    graph = Graph()
    constant(graph, "w", weights(30, 20))
    add(graph, "y", "Transpose", "w", constant(graph, "order", [1, 0]).name)
    small = optimize(graph, "y", max_constant_bytes=0)
    assert list(small.names) == ["y"]
    assert_same(graph, small)


@pytest.mark.parametrize(("shape", "op"), [((2, 3), "Const"), ((None, 3), "Shape")])
def test_only_known_shapes_fold(shape, op):
    graph = starting(shape)
    add(graph, "y", "Shape", add(graph, "sine", "Sin", "x", _output_shapes=[(2, 3)]).name)
    assert optimize(graph, "y")["y"].op == op


def test_a_folded_node_keeps_waiting():
    graph = starting((), "bool")
    add(graph, "check", "Assert", "x", "x", T=["bool"])
    add(graph, "y", "Neg", constant(graph, "c", 1.0, "^check").name)
    small = optimize(graph, "y")
    assert (small["y"].op, inputs_of(small["y"])) == ("Const", ["^check"])


def test_every_output_of_a_folded_node_keeps_its_name():
    graph = Graph()
    add(graph, "y", "TopKV2", constant(graph, "c", [3.0, 9.0]).name, constant(graph, "k", 1).name)
    assert run(optimize(graph, "y"), ["y:0", "y:1"]) == [9, 1]


def test_a_failing_op_and_a_default_stay():
    graph = Graph()
    add(graph, "default", "PlaceholderWithDefault", constant(graph, "c", 1).name, dtype="int32", shape=())
    add(graph, "y", "Neg", "default")
    add(graph, "z", "FloorDiv", "c", constant(graph, "zero", 0).name)
    assert ops(optimize(graph, ["y", "z"])) == ops(graph)


def test_float16_weights_halve_and_stay_halved():
    graph = starting((1, 40))
    constant(graph, "w", weights(40, 40))
    constant(graph, "vast", weights(40, 40) * 1e6)
    add(graph, "y", "MatMul", add(graph, "h", "MatMul", "x", "w").name, "vast")
    small = optimize(optimize(graph, "y", passes=["float16-weights"]), "y")
    assert (small["w"].inputs[0].dtype.name, small["vast"].op) == ("float16", "Const")
    np.testing.assert_allclose(run(small, x=weights(1, 40)), run(graph, x=weights(1, 40)), rtol=1e-3)
