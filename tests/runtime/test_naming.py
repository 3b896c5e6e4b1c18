import pytest

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.model.names import Names
from graphtool.model.serving import add_signature
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from tests.builders import add, constant
from tests.layered_model import call, layered_model
from tests.rewriting import define
from tests.stored_models import ANSWERS, load_model

PIXELS = {"pixels": [1, 1]}


def test_keys_variables_and_inner_names_are_fetched_and_the_graph_stays_as_it_is():
    graph = layered_model()
    before, revision = graph.as_graph_def(), graph.revision
    names = ["scores", "hidden/Mul", "call/net/hidden/Relu:0", "hidden/kernel", "Variable", "end@twice"]
    values = Session(graph).run(names, PIXELS)
    assert [value.tolist() for value in values] == [[-2, 0], [2, -3], [2, 0], [2, -3], [2, -3], [0, 0]]
    assert (graph.as_graph_def(), graph.revision) == (before, revision)


def test_a_top_level_node_is_still_only_run():
    assert Session(layered_model()).run(["call", "^hidden/Relu"], PIXELS) == [None, None]


def test_an_inner_tensor_is_fed_for_one_step():
    session = Session(layered_model())
    assert session.run("scores", {"hidden/Mul": [5, -1]}).tolist() == [-5, 0]
    assert session.run(["scores", "hidden/Mul"], PIXELS)[0].tolist() == [-2, 0]


def test_a_variable_is_fed_for_one_step_also_once_steps_are_compiled():
    session = Session(layered_model())
    for step in range(40):
        assert session.run("scores", PIXELS | {"hidden/kernel": [step, 1]}).tolist() == [-step, -1]
        assert session.run("scores", PIXELS).tolist() == [-2, 0]
    with pytest.raises(GraphError, match=r"shape \[3\]"):
        session.run("scores", PIXELS | {"hidden/kernel": [1, 2, 3]})


def test_inner_names_see_the_sessions_state_and_later_edits():
    graph = layered_model()
    session = Session(graph)
    assert session.run("hidden/Mul", PIXELS).tolist() == [2, -3]
    constant(graph, "new", [7.0, 8.0])
    add(graph, "assign", "AssignVariableOp", "Variable", "new", dtype="float32")
    session.run("assign")
    assert session.run("hidden/Mul", PIXELS).tolist() == [7, 8]
    body = graph.library["layers"].body
    body.update_node(body["net/hidden/Mul"], op="AddV2")
    assert session.run("hidden/Mul", PIXELS).tolist() == [8, 9]
    add_signature(graph, {"pixels": "serving_x"}, {"scores": "serving_x"})
    assert session.run("scores", PIXELS).tolist() == [1, 1]


def test_a_seeded_op_goes_on_with_one_sequence_however_it_is_named():
    def draw(body):
        constant(body, "shape", [2])
        return [add(body, "draw", "RandomUniform", "shape", dtype=dtypes.float32, seed=1, seed2=2)]

    graph = Graph()
    call(graph, "call", define(graph, "f", {}, draw))
    plain, mixed = Session(graph), Session(graph)
    assert [mixed.run(name).tolist() for name in ("call:0", "draw", "call:0")] == [
        plain.run("call:0").tolist() for _ in range(3)
    ]


def test_tables_and_assets_are_set_up_for_a_step_on_the_copy():
    graph, answer = load_model("lookup"), ANSWERS["lookup"][0]
    inner = next(node.name for node in Names(graph).served() if "Find" in node.op)
    results = Session(graph).run({"inner": inner, **{key: key for key in answer["results"]}}, answer["feeds"])
    assert {key: results[key].tolist() for key in answer["results"]} == answer["results"]


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(GraphError) as caught:
        Session(layered_model()).run("scorse", PIXELS)
    assert "'scores'" in caught.value.diagnostics[0].hint
