"""Graph.to_networkx and Graph.from_networkx."""

import copy
import json
import pickle
from pathlib import Path

import networkx
import numpy as np
import pytest

from graphtool import Graph, GraphError, Session, UsageError, load, proto, save, use_checkpoint
from graphtool.graph.wire import encode_graph
from graphtool.network.plain import packed
from graphtool.validate import validate
from tests import hostile_files
from tests.builders import add, constant, counting_loop, parse_graph, placeholder
from tests.layered_model import layered_model
from tests.stored_models import ANSWERS, MODELS, assert_answers, load_model
from tests.whole_models import X, dense_answer, dense_model, functions_of, served, word_model, written

SAMPLES = Path(__file__).parents[2] / "samples/models"
FILES = sorted(file for top in (MODELS, SAMPLES) for kind in ("pb", "pbtxt", "meta") for file in top.rglob(f"*.{kind}"))
BROKEN = r"""
node { name: "a" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: nan } } } }
node { name: "a" op: "Mine" input: "^gone" input: "a:0" input: "gone:3" input: "^a" input: "^a"
       attr { key: "T" value { type: DT_FLOAT_REF } } attr { key: "word" value { s: "float32" } }
       attr { key: "bytes" value { s: "\377\000" } } attr { key: "far" value { f: inf } } attr { key: "none" value {} }
       attr { key: "size" value { shape { dim { size: 2 name: "n" } } } } attr { key: "empty" value { list {} } }
       attr { key: "f" value { func { name: "f" attr { key: "T" value { placeholder: "T" } } } } } }
node { name: "a#1" op: "AddV2" input: "a" attr { key: "T" value { s: "float32" } }
       experimental_type { type_id: TFT_ANY } }
node { name: "b:1" op: "" }
node { name: "" input: "b:1:0" }
library { function { signature { name: "f" } } function { signature { name: "f" is_stateful: true } }
          gradient { function_name: "f" gradient_func: "g" } }
"""


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small():
    graph = Graph()
    placeholder(graph, "x", (None, 2))
    constant(graph, "two", 2.0)
    add(graph, "scaled", "Mul", "x", "two")
    add(graph, "y", "Sub", "scaled", "x", "^two")
    return graph


def through_json(network):
    text = json.dumps(networkx.node_link_data(pickle.loads(pickle.dumps(network))), allow_nan=False)
    return networkx.node_link_graph(json.loads(text))


def again(graph):
    return Graph.from_networkx(through_json(graph.to_networkx()))


@pytest.mark.parametrize("file", [file for file in FILES if file.name != "fingerprint.pb"], ids=lambda f: f.parent.name)
def test_a_stored_model_loses_nothing(file):
    graph = load(file)
    back = again(graph)
    assert (encode_graph(back), back.meta, back.origin) == (encode_graph(graph), graph.meta, graph.origin)


@pytest.mark.parametrize("make", [lambda: parse_graph(BROKEN), hostile_files.hostile_names, hostile_files.self_call])
def test_a_broken_graph_loses_nothing(make):
    assert encode_graph(again(make())) == encode_graph(make())
    save(make(), "graph.graphml")
    assert encode_graph(load("graph.graphml")) == encode_graph(make())


def test_unknown_fields_stay(small):
    message, unknown = small.as_graph_def(), b"\xf8\x07\x05"
    value = message.node[1].attr["value"]
    for part in (message, message.versions, message.node[0], message.node[2].attr["T"], value.tensor):
        part.MergeFromString(unknown)
    assert encode_graph(again(Graph.from_graph_def(message))).count(unknown) == 5


def test_the_data_is_what_one_would_write(small):
    network = small.to_networkx()
    assert type(network) is networkx.MultiDiGraph
    assert network.nodes["x"]["attrs"] == {"dtype": "float32", "shape": [None, 2]}
    assert network.nodes["two"]["attrs"]["value"] == {"tensor": {"dtype": "float32", "shape": [], "values": [2.0]}}
    assert (network.nodes["y"]["dtypes"], network.nodes["y"]["shapes"]) == (["float32"], [[None, 2]])
    assert list(network.in_edges("y", data="port")) == [("scaled", "y", 0), ("x", "y", 0), ("two", "y", -1)]
    network.nodes["y"]["attrs"]["T"] = "int32"
    assert network.nodes["scaled"]["attrs"]["T"] == "float32"


@pytest.mark.parametrize("name", ANSWERS)
def test_variables_and_assets_come_along(name):
    network = through_json(load_model(name).to_networkx())
    assert_answers(name, Graph.from_networkx(network), Session(network).run)
    assert validate(network) == validate(load_model(name))
    target = "out.meta" if load_model(name).origin.format == "metagraph" else "out"
    save(network, target)
    assert_answers(name, load(target), Session(load(target)).run)


def test_values_and_assets_that_were_given_later_come_along():
    assert served(written(again(layered_model())), pixels=[1, 1])["scores"].tolist() == [-2, 0]
    dense_model("other", 5)
    use_checkpoint(model := dense_model("model", 3), "other")
    np.testing.assert_array_equal(served(written(again(model)), x=X)["y"], dense_answer(X, 5))
    assert served(written(again(word_model("words", ["a", "b"])), "copy"), word=["b"])["index"] == [1]


def test_an_objects_own_functions_stay_only_while_they_are_true():
    network = dense_model("model", 3).to_networkx(inline=True)
    assert functions_of(written(network, "same")) == functions_of(load("model")) != []
    (relu,) = (name for name, op in network.nodes(data="op") if op == "Relu")
    network.nodes[relu]["op"] = "Neg"
    assert [warning.code for warning in save(network, "edited")] == ["lost-mention"]
    assert functions_of(load("edited")) == []
    np.testing.assert_array_equal(served(load("edited"), x=X)["y"], -6 * X)


def test_edits_take_effect(small):
    network = small.to_networkx()
    network.nodes["two"]["attrs"]["value"] = np.float32([1, 10])
    network.nodes["y"]["op"] = "Neg"
    network.remove_edge("x", "y")
    network.add_node("z", op="Cast", attrs={"SrcT": "float32", "DstT": "int32"})
    network.add_edge("y", "z")
    assert Session(network).run("z:0", {"x:0": [[1, 2]]}).tolist() == [[-1, -20]]


def test_a_network_can_be_written_from_nothing():
    network = networkx.DiGraph([("c", "n")])
    network.add_node("c", op="Const", attrs={"dtype": "int32", "value": 3})
    network.add_node("n", op="Neg", attrs={"T": "int32"})
    assert Session(network).run("n:0") == -3


def test_a_subgraph_gets_placeholders(small):
    part = Graph.from_networkx(small.to_networkx().subgraph(["y"]))
    assert {node.name: node.op for node in part} == {"scaled": "Placeholder", "x": "Placeholder", "y": "Sub"}
    assert part["scaled"].attrs["shape"] == (None, 2) and validate(part) == []
    network = small.to_networkx()
    network.remove_edge("x", "y")
    assert [tensor.name for tensor in Graph.from_networkx(network)["y"].inputs] == ["scaled:0", "x_cut:0"]


def test_a_part_of_a_saved_model_keeps_its_values():
    network = dense_model("model", 3).to_networkx(inline=True)
    (product,) = (name for name, op in network.nodes(data="op") if op == "Mul" and "hidden" in name)
    part = Graph.from_networkx(network.subgraph({product, *networkx.ancestors(network, product)}))
    assert "serving_default" not in part.meta.signature_def
    for model in (part, written(part)):
        np.testing.assert_array_equal(Session(model).run(f"{product}:0", {"serving_default_x:0": X}), 3 * X)


@pytest.mark.parametrize("name", ["ref", "flow"])
def test_renamed_nodes_keep_their_mentions(name):
    graph = Graph.from_networkx(networkx.relabel_nodes(load_model(name).to_networkx(), lambda old: f"new/{old}"))
    assert [finding.code for finding in validate(graph)] == [finding.code for finding in validate(load_model(name))]

    def run(fetches, feeds):
        renamed = "new/{}".format if name == "ref" else str
        return Session(graph).run({k: renamed(v) for k, v in fetches.items()}, {renamed(k): feeds[k] for k in feeds})

    assert_answers(name, graph, run)


def test_edges_can_be_left_out_but_then_it_is_another_graph(small):
    counting_loop(small, "loop", "two", "two", "two")
    assert not networkx.is_directed_acyclic_graph(small.to_networkx())
    assert networkx.is_directed_acyclic_graph(small.to_networkx(back_edges=False))
    network = small.to_networkx(control_edges=False)
    assert not network.has_edge("two", "y")
    with pytest.raises(GraphError, match="without its control edges"):
        Graph.from_networkx(network)
    del network.graph["left_out"]
    assert Graph.from_networkx(network)["y"].control_inputs == ()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda n: n.add_edge("scaeld", "y", slot=2), "scaeld.*no `op`"),
        (lambda n: n.add_node(3, op="NoOp"), "key must be its name"),
        (lambda n: n.add_edge("two", "y", slot=0), "both go to slot 0"),
        (lambda n: n.add_edge("two", "y", slot=10**12), "no edge goes to its slot 2"),
        (lambda n: n.add_edge("two", "y", slot=2, port=-2), "impossible"),
        (lambda n: n.add_edge("two", "y", slot="2"), "malformed"),
        (lambda n: n.add_edges_from([("two", "y"), ("x", "y")]), "have no `slot`"),
        (lambda n: n.nodes["y"].update(op=3), "`op` must be a string"),
        (lambda n: n.nodes["y"].update(device="\udc80"), "malformed"),
        (lambda n: n.nodes["y"].update(attrs=[1]), "`attrs` must be a dict"),
        (lambda n: n.nodes["y"]["attrs"].update(T="flaot32"), "attr 'T'.*flaot32"),
        (lambda n: n.nodes["y"]["attrs"].update(T={"a": 1, "b": 2}), "attr 'T'"),
        (lambda n: n.nodes["y"]["attrs"].update(k={"encoded": "?"}), "attr 'k'"),
        (lambda n: n.nodes["y"].update(extra=packed(proto.NodeDef(op="Sub", input=["x"]))), "would replace"),
        (lambda n: networkx.relabel_nodes(n, {"x": "two:1"}, copy=False), "another node or tensor"),
        (lambda n: n.graph.update(header=packed(proto.GraphDef(node=[{"name": "n"}]))), "hidden"),
        (lambda n: n.graph.update(format_version=2), "format version 2"),
        (lambda n: n.graph.update(versions=3), "malformed"),
        (lambda n: n.graph.update(files={"origin": {}}), "malformed"),
    ],
)
def test_a_bad_network_is_named(small, spoil, message):
    spoil(network := small.to_networkx())
    with pytest.raises(GraphError, match=message) as raised:
        Graph.from_networkx(network)
    assert raised.value.code == "bad-network"


def test_only_a_directed_network_will_do(small):
    for wrong in (small.to_networkx().to_undirected(), "graph.pb"):
        with pytest.raises(UsageError, match="MultiDiGraph"):
            Graph.from_networkx(wrong)


def test_a_write_to_the_live_view_is_an_error(small):
    view, x, scaled = small.as_networkx(), small["x"], small["scaled"]
    for write in (
        lambda: view.nodes[x].update(op="Neg"),
        lambda: view.nodes[x].pop("op"),
        lambda: view.edges[x, scaled, 0].__setitem__("port", 1),
        lambda: networkx.set_node_attributes(view, 1, "cost"),
        lambda: networkx.set_edge_attributes(view, 1, "cost"),
        lambda: setattr(view, "name", "mine"),
    ):
        with pytest.raises(networkx.NetworkXError, match="to_networkx"):
            write()
    for data in (view.copy().nodes[x], copy.deepcopy(view.nodes[x])):
        data["cost"] = 1
    assert "Placeholder" in "".join(networkx.generate_graphml(view))
