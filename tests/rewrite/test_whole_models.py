"""Freezing and optimizing a SavedModel, by the names that its users know."""

import pytest

from graphtool.checkpoint.reader import Checkpoint
from graphtool.formats.reading import load
from graphtool.formats.writing import save
from graphtool.graph.graph import Graph
from graphtool.model.assets import set_asset
from graphtool.model.serving import add_signature
from graphtool.model.signatures import served_nodes, signature_keys
from graphtool.ops.traits import CALLS
from graphtool.rewrite.freezing.freeze import freeze
from graphtool.rewrite.optimize import optimize
from graphtool.runtime.session import Session
from tests.builders import add, constant
from tests.layered_model import layered_model, variable
from tests.stored_models import assert_answers, load_model


def saved(graph, path):
    save(graph, path, to="savedmodel")
    return load(path)


@pytest.mark.parametrize(("name", "value"), [("hidden/Mul", [2, -3]), ("scores", [-2, 0]), ("hidden/kernel", [2, -3])])
def test_a_frozen_graph_gives_an_output_under_the_name_that_was_typed(name, value):
    bare = Graph.from_graph_def(freeze(layered_model(), [name]).as_graph_def())
    feeds = {"serving_x": [1, 1]} if "serving_x" in bare else {}
    assert Session(bare).run(f"{name}:0", feeds).tolist() == value


def test_a_frozen_saved_model_leaves_the_checkpoint_behind(tmp_path):
    frozen = saved(freeze(saved(layered_model(), tmp_path / "model")), tmp_path / "frozen")
    assert Session(frozen).run("scores", {"pixels": [1, 1]}).tolist() == [-2, 0]
    assert not list((tmp_path / "frozen").glob("variables/*"))


def test_a_frozen_model_carries_an_asset_that_was_set_in_memory(tmp_path):
    graph = Graph()
    constant(graph, "path", b"/gone/notes.txt")
    add(graph, "text", "ReadFile", "path")
    add_signature(graph, {}, {"text": "text"})
    (tmp_path / "notes.txt").write_text("hello")
    set_asset(graph, tmp_path / "notes.txt")
    frozen = saved(freeze(graph), tmp_path / "frozen")
    (tmp_path / "notes.txt").unlink()
    assert Session(frozen).run("text:0") == b"hello"


def test_optimize_keeps_one_signature_and_a_layer_of_it():
    graph = optimize(layered_model(), ["again/net/hidden/Mul"], signature="twice")
    assert signature_keys(graph) == ["twice"]
    values = Session(graph).run(["end", "again/net/hidden/Mul:0"], {"start": [-1, -1]})
    assert [value.tolist() for value in values] == [[0, -9], [0, 9]]


@pytest.mark.parametrize("passes", [["drop-unused-variables"], ["default", "drop-unused-variables"]])
def test_an_unused_variable_leaves_the_graph_and_the_checkpoint(tmp_path, passes):
    graph = layered_model()
    variable(graph, "slot", [5.0, 6.0])
    lean = saved(optimize(saved(graph, tmp_path / "model"), passes=passes), tmp_path / "lean")
    keys = [[key for key in Checkpoint(tmp_path / name).entries if "slot" in key] for name in ("model", "lean")]
    assert [len(each) for each in keys] == [1, 0]
    assert "slot" not in lean
    assert Session(lean).run("scores", {"pixels": [1, 1]}).tolist() == [-2, 0]


def test_calls_of_the_objects_functions_are_inlined_when_the_pass_is_named(tmp_path):
    graph = saved(optimize(load_model("flow"), passes=["inline-calls"]), tmp_path / "inlined")
    assert not [node for node in served_nodes(graph) if node.op in CALLS]
    assert_answers("flow", graph, Session(graph).run)
