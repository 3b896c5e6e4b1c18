"""Dead tensors and v1 loops, including forms that only hand-made graphs have."""

import pytest

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.runtime.session import Session
from tests.builders import add, constant, counting_loop, placeholder


@pytest.fixture
def graph():
    graph = Graph()
    placeholder(graph, "p", dtype="bool")
    placeholder(graph, "x")
    for name, value in {"zero": 0.0, "one": 1.0, "three": 3.0}.items():
        constant(graph, name, value)
    add(graph, "switch", "Switch", "x", "p")
    return graph


def run(graph, fetches, p=True, x=5, **options):
    return Session(graph, **options).run(fetches, {"p": p, "x": x})


def refusal(*arguments, **options):
    with pytest.raises(GraphError) as caught:
        run(*arguments, **options)
    return caught.value


@pytest.mark.parametrize(("p", "expected"), [(False, [-5, 0]), (True, [25, 1])])
def test_merge_gives_the_live_input_and_its_index(graph, p, expected):
    add(graph, "else", "Neg", "switch:0")
    add(graph, "then", "Square", "switch:1")
    add(graph, "merge", "Merge", "else", "then", N=2)
    assert run(graph, ["merge:0", "merge:1"], p) == expected


def test_deadness_follows_control_edges_but_stops_at_a_trigger(graph):
    add(graph, "pivot", "Identity", "switch:0")
    constant(graph, "waits", 7, "^pivot")
    add(graph, "trigger", "ControlTrigger", "^pivot")
    constant(graph, "triggered", 8, "^trigger")
    assert refusal(graph, "waits:0").code == "dead-tensor"
    assert run(graph, ["waits", "triggered:0"]) == [None, 8]


def test_a_node_needs_all_of_its_conditions(graph):
    add(graph, "is_large", "Greater", "x", "three")
    add(graph, "other", "Switch", "one", "is_large")
    add(graph, "both", "AddV2", "switch:1", "other:1")
    add(graph, "merge", "Merge", "both", "zero", N=2)
    assert [run(graph, "merge:0", p, x) for p in (True, False) for x in (5, 2)] == [6, 0, 0, 0]


@pytest.mark.parametrize(("index", "taken"), [(0, 0), (1, 1), (9, 2), (-1, 2)])
def test_switch_n(graph, index, taken):
    placeholder(graph, "index", dtype="int32")
    add(graph, "n", "_SwitchN", "one", "index", num_outs=3)
    add(graph, "merge", "Merge", "n:0", "n:1", "n:2", N=3)
    assert Session(graph).run("merge:1", {"index": index}) == taken


def test_a_predicate_must_be_a_scalar(graph):
    assert "must be a scalar" in str(refusal(graph, "switch:1", [True]))


def test_a_huge_constant_costs_nothing_in_an_untaken_branch(graph):
    add(graph, "pivot", "Identity", "switch:0")
    huge = proto.TensorProto(dtype=1, tensor_shape={"dim": [{"size": 10**12}]}, float_val=[1])
    add(graph, "huge", "Const", "^pivot", value=huge, dtype="float32")
    add(graph, "merge", "Merge", "huge", "switch:1", N=2)
    session = Session(graph)
    assert {float(session.run("merge:0", {"p": True, "x": 5})) for _ in range(50)} == {5}
    with pytest.raises(GraphError, match=r"'huge'.*over the limit"):
        session.run("merge:0", {"p": False, "x": 5})


@pytest.mark.parametrize("limit", [0, 1, 300])
def test_a_loop(graph, limit):
    counting_loop(graph, "loop", "zero", "x", "one")
    assert run(graph, "loop/exit:0", x=limit) == limit


@pytest.mark.parametrize(("p", "expected"), [(True, 5), (False, 3)])
def test_a_loop_in_a_branch(graph, p, expected):
    counting_loop(graph, "loop", "zero", "switch:1", "one")
    add(graph, "merge", "Merge", "loop/exit", "three", N=2)
    assert run(graph, "merge:0", p) == expected


def test_a_loop_after_another_with_the_same_frame_name(graph):
    counting_loop(graph, "a", "zero", "x", "three")
    counting_loop(graph, "b", "one", "a/exit", "three")
    for node in graph:
        if node.op == "Enter":
            graph.update_node(node, attrs=node.attrs.updated({"frame_name": "same"}))
    assert run(graph, ["b/exit:0", "a/exit:0"]) == [7, 6]


def test_nested_loops(graph):
    counting_loop(graph, "outer", "zero", "x", "three")
    add(graph, "body", "Identity", "outer/switch:1")
    add(graph, "goal", "AddV2", "body", "outer/step")
    counting_loop(graph, "inner", "body", "goal", constant(graph, "stride", 2.0, "^body").name)
    graph.update_node(graph["outer/next"], inputs=[graph.output("inner/exit")])
    assert run(graph, "outer/exit:0", x=199) == 200


def test_an_exit_may_be_live_before_the_last_iteration(graph):
    counting_loop(graph, "loop", "zero", "x", "one")
    add(graph, "is_second", "Equal", "loop/merge:1", constant(graph, "first", 0, "^loop/merge").name)
    add(graph, "early", "Switch", "loop/add", "is_second")
    add(graph, "exit", "Exit", "early:1")
    assert run(graph, ["exit:0", "loop/exit:0"], x=100) == [1, 100]
    assert refusal(graph, "exit:0", x=0).code == "dead-tensor"


def test_an_enter_that_is_not_constant_is_live_once(graph):
    counting_loop(graph, "loop", "zero", "x", "one")
    add(graph, "once", "Enter", "three", frame_name="loop")
    add(graph, "sum", "AddV2", "once", "loop/add")
    add(graph, "exit", "Exit", "sum")
    assert run(graph, "exit:0") == 4


def test_a_ref_passes_through_a_loop(graph):
    add(graph, "v", "VariableV2", dtype="float32", shape=())
    add(graph, "init", "Assign", "v", "zero")
    counting_loop(graph, "loop", "zero", "x", "one")
    add(graph, "inside", "RefEnter", "init", frame_name="loop", is_constant=True)
    graph.update_node(graph["loop/next"], control_inputs=[add(graph, "bump", "AssignAdd", "inside", "loop/add")])
    add(graph, "total", "Identity", "v", "^loop/exit")
    assert run(graph, "total:0", x=100) == 5050


def test_what_a_loop_refuses(graph):
    counting_loop(graph, "loop", "zero", "x", "one")
    add(graph, "mixed", "AddV2", "loop/add", "one")
    assert refusal(graph, "loop/add:0").code == "not-fetchable"
    assert refusal(graph, "mixed").code == "frame-mismatch"
    graph.update_node(graph["loop/step"], inputs=[graph.output("loop/exit")])
    assert refusal(graph, "loop/exit:0").code == "cycle"


@pytest.mark.parametrize(
    ("options", "code"), [({"max_iterations": 500}, "iteration-limit"), ({"timeout": 0.05}, "timeout")]
)
def test_an_endless_loop_is_stopped(graph, options, code):
    counting_loop(graph, "loop", "zero", "x", "zero")
    error = refusal(graph, "loop/exit:0", **options)
    assert error.code == code
    assert error.diagnostics[0].location.node.startswith("loop/")


def test_a_long_loop_that_is_quick_is_not_taken_for_endless(graph, monkeypatch):
    monkeypatch.setattr("graphtool.runtime.limits.USUAL_ITERATIONS", 2)
    counting_loop(graph, "loop", "zero", "x", "one")
    assert Session(graph).run("loop/exit:0", {"x": 50}) == 50
