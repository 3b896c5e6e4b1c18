import numpy as np
import pytest

from graphtool import GraphError, edited, proto
from graphtool.opdefs.registry import release_ops
from graphtool.runtime.feeding.examples import serialized_example
from tests.builders import add, constant, placeholder
from tests.rewriting import assert_same, ops, run, starting, weights


def without(*lacking):
    return proto.OpList(op=[op for op in release_ops("tf1.15").op if op.name not in lacking])


X = weights(2, 2, 2, 2) - 1


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "older"),
    [
        ("AddV2", [1.0], {}, "Add"),
        ("FusedBatchNormV3", [[1.0, 2.0]] * 4, {"U": "float32", "is_training": False}, "FusedBatchNorm"),
        ("BatchMatMulV3", [X], {"Ta": "float32", "Tb": "float32", "Tout": "float32"}, "BatchMatMul"),
        ("BatchMatMulV2", [X[0, 0]], {"adj_y": True}, "BatchMatMul"),
        ("GatherV2", [[1], 0], {"Tparams": "float32", "Tindices": "int32", "Taxis": "int32"}, "Gather"),
        ("ConcatV2", [X, 1], {"N": 2}, "Concat"),
        ("PadV2", [[[1, 0]] * 4, 0.0], {}, "Pad"),
        ("MaxPoolV2", [[1, 2, 1, 1], [1, 1, 1, 1]], {"padding": "SAME"}, "MaxPool"),
        ("LeakyRelu", [], {"alpha": 0.3}, "Maximum"),
        ("MatrixDiagPartV3", [1, 0.0], {}, "MatrixDiagPartV2"),
    ],
)
def test_the_older_op_gives_the_same(op, operands, attrs, older):
    graph = starting(X.shape)
    add(graph, "y", op, "x", *(constant(graph, f"c{i}", value).name for i, value in enumerate(operands)), **attrs)
    old = edited(graph, consumer=without(op, "FusedBatchNormV2", "BatchMatMulV2"))
    assert old["y"].op == older
    assert_same(graph, old, x=X)


def test_select_broadcasts_only_where_shapes_may_differ():
    graph = starting((None, 2))
    add(graph, "positive", "Greater", "x", constant(graph, "zero", 0.0).name)
    add(graph, "z", "SelectV2", "positive", "x", add(graph, "minus", "Neg", "x").name, T="float32")
    assert edited(graph, consumer=without("SelectV2", "BroadcastTo"))["z"].op == "Select"
    add(graph, "y", "SelectV2", placeholder(graph, "columns", (2,), "bool").name, "x", "zero", T="float32")
    old = edited(graph, consumer=without("SelectV2"))
    assert ops(old)["BroadcastTo"] == 3
    assert_same(graph, old, x=np.eye(2) + 1, columns=[True, False])
    with pytest.raises(GraphError, match="'SelectV2' in the consumer"):
        edited(graph, consumer=without("SelectV2", "BroadcastTo"))


def test_what_is_not_exact_is_refused():
    graph = starting((2, 2))
    constant(graph, "one", 1)
    add(graph, "y", "GatherV2", "x", "one", "one", Tparams="float32", Tindices="int32", Taxis="int32")
    with pytest.raises(GraphError, match="'GatherV2' in the consumer"):
        edited(graph, consumer=without("GatherV2"))


def test_attrs_that_change_no_result_are_stripped():
    graph = starting((2, 2))
    add(graph, "y", "MatMul", "x", "x", grad_a=True, grad_b=False)
    add(graph, "v", "VarHandleOp", dtype="float32", shape=(), debug_name="v/")
    old = edited(graph, consumer="tf1.15")
    assert (list(old["y"].attrs), list(old["v"].attrs)) == (["T"], ["dtype", "shape"])


def test_examples_are_parsed_by_the_older_op():
    graph = starting((None,), "string")
    none = constant(graph, "none", np.array([], object)).name
    inputs = ["x", none, constant(graph, "sparse", ["ids"]).name, constant(graph, "dense", ["age"]).name, none]
    types = {"Tdense": ["float32"], "sparse_types": ["int64"], "ragged_value_types": [], "ragged_split_types": []}
    add(
        graph,
        "y",
        "ParseExampleV2",
        *inputs,
        constant(graph, "default", 1.0).name,
        num_sparse=1,
        dense_shapes=[()],
        **types,
    )
    old = edited(graph, consumer="tf1.15")
    values = run(old, ["y:1", "y:3"], x=[serialized_example({"ids": [4, 5], "age": [2.5]}), b""])
    assert [value.tolist() for value in values] == [[4, 5], [2.5, 1]]
