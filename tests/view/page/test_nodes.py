"""The page's data, without a browser."""

import json
from pathlib import Path

import numpy as np
import pytest

from graphtool import Graph, GraphError, Session, draw, inspection, load
from graphtool.model.names import Names
from graphtool.view import flattening
from graphtool.view.page import scenes, weights
from tests import costly_files
from tests.builders import constant, parse_graph
from tests.view.page.reading import data_of
from tests.view.pictures import network, served

MODELS = Path(__file__).parents[2] / "models"


def weight_of(value):
    graph = Graph()
    constant(graph, "w", value)
    return data_of(draw(graph))["weights"][0]


@pytest.mark.parametrize("model", [None, "flow", "lookup"])
def test_every_name_to_copy_means_its_node_and_counts_are_those_of_inspect(model):
    graph = served() if model is None else load(MODELS / model)
    data, names, summary = data_of(draw(graph)), Names(graph), inspection.summarize(graph)
    for node in (node for node in data["nodes"] if "boundary" not in node):
        stored = data["nodes"][node["stored"]] if "stored" in node else node
        body = data["bodies"][stored["body"]]
        places = names.places(node.get("reference", node["name"]) + ":0")
        function = body["name"] if body["kind"] == "function" else None
        assert {(each.node.name, each.node.graph.function_name) for each in places} == {(stored["name"], function)}
        assert len(places) == 1 or "stored" not in node
    sizes = {body["name"]: body["size"] for body in data["bodies"] if body["kind"] == "function"}
    assert sizes == {name: function["nodes"] for name, function in summary["library"].items()}
    assert [body["size"] for body in data["bodies"] if body["kind"] == "stored"] == [summary["nodes"]]
    assert f"execute {summary['executed']['nodes']:,} nodes" in data["facts"][1]
    assert not any(internal in json.dumps(data) for internal in ("Retval", '"_Arg'))


def test_a_large_weight_has_statistics_and_a_histogram(monkeypatch):
    monkeypatch.setattr(weights, "_BLOCK", 100)
    values = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    weight = weight_of(np.array([*values, np.nan, np.inf], np.float32))
    assert weight["bins"] == np.histogram(values.astype(np.float64), 32)[0].tolist()
    figures = {"not finite": 2, "min": values.min(), "max": values.max(), "mean": values.mean(), "std": values.std()}
    assert {name: float(text) for name, text in weight["figures"].items()} == pytest.approx(
        figures | {"zeros": 0}, 1e-4
    )


@pytest.mark.parametrize("value", [np.full(40, np.nan), np.zeros(40, np.int8), np.zeros((0, 3)), np.ones(40, complex)])
def test_a_weight_without_a_spread_has_no_histogram(value):
    weight = weight_of(value)
    assert (weight["size"], "bins" in weight) == (value.size, False)


def test_variables_show_the_values_in_the_checkpoint():
    graph = load(MODELS / "resource/model.meta")
    data = data_of(draw(graph))
    variables = [node for node in data["nodes"] if node["op"] == "VarHandleOp" and node["body"] == 0]
    assert variables
    for node in variables:
        shown = list(map(float, data["weights"][node["weight"]]["values"]))
        assert shown == pytest.approx(np.ravel(Session(graph).run(node["name"]))[: len(shown)], 1e-4)


def test_a_weight_that_cannot_be_read_says_why():
    assert "no checkpoint" in data_of(draw(served()))["weights"][0]["problem"]
    huge = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } float_val: 1 }"
    graph = parse_graph(f'node {{ name: "w" op: "Const" attr {{ key: "value" value {{ {huge} }} }} }}')
    assert "at most 1 GiB" in data_of(draw(graph))["weights"][0]["problem"]


def test_signatures_share_the_room_for_opened_calls(monkeypatch):
    monkeypatch.setattr(flattening, "_FREE_NODES", 50)
    data = data_of(draw(costly_files.many_signatures(count=10, levels=6), faults=False))
    assert len(data["signatures"]) == 10
    assert 2 <= sum(body["kind"] == "model" for body in data["bodies"]) <= 3


def test_too_many_nodes_are_refused(monkeypatch):
    monkeypatch.setattr(scenes, "MOST_NODES", 5)
    with pytest.raises(GraphError, match="at most 5 nodes"):
        draw(network()).html()
    assert "<html" in draw(network(), scope="layer0").html()
