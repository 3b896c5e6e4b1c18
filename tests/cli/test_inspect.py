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
