import pytest

from graphtool import edited, optimize
from tests.builders import add, constant, placeholder
from tests.rewriting import inputs_of, ops, run, starting


def with_noise():
    graph = starting()
    add(graph, "noise", "RandomUniform", add(graph, "shape", "Shape", "x").name, dtype="float32")
    return graph


def test_old_dropout_goes_with_its_placeholder():
    graph = with_noise()
    placeholder(graph, "keep_prob", ())
    add(graph, "mask", "Floor", add(graph, "sum", "Add", "keep_prob", "noise").name)
    add(graph, "y", "Mul", add(graph, "scaled", "RealDiv", "x", "keep_prob").name, "mask")
    assert list(optimize(graph, "y", passes=["drop-dropout"]).names) == ["x", "y"]
    assert "noise" in optimize(graph, "y")
    assert "noise" in optimize(edited(graph, fix={"keep_prob": 0.5}), "y")
    assert list(optimize(edited(graph, fix={"keep_prob": 1}), "y").names) == ["x", "y"]


@pytest.mark.parametrize(("scale", "is_dropout"), [(1.25, True), (3.0, False)])
def test_a_mask_is_dropout_only_with_its_scale(scale, is_dropout):
    graph = with_noise()
    add(graph, "mask", "GreaterEqual", "noise", constant(graph, "rate", 0.2).name)
    add(graph, "scaled", "Mul", "x", constant(graph, "scale", scale).name)
    add(graph, "y", "SelectV2", "mask", "scaled", constant(graph, "zero", 0.0).name, T="float32")
    assert (inputs_of(optimize(graph, "y", passes=["drop-dropout"])["y"]) == ["x:0"]) == is_dropout


def test_asserts_go_only_on_request():
    graph = starting(())
    add(graph, "positive", "Greater", "x", constant(graph, "zero", 0.0).name)
    add(graph, "check", "Assert", "positive", "x", T=["float32"])
    add(graph, "y", "Neg", add(graph, "finite", "CheckNumerics", "x", "^check", message="x").name)
    assert ops(optimize(graph, "y")) == ops(graph)
    small = optimize(graph, "y", passes=["default", "drop-asserts"])
    assert list(small.names) == ["x", "y"]
    assert run(small, x=-1) == 1


@pytest.mark.parametrize(
    ("name", "is_flag"), [("is_training", True), ("bn/keras_learning_phase", True), ("constrain", False)]
)
def test_flags_are_known_by_name(name, is_flag):
    graph = starting()
    placeholder(graph, name, None, "bool")
    add(graph, "switch", "Switch", "x", name)
    add(graph, "y", "Merge", "switch:0", add(graph, "noisy", "Sin", "switch:1").name, N=2)
    assert (len(optimize(graph, "y", passes=["default", "drop-training-flags"])) == 2) == is_flag
