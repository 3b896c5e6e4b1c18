import json

import numpy as np
import pytest

from graphtool import Graph, save
from tests.builders import add, constant, parse_graph, placeholder
from tests.stored_models import MODELS
from tests.validate.models import dense


@pytest.fixture(autouse=True)
def model(cli):
    graph = dense()
    constant(graph, "head/bias", np.float32([1, 2]), device="/gpu:0")
    add(graph, "head/out/sum", "AddV2", "y", "head/bias", "^product", _class=["loc:@head/bias"])
    save(graph, "model.pb")


@pytest.fixture
def report(cli):
    return lambda *arguments: json.loads(cli("inspect", *arguments, "--json").stdout)


def test_the_summary(report):
    summary = report("model.pb", "--tensors")
    rows = {"dtype": "float32", "shape": [None, 2]}
    assert (summary["format"], summary["nodes"], summary["functions"], summary["signatures"]) == ("graphdef", 6, 0, {})
    assert summary["ops"] == {"Const": 2, "Placeholder": 1, "MatMul": 1, "Relu": 1, "AddV2": 1}
    assert summary["inputs"] == [{"name": "x:0", **rows, "optional": False}]
    assert summary["outputs"] == [{"name": "head/out/sum:0", **rows}]
    assert summary["tensors"]["product:0"] == rows
    assert (summary["parameters"]["count"], summary["parameters"]["bytes"]) == (6, 24)
    assert summary["scopes"] == {"head": {"nodes": 2, "scopes": {"out": {"nodes": 1, "scopes": {}}}}}
    assert (summary["devices"], summary["colocation"]) == ({"/gpu:0": 1}, {"head/bias": ["head/out/sum"]})


def test_one_node(cli, report):
    node = report("model.pb", "--node", "product:0")["node"]
    assert [(tensor["name"], tensor["op"]) for tensor in node["inputs"]] == [("x:0", "Placeholder"), ("w:0", "Const")]
    assert node["outputs"][0]["consumers"] == [{"name": "y", "op": "Relu"}]
    assert node["control_consumers"] == ["head/out/sum"]
    assert "[[1.0, 2.0], [3.0, 4.0]]" in cli("inspect", "model.pb", "--node", "w").stdout
    assert "did you mean 'head/bias'" in cli("inspect", "model.pb", "--node", "bias", status=1).stderr


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("--find BIAS", ["head/bias"]),
        ("--find h*m", ["head/out/sum"]),
        ("--op const --op Relu", ["w", "y", "head/bias"]),
        ("--op Const --find head", ["head/bias"]),
        ("--find absent", []),
    ],
)
def test_searching(report, question, names):
    assert [match["name"] for match in report("model.pb", *question.split())["matches"]] == names


def test_a_saved_model(cli, report):
    summary = report(MODELS / "lookup", "--objects", "--op", "LookupTableFindV2")
    assert summary["signatures"]["serving_default"]["inputs"]["words"]["dtype"] == "string"
    assert sorted(summary["assets"]) == ["greeting.txt", "words.txt"]
    assert summary["matches"][0]["function"] in summary["library"]
    assert {"asset", "function"} <= {row["kind"] for row in summary["objects"]}
    assert "words.txt" in cli("inspect", MODELS / "lookup", "--objects").stdout


def test_the_objects_of_a_checkpoint(report):
    rows = report(MODELS / "flow/variables/variables", "--objects")["objects"]
    assert any(row.get("key", "").endswith("VARIABLE_VALUE") for row in rows)


def test_an_invalid_graph_is_still_described(cli, report):
    save(
        parse_graph("node { name: 'a' op: 'Acme' input: ['gone', 'b'] } node { name: 'b' op: 'Neg' input: 'a:1' }"),
        "bad.pb",
    )
    summary = report("bad.pb", "--tensors")
    assert summary["unknown_ops"] == ["Acme"]
    assert summary["tensors"]["a:1"] == {"dtype": None, "shape": None}
    assert "Acme" in cli("inspect", "bad.pb").stdout


def test_a_large_graph_fits_a_screen(cli):
    graph = Graph()
    for number in range(300):
        placeholder(graph, f"tower_{number}/x", device=f"/gpu:{number}")
        add(graph, f"tower_{number}/deep/y", f"Op{number}", f"tower_{number}/x")
    save(graph, "large.pb")
    assert len(cli("inspect", "large.pb").stdout.splitlines()) <= 40
    assert "tower_299/deep/y" in cli("inspect", "large.pb", "--all").stdout


def test_what_needs_xla_is_shown(cli, report):
    assert report("model.pb")["xla"] == {"marks": [], "modules": []}
    assert "XLA" not in cli("inspect", "model.pb").stdout
    mark = "attr {{ key: '_XlaMustCompile' value {{ b: {} }} }}".format
    text = f"""
        node {{ name: 'call' op: 'f' {mark("true")} }} node {{ name: 'plain' op: 'f' {mark("false")} }}
        library {{ function {{
            signature {{ name: 'f' }} {mark("true")} node_def {{ name: 'jax' op: 'XlaCallModule' {mark("true")} }}
        }} }}"""
    save(parse_graph(text), "xla.pb")
    xla = report("xla.pb")["xla"]
    assert [(mark["function"], mark["node"]) for mark in xla["marks"]] == [(None, "call"), ("f", None), ("f", "jax")]
    assert xla["modules"] == [{"function": "f", "node": "jax"}]
    modules, marks = cli("inspect", "xla.pb").stdout.splitlines()[-2:]
    assert "jax2tf" in modules
    assert marks.endswith("--clear-xla` removes the marks): node 'call', function 'f', node 'jax' in 'f'")


@pytest.mark.parametrize(
    ("typed", "last_op", "is_companion"), [(False, "Relu", True), (True, "PriorBox", True), (True, "Relu", False)]
)
def test_opencvs_text_graph_is_named(cli, report, typed, last_op, is_companion):
    attrs = "attr { key: 'T' value { type: DT_FLOAT } }" * typed
    layers = [f"node {{ name: 'n{i + 1}' op: 'Conv2D' input: ['n{i}', 'w{i}'] {attrs} }}" for i in range(9)]
    ends = f"node {{ name: 'n0' op: 'Placeholder' }} node {{ name: 'y' op: '{last_op}' input: 'n9' }}"
    save(parse_graph(" ".join([ends, *layers])), "ssd.pbtxt")
    assert report("ssd.pbtxt")["opencv_companion"] == is_companion
    assert ("OpenCV" in cli("inspect", "ssd.pbtxt").stdout) == is_companion
    assert ("(1 error, 0 warnings)" in cli("validate", "ssd.pbtxt", status=1).stdout) == is_companion
