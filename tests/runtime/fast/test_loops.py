"""Loop bodies as generated source, with shortcuts for counters and TensorArrays."""

import numpy as np
import pytest

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.runtime.session import Session
from tests.builders import add, constant, counting_loop, placeholder


@pytest.fixture
def graph():
    """A loop that copies the first `limit` rows of `x` from one TensorArray to another, of size `room`."""
    graph = Graph()
    for name in ("start", "limit", "step", "room"):
        placeholder(graph, name, dtype="int32")
    placeholder(graph, "x")
    add(graph, "rows", "TensorArrayV3", constant(graph, "size", 100).name, dtype="float32")
    add(
        graph,
        "fill",
        "TensorArrayScatterV3",
        "rows",
        constant(graph, "all", range(100)).name,
        "x",
        "rows:1",
        T="float32",
    )
    add(graph, "copies", "TensorArrayV3", "room", dtype="float32")
    counting_loop(graph, "loop", "start", "limit", "step")
    for name in ("rows", "fill", "copies"):
        add(graph, f"loop/{name}", "Enter", name, frame_name="loop", is_constant=True)
    add(graph, "read", "TensorArrayReadV3", "loop/rows", "loop/switch:1", "loop/fill", dtype="float32")
    add(graph, "write", "TensorArrayWriteV3", "loop/copies", "loop/switch:1", "read", "loop/fill", T="float32")
    graph.update_node(graph.node("loop/next"), control_inputs=[graph.node("write")])
    add(graph, "y", "TensorArrayGatherV3", "copies", "all", "copies:1", "^loop/exit", dtype="float32")
    return graph


FEEDS = {"start": 0, "limit": 100, "step": 1, "room": 100, "x": np.arange(200.0).reshape(100, 2)}


@pytest.mark.parametrize("timeout", [None, 60])
def test_rows_pass_through(graph, timeout):
    assert Session(graph, timeout=timeout).run("y:0", FEEDS).tolist() == FEEDS["x"].tolist()


@pytest.mark.parametrize(
    ("changes", "node"), [({"limit": 101}, "read"), ({"room": 70}, "write"), ({"step": [1]}, "loop/switch")]
)
def test_failures_read_as_on_the_plain_path(graph, changes, node):
    findings = []
    for fast_paths in (True, False):
        session = Session(graph, fast_paths=fast_paths)
        session.run("y:0", FEEDS)
        with pytest.raises(GraphError) as failure:
            session.run("y:0", FEEDS | changes)
        findings.append(failure.value.diagnostics)
    assert findings[0] == findings[1]
    assert findings[0][0].location.node == node


def test_a_counter_wraps_round_in_its_own_type():
    graph = Graph()
    add(graph, "y", "AddV2", placeholder(graph, "x", dtype="int8").name, "x")
    session = Session(graph)
    for _ in range(3):
        np.testing.assert_array_equal(session.run("y:0", {"x": 100}), np.array(-56, np.int8), strict=True)
