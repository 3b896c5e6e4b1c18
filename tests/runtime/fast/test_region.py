import subprocess
import sys

import numpy as np
import pytest

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.ops import registry
from graphtool.runtime.profile import Profile
from graphtool.runtime.session import Session
from tests.builders import add, constant, counting_loop, placeholder
from tests.ops.node_harness import assert_close, noise

WEIGHTS = noise(8, 20)


def dense_layer(graph, weights="w"):
    placeholder(graph, "x")
    add(graph, "product", "MatMul", "x", weights)
    add(graph, "y", "Relu", "product")
    return graph


@pytest.fixture
def graph():
    graph = Graph()
    constant(graph, "w", WEIGHTS)
    return dense_layer(graph)


def warm(session, fetches, feeds):
    return [session.run(fetches, feeds) for _ in range(5)][-1]


def test_a_single_run_imports_no_fast_path():
    script = (
        "import sys, graphtool, numpy\n"
        "from graphtool.runtime.feeding.random_feeds import random_feeds\n"
        "graph = graphtool.load('samples/models/digits.pb')\n"
        "last = list(graph)[-1]\n"
        "session, feeds = graphtool.Session(graph), random_feeds(graph, [last])\n"
        "for _ in range(2):\n"
        "    session.run(last, feeds)\n"
        "    print('graphtool.runtime.fast' in sys.modules, 'onnxruntime' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["False False", "True False"]


@pytest.mark.parametrize(("fast_paths", "count"), [(True, 2), (False, 0)])
def test_replays_start_with_the_fourth_step_unless_switched_off(graph, replays, fast_paths, count):
    warm(Session(graph, fast_paths=fast_paths), "y:0", {"x": noise(2, 8)})
    assert len(replays) == count


def test_a_profile_still_has_every_node(graph, backend):
    session, profile = Session(graph), Profile()
    warm(session, "y:0", {"x": noise(2, 8)})
    session.run("y:0", {"x": noise(2, 8)}, profile=profile)
    assert {cost.name for cost in profile.by_node()} == {"product", "y"}


def test_shapes_may_change_and_only_a_few_get_replays(graph, backend, replays):
    session = Session(graph)
    for rows in [*range(1, 8)] * 3:
        assert_close(session.run("y:0", {"x": noise(rows, 8)}), np.maximum(noise(rows, 8) @ WEIGHTS, 0))
    assert len(set(replays)) == 4


def test_a_feed_that_is_changed_in_place_is_read_anew(graph, backend, replays):
    session, x = Session(graph), noise(2, 8)
    view = x.view()
    view.flags.writeable = False
    before = warm(session, "y:0", {"x": view})
    x *= 2
    assert_close(session.run("y:0", {"x": view}), 2 * before)
    assert replays


def test_a_variable_is_a_constant_only_until_it_changes(backend, replays):
    graph = Graph()
    add(graph, "v", "VariableV2", dtype="float32", shape=WEIGHTS.shape)
    add(graph, "init", "Assign", "v", constant(graph, "w", WEIGHTS).name)
    add(
        graph,
        "scatter",
        "ScatterMul",
        "v",
        constant(graph, "rows", range(8)).name,
        constant(graph, "two", 2.0).name,
        Tindices="int32",
    )
    session, feeds = Session(dense_layer(graph, "v")), {"x": noise(20, 8)}
    session.run("init")
    expected = warm(session, "y:0", feeds)
    for _ in range(4):
        session.run("scatter")  # It edits the array in place if nothing else holds it.
        expected *= 2
        assert_close(session.run("y:0", feeds), expected)
    assert len(set(replays)) == 2


def test_what_a_step_stored_is_not_overwritten_by_the_next(graph, backend, replays):
    add(graph, "v", "VariableV2", dtype="float32", shape=(2, 20))
    add(graph, "store", "Assign", "v", "y")
    session = Session(graph)
    warm(session, "store", {"x": noise(2, 8)})
    warm(session, "y:0", {"x": -noise(2, 8)})
    assert_close(session.run("v:0"), np.maximum(noise(2, 8) @ WEIGHTS, 0))
    assert len(set(replays)) == 2


def test_a_failure_in_a_replay_names_its_node_and_stops_what_waits_for_it(backend, replays):
    graph = Graph()
    placeholder(graph, "x", dtype="int32")
    add(graph, "v", "VariableV2", dtype="int32", shape=())
    add(graph, "negated", "Neg", "x")
    add(graph, "quotient", "FloorDiv", "x", "negated")
    add(graph, "store", "Assign", "v", "x", "^quotient")
    session = Session(graph)
    warm(session, "store", {"x": 3})
    with pytest.raises(GraphError, match=r"division by zero \(input shapes: \[\], \[\]\)") as failure:
        session.run("store", {"x": 0})
    assert failure.value.diagnostics[0].location.node == "quotient"
    assert session.run("v:0") == 3
    assert replays


def test_a_users_kernel_is_never_replaced(graph, backend, monkeypatch):
    registry.find_kernel("Relu")
    monkeypatch.setattr(registry.find_record("Relu"), "kernel", lambda x: x + 1)
    assert_close(warm(Session(graph), "y:0", {"x": noise(2, 8)}), noise(2, 8) @ WEIGHTS + 1)


def test_a_scale_that_is_not_finite_is_not_folded(graph, backend, replays):
    add(graph, "scaled", "RealDiv", "product", constant(graph, "zero", 0.0).name)
    result = warm(Session(graph), "scaled:0", {"x": noise(2, 8)})
    np.testing.assert_array_equal(result, np.sign(noise(2, 8) @ WEIGHTS) * np.inf)
    assert replays


def test_a_region_that_would_mostly_copy_stays_plain(backend, replays):
    graph = Graph()
    placeholder(graph, "x")
    add(
        graph,
        "corner",
        "Slice",
        "x",
        constant(graph, "start", [0]).name,
        constant(graph, "size", [2]).name,
        Index="int32",
    )
    add(graph, "y", "Neg", "corner")
    assert warm(Session(graph), "y:0", {"x": np.ones(100_000)}).tolist() == [-1, -1]
    assert not replays


def test_a_long_loop_is_fused_in_its_first_step(replays):
    graph = Graph()
    for name, value in {"start": 0.0, "limit": 100.0, "step": 1.0}.items():
        constant(graph, name, value)
    counting_loop(graph, "loop", "start", "limit", "step")
    add(graph, "loop/size", "Abs", "loop/add")
    graph.update_node(graph.node("loop/next"), inputs=[graph.output("loop/size")])
    session = Session(graph)
    assert session.run("loop/exit:0") == 100
    assert replays
