import pytest

from graphtool.model.endpoints import Endpoints
from tests.builders import add, constant, counting_loop, placeholder
from tests.stored_models import load_model
from tests.validate.models import dense, signature, with_meta


def ends(graph):
    endpoints = Endpoints(graph)
    return [tensor.name for tensor in endpoints.inputs()], [tensor.name for tensor in endpoints.outputs()]


@pytest.mark.parametrize(
    ("name", "op", "inputs"),
    [
        ("gradients/y_grad/ReluGrad", "ReluGrad", ["y", "y"]),
        ("w/Regularizer/l2_regularizer", "L2Loss", ["w"]),
        ("w/Initializer/zeros", "ZerosLike", ["w"]),
        ("save_1/Identity", "Identity", ["w"]),
        ("histogram", "HistogramSummary", ["tag", "y"]),
        ("cond/pred_id", "Identity", ["x"]),
        ("init", "NoOp", []),
    ],
)
def test_upkeep_is_no_output(name, op, inputs):
    graph = dense()
    constant(graph, "tag", "text")
    add(graph, name, op, *inputs)
    assert ends(graph) == (["x:0"], ["y:0"])


def test_a_loop_variable_that_nothing_reads_is_no_output():
    graph = dense()
    counting_loop(graph, "loop", "y", "x", "x")
    assert ends(graph)[1] == ["loop/exit:0"]
    add(graph, "loop/exit_1", "Exit", "loop/switch:0")
    add(graph, "z", "Neg", "loop/exit_1")
    assert ends(graph)[1] == ["z:0"]


def test_the_likeliest_come_first():
    graph = dense()
    add(graph, "weights_only", "Neg", "w")
    add(graph, "layer/inner/spare", "Neg", "x")
    add(graph, "optional", "PlaceholderWithDefault", "w", dtype="float32", shape=None)
    placeholder(graph, "unread")
    placeholder(graph, "z")
    add(graph, "sum", "AddV2", "z", "optional")
    placeholder(graph, "module/weights", dtype="resource")
    assert ends(graph) == (
        ["x:0", "z:0", "unread:0", "optional:0"],
        ["y:0", "sum:0", "layer/inner/spare:0", "weights_only:0"],
    )


@pytest.mark.parametrize(("declared", "expected"), [("x:0", ["x:0"]), ("", ["x:0"]), ("product:0", ["product:0"])])
def test_signatures_decide(declared, expected):
    graph = dense()
    placeholder(graph, "labels")
    add(graph, "loss", "Sub", "y", "labels")
    assert ends(with_meta(graph, signature(inputs=declared))) == (expected, ["y:0"])


def test_savers_and_assets_are_no_inputs():
    graph = load_model("lookup")
    assert ends(graph)[0] == ["serving_default_words:0"]
