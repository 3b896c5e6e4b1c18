import numpy as np
import pytest

from graphtool.diagnostics import GraphError
from graphtool.formats.writing import save
from graphtool.graph.graph import Graph
from graphtool.rewrite.check import check_rewrite
from graphtool.rewrite.freezing.freeze import freeze, freeze_with_report
from graphtool.tensors import dtypes
from tests.builders import add, constant, placeholder
from tests.layered_model import variable
from tests.rewriting import ops, run, weights

X = weights(3, 2, 2, 2)
MEAN, VARIANCE = [1.0, 2.0], [4.0, 9.0]
NORMALIZED = (X - MEAN) / np.sqrt(np.add(VARIANCE, 1e-3))


def model():
    """The variables' names are misleading, since they must not be what identifies them."""
    graph = Graph()
    placeholder(graph, "x", (None, 2, 2, 2))
    variable(graph, "moving_variance", MEAN, "VariableV2")
    variable(graph, "moving_mean", VARIANCE, "VariableV2")
    for name, value in {"decay": 0.1, "epsilon": 1e-3, "ones": [1.0, 1.0], "zeros": [0.0, 0.0]}.items():
        constant(graph, name, value)
    constant(graph, "empty", np.zeros(0, np.float32))
    return graph


def average(graph, target, statistic):
    add(graph, f"{target}/gap", "Sub", target, statistic)
    add(graph, f"{target}/step", "Mul", f"{target}/gap", "decay")
    add(graph, f"{target}/update", "AssignSub", target, f"{target}/step")


def fused(graph, data="x", name="y"):
    add(graph, name, "FusedBatchNorm", data, "ones", "zeros", "empty", "empty", epsilon=1e-3, is_training=True)
    return f"{name}:1", f"{name}:2"


def unfused(graph, axes=(0, 1, 2)):
    constant(graph, "axes", list(axes))
    add(graph, "mean", "Mean", "x", "axes", keep_dims=True)
    add(graph, "squares", "SquaredDifference", "x", "mean")
    add(graph, "variance", "Mean", "squares", "axes", keep_dims=True)
    add(graph, "padded", "AddV2", "variance", "epsilon")
    add(graph, "scale", "Rsqrt", "padded")
    add(graph, "centred", "Sub", "x", "mean")
    add(graph, "y", "Mul", "centred", "scale")
    return [add(graph, f"{name}/flat", "Squeeze", name).name for name in ("mean", "variance")]


def summed(graph):
    """Moments as a synchronized batch norm computes them, through the IdentityN of a custom gradient."""
    constant(graph, "axes", [0, 1, 2])
    constant(graph, "count", 12.0)
    add(graph, "square", "Square", "x")
    sums = [add(graph, f"{name}/sum", "Sum", name, "axes").name for name in ("x", "square")]
    add(graph, "shared", "IdentityN", *sums, T=[dtypes.float32] * 2)
    add(graph, "mean", "RealDiv", "shared:0", "count")
    add(graph, "second", "RealDiv", "shared:1", "count")
    add(graph, "mean/square", "Square", "mean")
    add(graph, "variance", "Sub", "second", "mean/square")
    add(graph, "padded", "AddV2", "variance", "epsilon")
    add(graph, "scale", "Sqrt", "padded")
    add(graph, "centred", "Sub", "x", "mean")
    add(graph, "y", "RealDiv", "centred", "scale")
    return "mean", "variance"


def trained(normalize):
    graph = model()
    for target, statistic in zip(("moving_variance", "moving_mean"), normalize(graph)):
        average(graph, target, statistic)
    return graph


@pytest.mark.parametrize("normalize", [fused, unfused, summed])
def test_a_batch_norm_reads_the_variables_that_average_its_statistics(normalize):
    frozen = freeze_with_report(trained(normalize), ["y"], inference=True)
    np.testing.assert_allclose(run(frozen.graph, x=X), NORMALIZED, rtol=1e-5, atol=1e-6)
    assert (frozen.warnings, frozen.always_trained, ops(frozen.graph)["Mean"]) == ([], True, 0)


@pytest.mark.parametrize("normalize", [fused, unfused, summed])
def test_a_batch_norm_whose_statistics_are_only_summed_is_refused(normalize):
    graph = model()
    for target, statistic in zip(("moving_variance", "moving_mean"), normalize(graph)):
        add(graph, f"{target}/sum", "AssignAdd", target, statistic)
    with pytest.raises(GraphError, match="no variable is updated with their moving average"):
        freeze(graph, ["y"], inference=True)


def test_two_averages_of_one_statistic_are_refused():
    graph = trained(fused)
    variable(graph, "renorm", MEAN, "VariableV2")
    average(graph, "renorm", "y:1")
    with pytest.raises(GraphError, match="several variables"):
        freeze(graph, ["y"], inference=True)


def test_an_average_that_is_debiased_into_another_variable_is_refused():
    graph = trained(fused)
    variable(graph, "debiased", MEAN, "VariableV2")
    add(graph, "scaled", "RealDiv", "moving_variance/update", "decay")
    add(graph, "store", "Assign", "debiased", "scaled")
    with pytest.raises(GraphError, match="only a step on the way to 'debiased'"):
        freeze(graph, ["y"], inference=True)


def test_a_layer_that_only_centres_its_batch_is_refused():
    with pytest.raises(GraphError, match="no known form"):
        freeze(trained(unfused), ["centred"], inference=True)


def test_a_layer_norm_stays():
    graph = model()
    unfused(graph, axes=[-1])
    np.testing.assert_array_equal(run(freeze(graph, ["y"], inference=True), x=X), run(freeze(graph, ["y"]), x=X))


def dropout(graph, data, name, scale="keep"):
    add(graph, "shape", "Shape", data)
    add(graph, "draw", "RandomUniform", "shape", dtype=dtypes.float32)
    add(graph, "shifted", "Add", "keep", "draw")
    add(graph, "mask", "Floor", "shifted")
    add(graph, "scaled", "RealDiv", data, scale)
    add(graph, name, "Mul", "scaled", "mask")


@pytest.mark.parametrize("training_port", [0, 1])
def test_a_flag_of_any_name_and_a_dropout_rate_go(training_port):
    graph = model()
    placeholder(graph, "mode", (), "bool")
    placeholder(graph, "keep", ())
    add(graph, "switch", "Switch", "x", "mode")
    fused(graph, f"switch:{training_port}", "batch")
    add(graph, "stored", "Neg", f"switch:{1 - training_port}")
    add(graph, "either", "Merge", "batch", "stored", N=2)
    dropout(graph, "either", "y")
    frozen = freeze_with_report(graph, ["y"], inference=True)
    np.testing.assert_array_equal(run(frozen.graph, x=X), -X)
    assert [node.name for node in frozen.graph if node.op == "Placeholder"] == ["x"]
    assert not frozen.always_trained
    assert check_rewrite(frozen.outcome).agreed == 1


@pytest.mark.parametrize("op", ["StopGradient", "EnsureShape"])
def test_a_flag_is_found_behind_any_op_that_hands_it_on(op):
    graph = model()
    placeholder(graph, "mode", (), "bool")
    add(graph, "same", op, "mode", **({"shape": ()} if op == "EnsureShape" else {}))
    add(graph, "switch", "Switch", "x", "same")
    fused(graph, "switch:1", "batch")
    add(graph, "stored", "Neg", "switch:0")
    add(graph, "y", "Merge", "batch", "stored", N=2)
    np.testing.assert_array_equal(run(freeze(graph, ["y"], inference=True), x=X), -X)


def test_a_mask_that_is_no_dropout_is_refused():
    graph = model()
    constant(graph, "keep", 0.5)
    dropout(graph, "x", "y", scale="decay")
    with pytest.raises(GraphError, match="no dropout of a known form"):
        freeze(graph, ["y"], inference=True)


def test_a_model_that_samples_stays_random_with_a_warning():
    graph = model()
    add(graph, "shape", "Shape", "x")
    add(graph, "y", "RandomStandardNormal", "shape", dtype=dtypes.float32)
    assert [each.code for each in freeze_with_report(graph, ["y"], inference=True).warnings] == ["training-mode"]


def test_the_command_does_not_check_against_a_model_that_always_trains(cli):
    save(trained(fused), "model.meta")
    options = ["freeze", "model.meta", "--output", "y", "--inference", "-o", "frozen.pb"]
    assert "always trains" in cli(*options, "--check", status=2).output
    assert "Used moving statistics: 'y'" in cli(*options).output
