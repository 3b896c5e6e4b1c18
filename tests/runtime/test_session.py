from collections import namedtuple

import numpy as np
import pytest

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError
from graphtool.graph.default import get_default_graph
from graphtool.graph.graph import Graph
from graphtool.opdefs.registry import extra_ops
from graphtool.runtime.profile import Profile
from graphtool.runtime.session import Session
from tests.builders import add, constant, parse_graph, placeholder


@pytest.fixture
def graph():
    graph = Graph()
    placeholder(graph, "x", (None, 2))
    constant(graph, "w", [2.0, 3.0])
    add(graph, "y", "Mul", "x", "w")
    add(graph, "v", "VariableV2", dtype="float32", shape=(2,))
    add(graph, "init", "Assign", "v", "w")
    add(graph, "bump", "AssignAdd", "v", "w")
    return graph


def refusal(session, fetches, feeds=None):
    with pytest.raises(GraphError) as caught:
        session.run(fetches, feeds)
    return caught.value


def test_results_keep_the_structure_of_the_fetches(graph):
    Pair = namedtuple("Pair", "tensor node")
    result = Session(graph).run({"a": [Pair(graph.output("y"), "init"), None], "b": ("w:0",)}, {"x": [[1, 2]]})
    assert result["a"][0].tensor.tolist() == [[2, 6]]
    assert (result["a"][0].node, result["a"][1], type(result["b"])) == (None, None, tuple)


def test_results_and_feeds_share_no_memory_with_the_session(graph):
    session, fed = Session(graph), np.ones(2, np.float32)
    session.run("init", {"w": fed})
    fed[:] = 5
    for result in session.run(["v:0", "w:0"]):
        result[:] = 9
    assert [value.tolist() for value in session.run(["v:0", "w:0"])] == [[1, 1], [2, 3]]


def test_feeding_a_tensor_prunes_what_made_it(graph):
    add(graph, "z", "Neg", "y")
    assert Session(graph).run("z:0", {"y": [[1, 2]]}).tolist() == [[-1, -2]]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("x", [1, 2], "add a batch axis"),
        ("y", [[1, 2, 3]], "which has shape [?,2]"),
        ("x", [["a", "b"]], "of dtype float32"),
        ("x", [[1], [2, 3]], "differ in length"),
    ],
)
def test_feeds_must_fit_the_tensor(graph, name, value, words):
    assert words in str(refusal(Session(graph), "y:0", {name: value}))


def test_a_feed_may_change_kind_only_if_no_value_changes():
    graph = Graph()
    placeholder(graph, "n", dtype="int32")
    placeholder(graph, "flag", dtype="bool")
    session = Session(graph)
    assert session.run(["n:0", "flag:0"], {"n": 2.0, "flag": 1}) == [2, True]
    assert len(refusal(session, ["n:0", "flag:0"], {"n": 2.5, "flag": 2}).diagnostics) == 2


def test_every_obstacle_is_listed_before_anything_runs(graph):
    placeholder(graph, "other")
    add(graph, "call", "PyFunc", "y", "other", token="f", Tin=["float32"] * 2, Tout=["float32"])
    add(graph, "odd", "Odd", "y")
    session = Session(graph)
    with extra_ops(proto.OpList(op=[{"name": "Odd", "input_arg": [{"name": "x", "type": 1}]}])):
        error = refusal(session, ["init", "call:0", "odd"])
    found = [(finding.code, finding.location.node) for finding in error.diagnostics]
    assert found == [("missing-feed", "x"), ("missing-feed", "other"), ("no-kernel", "call"), ("no-kernel", "odd")]
    assert not session.resources
    assert session.run("call:0", {"call": 4}) == 4


@pytest.mark.parametrize(
    ("inputs", "code"),
    [("input: 'gone'", "missing-input"), ("", "input-count"), ("input: 'a'", "cycle"), ("input: 'n'", "type-mismatch")],
)
def test_a_malformed_node_is_refused_only_if_it_is_needed(inputs, code):
    graph = parse_graph(f"node {{ name: 'a' op: 'Neg' {inputs} attr {{ key: 'T' value {{ type: DT_FLOAT }} }} }}")
    if "'n'" in inputs:
        graph.update_node(graph["a"], inputs=constant(graph, "n", 1).outputs)
    constant(graph, "fine", 1)
    assert refusal(Session(graph), "a:0").code == code
    assert Session(graph).run("fine:0") == 1


def test_a_failure_names_the_node_its_op_and_its_input_shapes(graph):
    add(graph, "product", "MatMul", "y", "y")
    text = str(refusal(Session(graph), "product:0", {"x": [[1, 2]]}))
    assert "node 'product' (MatMul)" in text
    assert "input shapes: [1,2], [1,2]" in text


def test_a_ref_is_read_when_its_consumer_runs(graph):
    add(graph, "before", "Identity", "v")
    add(graph, "bumped", "AssignAdd", "v", "w", "^before")
    add(graph, "after", "Neg", "v", "^bumped")
    session = Session(graph)
    assert refusal(session, "before:0").code == "uninitialized"
    session.run("init")
    assert [value.tolist() for value in session.run(["after:0", "before:0"])] == [[-4, -6], [2, 3]]
    assert refusal(session, "bump", {"v": [1, 1]}).code == "bad-feed"


def test_sessions_share_state_only_through_their_resources(graph):
    first = Session(graph)
    first.run("init")
    assert Session(graph, resources=first.resources).run("bump:0").tolist() == [4, 6]
    assert refusal(Session(graph), "v:0").code == "uninitialized"


def test_an_edit_drops_the_plans_but_not_the_state(graph):
    session = Session(graph)
    session.run(["init", "y:0"], {"x": [[1, 2]]})
    graph.update_node(graph["y"], op="Sub")
    assert session.run(["init", "y:0"], {"x": [[1, 2]]})[1].tolist() == [[-1, -1]]
    assert session.run("v:0").tolist() == [2, 3]


def test_the_default_graph_and_closing(graph):
    with graph.as_default(), Session() as session:
        assert session.run("w:0").tolist() == [2, 3]
    with pytest.raises(UsageError, match="closed"):
        session.run("w:0")
    assert Session().graph is get_default_graph()


def test_files_are_out_of_reach_unless_allowed(tmp_path):
    graph = Graph()
    placeholder(graph, "path", dtype="string")
    add(graph, "read", "ReadFile", "path")
    add(graph, "write", "WriteFile", "path", "path")
    assets = tmp_path / "assets"
    assets.mkdir()
    (assets / "words").write_text("hello")
    (tmp_path / "private").write_text("secret")
    (assets / "link").symlink_to(tmp_path / "private")
    session = Session(graph)
    assert refusal(session, "read:0", {"path": str(assets / "words")}).code == "io-not-allowed"
    session.allow_reading(assets)
    assert session.run("read:0", {"path": str(assets / "words")}) == b"hello"
    for fetch, path in [("read", assets / "link"), ("read", assets / ".." / "private"), ("write", assets / "words")]:
        assert refusal(session, fetch, {"path": str(path)}).code == "io-not-allowed"
    assert Session(graph, allow_io=True).run("read:0", {"path": str(assets / "link")}) == b"secret"


def test_a_chain_far_longer_than_the_recursion_limit():
    graph = Graph()
    node = add(graph, "n0", "Neg", constant(graph, "x", 1.0).name)
    for index in range(1, 5000):
        node = graph.add_node(f"n{index}", "Neg", node.outputs, node.attrs)
    assert Session(graph).run("n4999:0") == 1


def test_a_profile_counts_each_nodes_calls(graph):
    session, profile = Session(graph), Profile()
    for _ in range(30):
        session.run("y:0", {"x": [[1, 2]]}, profile=profile)
    assert [cost[:3] for cost in profile.by_node()] == [("y", "Mul", 30)]
    assert [cost.name for cost in profile.by_op()] == ["Mul"]
