"""`edit` on whole models: the values that users type, state, and what cannot be written."""

from pathlib import Path

import numpy as np
import pytest

from graphtool import load, save
from graphtool.graph.xla import xla_marks
from graphtool.model.assets import asset_paths
from graphtool.model.object_graph.traces import remember
from graphtool.opdefs.values import encode_value
from tests.edited_models import X, call, exported, has_own_function
from tests.stored_models import MODELS


def test_a_key_or_a_layer_names_a_node_in_every_option(cli, tmp_path):
    exported(tmp_path)
    cli(
        "edit", "source", "--set-shape", "x=2,2", "--set-attr", "total.keep_dims=false", "--bypass", "hidden", "-o", "m"
    )
    assert call(load("m"), x=X)["y"].tolist() == [4.5, 4]
    cli("edit", "source", "--signature", "other", "--fix", "x=[[1, 1]]", "-o", "m")
    assert call(load("m"), "other")["y"].tolist() == [[1, 2]]


@pytest.mark.parametrize("value", ["[2, 0]", "value.npy"])
def test_a_variable_gets_a_value_and_the_object_stays(cli, tmp_path, value):
    exported(tmp_path)
    np.save("value.npy", [2.0, 0.0])
    cli("edit", "source", "--set-variable", f"a={value}", "-o", "m")
    assert call(load("m"), x=X)["y"].tolist() == [[9, 0]]
    assert has_own_function(load("m"))


def test_an_asset_is_replaced(cli):
    Path("greeting.txt").write_text("good day")
    cli("edit", MODELS / "lookup", "--asset", "greeting.txt", "-o", "m")
    assets = {path.name: path.read_text() for path in asset_paths(load("m")).values()}
    old = {path.name: path.read_text() for path in asset_paths(load(MODELS / "lookup")).values()}
    assert assets == old | {"greeting.txt": "good day"} != old


def test_xla_marks_go_from_nodes_functions_and_objects(cli, tmp_path):
    model = exported(tmp_path)
    functions = [model.library[name] for name in model.library]
    for function in functions:
        for attr in ("_XlaMustCompile", "_noinline"):
            function.header.attr[attr].CopyFrom(encode_value(True))
    for body in (model, *(function.body for function in functions)):
        for node in (node for node in body if node.op.endswith("Call") or node.op == "Identity"):
            body.update_node(node, attrs=node.attrs.updated({"_XlaMustCompile": True}))
    (serve,) = (item.function for item in model.meta.object_graph_def.nodes if item.HasField("function"))
    serve.function_spec.jit_compile = 1
    remember(model)
    save(model, "marked")
    assert {mark.node is None for mark in xla_marks(load("marked"))} == {True, False}
    cli("edit", "marked", "--clear-xla", "--check", "-o", "m")
    cleared = load("m")
    assert has_own_function(cleared)
    assert not list(xla_marks(cleared))
    assert not any("_noinline" in cleared.library.definition(name).attr for name in cleared.library)
    assert not any(item.function.function_spec.jit_compile for item in cleared.meta.object_graph_def.nodes)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--set-variable a=[1,2,3] -o m", 1, "shape [3], but the variable has [2]"),
        ('--set-variable a=["x","y"] -o m', 1, "the variable holds float32"),
        ("--set-variable x=[[1,2]] -o m", 1, "no variable"),
        ("--set-variable a=[1,2] -o m.pb", 2, "a GraphDef holds no variable's value"),
        ("--asset source/saved_model.pb -o m", 1, "no asset or path"),
        ("--asset absent.txt -o m.meta", 2, "only a SavedModel holds assets"),
        ("--decode-images x=0 -o m", 2, "'0' is not a range"),
        ("--signature absent --clear-xla -o m", 1, "no signature 'absent'"),
        ("--signature other -o m", 2, "name at least one edit"),
    ],
)
def test_nothing_is_written_after_a_mistake(cli, tmp_path, options, status, message):
    exported(tmp_path)
    assert message in cli("edit", "source", *options.split(), status=status).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["source"]
