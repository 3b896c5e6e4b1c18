import pytest

from tests.builders import placeholder
from tests.export.fusions.formulas import built, normal, ops_of
from tests.export.harness import exported_ops
from tests.flow_builders import Flow

ROWS = "Reshape", "x", [-1, 4]


def tensordot(sizes, rows=ROWS):
    return "Reshape", ("MatMul", rows, normal(4, 5)), sizes


def leading(axes, of="x"):
    types = dict.fromkeys(("Tparams", "Tindices", "Taxis"), "int32")
    return "ConcatV2", ("GatherV2", ("Shape", of), axes, 0, types), [5], 0, {"N": 2}


def test_a_dense_layer_on_a_sequence_is_one_product():
    assert ops_of(tensordot([-1, 3, 5]), (2, 3, 4)) == {"MatMul": 1}
    assert ops_of(("Reshape", ("MatMul", ROWS, normal(5, 4), {"transpose_b": True}), [-1, 3, 5]), (2, 3, 4)) == {
        "MatMul": 1
    }


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        (tensordot([3, -1, 5]), (2, 3, 4)),
        (tensordot([-1, 5, 3]), (2, 3, 4)),
        (tensordot([-1, 15]), (2, 3, 4)),
        (tensordot([-1, 3, 5]), (2, 3, 8)),
    ],
)
def test_other_reshapes_stay(formula, shape):
    assert ops_of(formula, shape)["Reshape"] == 2


@pytest.mark.parametrize(
    ("sizes", "is_fused"),
    [(leading([0, 1]), True), (leading([1, 0]), False), (leading([0, 1], ("Transpose", "x", [1, 0, 2])), False)],
)
def test_sizes_that_are_read_at_run_time_must_be_those_of_the_input(sizes, is_fused):
    flow = Flow()
    placeholder(flow.graph, "x", (None, None, 4))
    result = built(flow, tensordot(sizes, ("Reshape", ("Transpose", "x", [0, 1, 2]), [-1, 4])), {})
    ops = exported_ops(flow.graph, [f"{result}:0"], {"x": normal(2, 3, 4)}, {"x": normal(0, 3, 4)})
    assert (ops == {"MatMul": 1}) is is_fused


@pytest.mark.parametrize(("order", "transposes"), [([0, 1, 3, 2], 2), ([1, 0, 3, 2], 3)])
def test_attention_scores_are_not_transposed(order, transposes):
    keys, queries = (("Transpose", (op, "x"), [0, 2, 1, 3]) for op in ("Tanh", "Sigmoid"))
    scores = "Transpose", ("BatchMatMulV2", keys, queries, {"adj_y": True}), order
    assert ops_of(scores, (2, 3, 4, 5))["Transpose"] == transposes
