"""The first view is the model."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from graphtool import Graph, GraphError, draw, inspection, load
from graphtool.graph.calls import callee
from graphtool.model.state import set_variable
from graphtool.view import flattening
from graphtool.view.costs import Cost, total
from tests import costly_files
from tests.builders import add, constant, parse_graph, placeholder
from tests.view.pictures import CALLER, arrows, boxes, lines, network, served, trained

SAMPLES = Path(__file__).parents[2] / "samples" / "models"
MODELS = sorted(path.parent for path in Path(__file__).parents[1].glob("models/*/saved_model.pb"))


def test_a_signature_is_drawn_from_its_inputs_through_its_layers():
    picture = draw(served())
    assert set(arrows(picture)) == {
        ("serving_x", "first/MatMul"),
        ("second/MatMul", "second/act"),
        ("first/MatMul", "first/act"),
        ("first/act", "second/MatMul"),
        *(edge for x in ("first", "second") for edge in (("kernel", f"{x}/read"), (f"{x}/read", f"{x}/MatMul"))),
    }
    assert lines(picture, "serving_x") == ["serving_x", "Placeholder", "input pixels"]
    assert lines(picture, "second/act") == ["act", "Relu", "output scores", "→ float32[?,4]"]
    assert picture.notes[:2] == ["signature serving_default, with 1 more besides", "2 nodes set aside"]


def test_another_signature_or_the_stored_graph_is_drawn_on_request():
    assert set(boxes(draw(served(), signature="other"))) == {"serving_x", "doubled"}
    assert set(boxes(draw(served(), stored=True))) == {"serving_x", "call", "count", "doubled"}
    with pytest.raises(GraphError, match="no signature 'absent'"):
        draw(served(), signature="absent")


def test_a_layer_of_the_model_can_be_expanded():
    assert "serving_x" in boxes(draw(served(), expand="first"))


@pytest.mark.parametrize("name", ["second/act", "call/second/call/act:0", "scores"])
def test_a_neighbourhood_is_drawn_across_calls(name):
    assert set(boxes(draw(served(), around=name, radius=2))) == {
        "second/act",
        "second/MatMul",
        "second/read",
        "first/act",
    }


def test_a_node_that_is_executed_twice_is_drawn_in_its_function():
    assert draw(served(), around="act").notes[0] == "function layer"


def test_a_scope_means_the_layer_rather_than_its_variables():
    graph = load(SAMPLES / "features")
    assert [name.rpartition("/")[2] for name in boxes(draw(graph, scope="hidden"))][:3] == ["MatMul", "BiasAdd", "Relu"]
    assert "hidden/kernel" in boxes(draw(graph, scope="hidden", stored=True))


def test_a_retrained_variable_is_marked():
    earlier, graph = load(SAMPLES / "features"), load(SAMPLES / "features")
    assert "no node here differs" in draw(graph, against=earlier).notes
    set_variable(graph, graph["hidden/bias"], np.full(32, 7, np.float32))
    picture = draw(graph, against=earlier)
    assert {name: box.change for name, box in boxes(picture).items() if box.change} == {"hidden/bias": "changed"}
    assert lines(picture, "hidden/bias")[-1].startswith("32 of 32 values differ by up to ")


def test_a_damaged_checkpoint_is_named_and_the_rest_is_compared(tmp_path):
    folder = shutil.copytree(SAMPLES / "features", tmp_path / "model")
    (folder / "variables" / "variables.index").write_bytes(b"damaged")
    picture = draw(load(folder), against=load(SAMPLES / "features"))
    assert picture.notes[-1].startswith("the variables' values were not compared")


def test_a_variable_that_is_read_through_its_handle_shows_its_shape():
    graph = Graph()
    placeholder(graph, "ids", (None,), "int32")
    add(graph, "embeddings", "VarHandleOp", dtype="float32", shape=(50, 8))
    add(graph, "rows", "ResourceGather", "embeddings", "ids", dtype="float32")
    assert "embeddings: float32[50,8] variable" in lines(draw(graph), "rows")


def test_without_a_signature_initializers_are_set_aside_and_a_variable_is_a_line():
    picture = draw(trained())
    assert list(boxes(picture)) == ["x", "y"]
    assert lines(picture, "y")[2:5] == ["output", "w: float32[4,2]", "16 FLOPs, 8 parameters"]
    assert picture.notes == ["3 nodes set aside"]


def test_a_faulty_node_is_not_set_aside_by_a_guess():
    graph = trained()
    add(graph, "stray", "NoOp", "w/read")
    assert boxes(draw(graph))["stray"].severity == "error"


def test_a_fault_among_the_gradients_is_only_named():
    graph = trained()
    add(graph, "gradients/y_grad/Neg", "Neg", "y", "y", T="float32")
    add(
        graph,
        "update",
        "ApplyGradientDescent",
        "w",
        constant(graph, "rate", np.float32(1)).name,
        "gradients/y_grad/Neg",
    )
    picture = draw(graph)
    assert list(boxes(picture)) == ["x", "y"]
    assert picture.notes[-1].startswith("1 error elsewhere")


def test_a_node_that_only_one_version_serves_is_not_called_added():
    earlier, graph = trained(), trained()
    add(graph, "z", "Neg", "y")
    graph.update_node(graph["init"], device="/cpu:0")
    picture = draw(graph, against=earlier)
    assert {name: box.change for name, box in boxes(picture).items()} == {"x": "", "y": "", "z": "added"}
    assert "3 nodes set aside, with differences in 1" in picture.notes


def test_recursive_malformed_and_oversized_calls_stay_closed(monkeypatch):
    recursive = CALLER.replace('op: "AddV2" input: "a"', 'op: "double_1"').replace("sum:z:0", "sum:out:0")
    assert "calls double_1" in lines(draw(parse_graph(recursive), faults=False), "sum")
    assert "call" in boxes(draw(parse_graph(CALLER.replace('input: "x"', "")), faults=False))
    monkeypatch.setattr(flattening, "MOST_OPENED_NODES", 12)
    assert {"first/MatMul", "second/call"} <= set(boxes(draw(served())))


@pytest.mark.parametrize("make", [costly_files.doubling_calls, costly_files.doubling_calls_of_a_wide_node])
def test_a_small_file_opens_into_few_nodes_and_edges(make, monkeypatch):
    monkeypatch.setattr(flattening, "_FREE_NODES", 100)
    opened = draw(make(8), faults=False)._scene.graph
    assert sum(1 + len(node.inputs) for node in opened) < 1500
    assert any(map(callee, opened))


@pytest.mark.parametrize("make", [served, network, trained, *(lambda path=path: load(path) for path in MODELS)])
def test_the_costs_add_up_to_those_of_inspect(make):
    graph = make()
    scene = draw(graph)._scene
    wanted = inspection.cost(graph, signature=scene.model.signature)
    assert total(item.cost for item in scene.items.values() if item.cost)[:2] == (wanted["flops"], wanted["parameters"])


@pytest.mark.parametrize(
    ("cost", "text"),
    [
        (Cost(1, 0), "1 FLOP"),
        (Cost(999_960, 12_345), "1.00M FLOPs, 12.3k parameters"),
        (Cost(250 * 10**9, 0, True), "over 250G FLOPs"),
        (Cost(10**21), "1.00e21 FLOPs"),
    ],
)
def test_a_cost_has_three_digits(cost, text):
    assert cost.text() == text
