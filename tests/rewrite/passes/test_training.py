import pytest

from graphtool import edited, optimize
from graphtool.validate import validate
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


def old_dropout(order=1):
    graph = with_noise()
    constant(graph, "keep_prob", 0.5)
    constant(graph, "two", 2.0)
    add(graph, "mask", "Floor", add(graph, "sum", "Add", *["keep_prob", "noise"][::order]).name)
    add(graph, "scaled", "Mul", *["x", "two"][::order])
    add(graph, "y", "Mul", *["scaled", "mask"][::order])
    return graph


@pytest.mark.parametrize("order", [1, -1])
def test_the_check_and_the_pass_see_dropout_in_either_order(order):
    graph = old_dropout(order)
    assert [finding.code for finding in validate(graph)] == ["training-mode"]
    assert inputs_of(optimize(graph, "y", passes=["drop-dropout"])["y"]) == ["x:0"]


@pytest.mark.parametrize("fed", ["scaled", "mask", "sum", "noise"])
def test_dropout_stays_where_a_part_of_it_is_fed(fed):
    assert optimize(old_dropout(), "y", inputs=[fed], passes=["drop-dropout"])["y"].op == "Mul"


def test_the_data_is_never_taken_for_the_factor():
    graph = with_noise()
    placeholder(graph, "keep_prob", ())
    add(graph, "mask", "Floor", add(graph, "sum", "Add", "keep_prob", "noise").name)
    add(graph, "scaled", "Mul", add(graph, "part", "RealDiv", "x", "keep_prob").name, constant(graph, "c", 3.0).name)
    add(graph, "y", "Mul", "scaled", "mask")
    assert "mask" in optimize(graph, "y", passes=["drop-dropout"])
