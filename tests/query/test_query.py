import json
from pathlib import Path

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtool import Graph, GraphError, Session, UsageError, extract, query
from graphtool.model.names import Names
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from tests.builders import add, constant, counting_loop, placeholder
from tests.layered_model import call, layered_model
from tests.rewriting import define
from tests.stored_models import load_model
from tests.whole_models import X, dense_model

DIGITS = Path(__file__).parents[2] / "samples/models/digits.pb"
FLOAT = dtypes.float32


@st.composite
def sums(draw):
    graph = Graph()
    placeholder(graph, "n0")
    for index in range(1, draw(st.integers(2, 12))):
        sources = draw(st.lists(st.integers(max(0, index - 3), index - 1), min_size=1, max_size=2))
        add(graph, f"n{index}", "AddN", *(f"n{source}" for source in sources), N=len(sources))
    return graph


@given(sums(), st.data())
def test_the_answers_are_those_of_networkx(graph, data):
    network, names = graph.to_networkx(), list(graph.names)
    first, second = (data.draw(st.sampled_from(names)) for _ in range(2))
    assert query.ancestors(graph, first) == [name for name in names if name in networkx.ancestors(network, first)]
    assert set(query.descendants(graph, first)) == networkx.descendants(network, first)
    paths = [[first]] if first == second else list(networkx.all_simple_paths(network, first, second))
    assert set(query.between(graph, first, second)) == {name for path in paths for name in path}
    assert len(query.path(graph, first, second)) == min(map(len, paths), default=0)
    dominators, chain = networkx.immediate_dominators(network, "n0"), [second]
    while chain[0] != "n0":
        chain.insert(0, dominators[chain[0]])
    assert query.cuts(graph, outputs=[second]) == [f"{name}:0" for name in chain]


@pytest.fixture
def pair():
    """A call whose two results have nothing to do with each other."""

    def both(body):
        return [add(body, "left", "Neg", "a"), add(body, "right", "Abs", "b")]

    graph = Graph()
    function = define(graph, "both", {"a": FLOAT, "b": FLOAT}, both)
    call(graph, "call", function, placeholder(graph, "p").name, placeholder(graph, "q").name)
    add(graph, "y", "Relu", "call:1")
    add(graph, "after", "NoOp", "^call")
    return graph


def test_a_result_depends_only_on_what_it_needs(pair):
    assert query.ancestors(pair, "y") == ["q", "right", "call"]
    assert query.path(pair, "p", "y") == []
    assert query.path(pair, "p", "after") == ["p", "left", "call", "after"]
    assert query.path(pair, "p", "after", control_edges=False) == []
    assert (query.descendants(pair, "call:0"), query.descendants(pair, "call:1")) == ([], ["y"])
    assert query.cuts(pair, outputs=["y"]) == ["q:0", "right:0", "call:1", "y:0"]


def test_a_match_spans_calls(pair):
    assert query.find(pair, "Relu(Abs(x=Placeholder))") == [("y", {"x": "q:0"})]
    assert query.find(pair, "Relu(c=StatefulPartitionedCall(*, x=*))") == [("y", {"x": "q:0", "c": "call:1"})]
    with pytest.raises(UsageError, match=r"(?s)no op 'Rellu'.*'Relu'"):
        query.find(pair, "Rellu")


def test_a_tensor_is_not_its_whole_node():
    graph = Graph()
    add(graph, "both", "Unique", placeholder(graph, "x").name)
    add(graph, "values", "Neg", "both:0")
    add(graph, "places", "Neg", "both:1")
    assert (query.descendants(graph, "both:1"), query.descendants(graph, "both")) == (["places"], ["values", "places"])
    assert query.cuts(graph) == ["x:0"]
    with pytest.raises(GraphError, match="no tensor 'both:2'"):
        query.ancestors(graph, "both:2")


def test_each_execution_has_its_own_name():
    model = layered_model()
    assert [each.root for each in query.find(model, "Relu")] == ["net/hidden/Relu", "again/net/hidden/Relu"]
    found = query.find(model, "Relu", signature="twice")
    assert [each.root for each in found] == ["call/net/hidden/Relu", "again/net/hidden/Relu"]
    assert query.between(model, "hidden/Relu", "scores") == ["net/hidden/Relu", "net/out/Neg", "call"]
    assert query.path(model, "hidden/kernel", "hidden/Mul") == ["Variable", "net/hidden/read", "net/hidden/Mul"]
    with pytest.raises(GraphError, match="several nodes"):
        query.ancestors(model, "hidden/Relu", signature="twice")
    with pytest.raises(GraphError, match="does not execute"):
        query.ancestors(model, "again", signature="serving_default")


def test_every_name_that_comes_out_goes_in():
    model = load_model("flow")
    everything = [each.root for each in query.find(model, "*")]
    assert len(set(everything)) == len(everything) > 3 * len(model)
    names = Names(model)
    assert len({names.place(name) for name in everything}) == len(everything)


def test_a_model_can_be_cut_at_each_cut(tmp_path):
    model = dense_model(tmp_path / "model", 3)
    cuts = query.cuts(model.to_networkx())
    assert "net/hidden/Relu:0" in cuts
    for cut in cuts:
        assert Session(model).run(cut, {"x": X}).shape == X.shape
        assert len(extract(model, ["y"], [cut])) > 0


def test_branches_and_loops_are_entered_but_not_cut():
    graph = Graph()
    for name, op in (("yes", "Neg"), ("no", "Abs")):
        define(graph, name, {"v": FLOAT}, lambda body, op=op: [add(body, "work", op, "v")])
    define(graph, "more", {"v": FLOAT}, lambda b: [add(b, "test", "Less", "v", constant(b, "limit", 9.0).name)])
    define(graph, "step", {"v": FLOAT}, lambda body: [add(body, "grow", "Exp", "v")])
    placeholder(graph, "x")
    constant(graph, "flag", True)
    branches = {"then_branch": FunctionRef("yes"), "else_branch": FunctionRef("no")}
    add(graph, "if", "StatelessIf", "flag", "x", Tcond="bool", Tin=[FLOAT], Tout=[FLOAT], **branches)
    add(graph, "while", "StatelessWhile", "if", T=[FLOAT], cond=FunctionRef("more"), body=FunctionRef("step"))
    counting_loop(graph, "loop", "while", constant(graph, "one", 1.0).name, "one")
    assert query.between(graph, "x", "if") == ["x", "if/work", "work@no", "if"]
    assert query.path(graph, "grow", "test") == ["grow", "test"]
    assert query.ancestors(graph, "work@no") == ["x"]
    assert query.cuts(graph) == ["x:0", "if:0", "while:0", "loop/exit:0"]


def test_the_command(cli):
    assert (
        cli("query", DIGITS, "--path", "pixels", "hidden/BiasAdd").stdout == "pixels\nhidden/MatMul\nhidden/BiasAdd\n"
    )
    assert "No path leads" in cli("query", DIGITS, "--between", "digit", "pixels").stderr
    found = json.loads(cli("query", DIGITS, "--match", "MatMul(Relu, w=Const)", "--json").stdout)
    assert found == {
        "nodes": ["head/MatMul"],
        "matches": [{"root": "head/MatMul", "captures": {"w": "head/weights:0"}}],
    }
    assert "did you mean 'pixels'" in cli("query", DIGITS, "--descendants", "pixles", status=1).stderr
    assert "no output depends" in cli("query", DIGITS, "--cuts", "--output", "head/bias", status=1).stderr
    for wrong in ([], ["--cuts", "--ancestors", "digit"], ["--match", "Relu("], ["--match", "*", "--input", "pixels"]):
        cli("query", DIGITS, *wrong, status=2)
