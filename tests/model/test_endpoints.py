import numpy as np
import pytest

from graphtool.graph.graph import Graph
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


def classifier(source="x"):
    """Two layers that end in `logits/MatMul`, with labels and the axes for a total."""
    graph = Graph()
    if source == "x":
        placeholder(graph, "x", (None, 3))
    else:
        types = {"output_types": ["float32"] * 2, "output_shapes": [(None, 3)] * 2}
        add(graph, "iterator", "IteratorV2", shared_name="", container="", **types)
        add(graph, "IteratorToStringHandle", "IteratorToStringHandle", "iterator")
        add(graph, source, "IteratorGetNext", "iterator", **types)
    placeholder(graph, "labels", (None, 3))
    constant(graph, "axes", [0, 1])
    add(graph, "w", "VariableV2", dtype="float32", shape=(3, 3))
    add(graph, "hidden/MatMul", "MatMul", source, "w")
    add(graph, "logits/MatMul", "MatMul", "hidden/MatMul", "w")
    return graph


def chain(graph, start, steps):
    """Add a node for each `(name, op, *other inputs)`, which reads the one before."""
    for name, op, *others in steps:
        start = add(graph, name, op, start, *others).name


def trained(graph):
    add(graph, "gradients/MatMul_grad/MatMul", "MatMul", "hidden/MatMul", "labels")
    constant(graph, "rate", 0.1)
    add(graph, "step", "ApplyGradientDescent", "w", "rate", "gradients/MatMul_grad/MatMul")
    return graph


@pytest.mark.parametrize(
    ("steps", "prediction"),
    [
        ([("Softmax", "Softmax"), ("Log", "Log"), ("mul", "Mul", "labels")], "Softmax"),
        ([("Sub", "Sub", "labels"), ("Square", "Square")], "logits/MatMul"),
        ([("Tanh", "Tanh"), ("SquaredDifference", "SquaredDifference", "x")], "Tanh"),
        ([("add", "AddV2", "x"), ("sub", "Sub", "labels")], "add"),
        ([("Exp", "Exp"), ("price", "Identity"), ("sub", "Sub", "labels")], "price"),
        ([("Reshape", "Reshape", "axes"), ("xent", "SoftmaxCrossEntropyWithLogits", "labels")], "logits/MatMul"),
    ],
)
def test_the_prediction_comes_before_the_loss_that_alone_reads_it(steps, prediction):
    graph = classifier()
    chain(graph, "logits/MatMul", [*steps, ("loss", "Mean", "axes")])
    assert ends(graph) == (["x:0", "labels:0"], [f"{prediction}:0", "loss:0"])
    assert [tensor.name for tensor in Endpoints(graph).predictions()] == [f"{prediction}:0"]


def test_a_loss_without_labels_is_told_by_being_trained():
    graph = classifier()
    chain(graph, "logits/MatMul", [("Sigmoid", "Sigmoid"), ("Log", "Log"), ("total", "Sum", "axes")])
    assert ends(graph)[1] == ["total:0"]
    assert ends(trained(graph))[1] == ["Sigmoid:0", "total:0"]


def test_a_masked_prediction_is_no_loss():
    graph = classifier()
    add(graph, "mul", "Mul", "logits/MatMul", "labels")
    assert ends(graph)[1] == ["mul:0"]


def test_gradients_are_results_unless_they_train():
    graph = classifier()
    add(graph, "gradients/hidden/MatMul_grad/MatMul", "MatMul", "hidden/MatMul", "w")
    assert ends(graph)[1] == ["logits/MatMul:0", "gradients/hidden/MatMul_grad/MatMul:0"]
    add(graph, "force", "Neg", "gradients/hidden/MatMul_grad/MatMul")
    assert ends(graph)[1] == ["force:0", "logits/MatMul:0"]
    assert ends(trained(graph))[1] == ["logits/MatMul:0"]


def test_what_an_iterator_gives_is_an_input_and_its_handle_no_output():
    assert ends(classifier("next")) == (["next:0", "labels:0"], ["logits/MatMul:0"])


def test_sums_on_shapes_and_counters_are_no_outputs():
    graph = classifier()
    chain(graph, "logits/MatMul", [("Shape", "Shape"), ("doubled", "AddV2", "Shape")])
    add(graph, "counter", "VariableV2", dtype="int32", shape=())
    add(graph, "next_step", "AddV2", "counter", "counter")
    assert ends(graph)[1] == ["logits/MatMul:0"]


def test_a_statistic_for_a_summary_is_no_output():
    graph = classifier()
    constant(graph, "tag", "text")
    add(graph, "spread", "Max", "hidden/MatMul", "axes")
    add(graph, "summary", "ScalarSummary", "tag", "spread", T="float32")
    assert ends(graph)[1] == ["logits/MatMul:0"]


def test_a_layers_leftover_is_no_output_but_is_still_compared():
    graph = classifier()
    add(graph, "hidden/Tanh", "Tanh", "hidden/MatMul")
    add(graph, "hidden/embedding", "Tanh", "hidden/MatMul")
    assert ends(graph)[1] == ["logits/MatMul:0", "hidden/embedding:0"]
    assert Endpoints(graph).results()[-1].name == "hidden/Tanh:0"


def test_nothing_in_a_loop_or_a_branch_is_an_output():
    graph = dense()
    counting_loop(graph, "loop", "y", "x", "x")
    add(graph, "unused", "Neg", "loop/add")
    constant(graph, "flag", np.True_)
    add(graph, "switch", "Switch", "y", "flag")
    add(graph, "one_sided", "Neg", "switch:1")
    assert ends(graph)[1] == ["loop/exit:0"]


@pytest.mark.parametrize("noise", ["Placeholder", "VariableV2"])
def test_a_generators_sample_comes_first(noise):
    graph = classifier()
    add(graph, "z", noise, dtype="float32", shape=(2, 3))
    add(graph, "g", "VariableV2", dtype="float32", shape=(3, 3))
    twin = [("hidden_1/MatMul", "MatMul", "w"), ("logits_1/MatMul", "MatMul", "w")]
    chain(graph, "z", [("MatMul", "MatMul", "g"), ("Tanh", "Tanh"), *twin])
    assert ends(graph)[1][0] == "Tanh:0"


def test_weights_that_are_applied_to_their_own_result_make_no_sample():
    assert ends(classifier())[1] == ["logits/MatMul:0"]


def test_constant_labels_are_part_of_the_loss():
    graph = trained(classifier())
    add(graph, "ones_like", "OnesLike", "logits/MatMul")
    chain(graph, "logits/MatMul", [("logistic_loss/mul", "Mul", "ones_like"), ("Mean", "Mean", "axes")])
    assert ends(graph)[1] == ["logits/MatMul:0", "Mean:0"]


def test_a_penalty_on_a_hidden_layer_is_no_prediction_but_a_skip_connection_is():
    graph = trained(classifier())
    chain(graph, "hidden/MatMul", [("add_1", "AddV2", "rate"), ("penalty", "Sum", "axes")])
    chain(graph, "hidden/MatMul", [("mul", "Mul", "rate"), ("add", "AddV2", "logits/MatMul"), ("sub", "Sub", "labels")])
    chain(graph, "sub", [("Mean", "Mean", "axes"), ("loss", "AddV2", "penalty")])
    assert ends(graph)[1] == ["add:0", "loss:0"]


def test_a_dot_product_of_two_layers_is_a_prediction():
    graph = classifier()
    add(graph, "other/MatMul", "MatMul", "hidden/MatMul", "w")
    constant(graph, "axis", 1)
    product = [("mul", "Mul", "other/MatMul"), ("Sum", "Sum", "axis")]
    chain(graph, "logits/MatMul", [*product, ("sub", "Sub", "labels"), ("L2Loss", "L2Loss")])
    assert ends(graph)[1] == ["Sum:0", "L2Loss:0"]


@pytest.mark.parametrize(("updated", "expected"), [("centres", ["ArgMin:0", "inertia:0"]), ("tally", ["inertia:0"])])
def test_a_choice_is_a_cluster_index_if_it_moves_the_centres(updated, expected):
    graph = Graph()
    placeholder(graph, "x", (None, 3))
    constant(graph, "axis", 0)
    for name in ("centres", "tally"):
        add(graph, name, "VariableV2", dtype="float32", shape=None)
    chain(graph, "x", [("distance", "SquaredDifference", "centres"), ("ArgMin", "ArgMin", "axis")])
    add(graph, "inertia", "Min", "distance", "axis")
    add(graph, "sums", "SegmentMean", "x", "ArgMin")
    add(graph, "Assign", "Assign", updated, "sums")
    assert ends(graph)[1] == expected
