import numpy as np
import pytest

from graphtool import Graph, GraphError, Session
from tests.builders import add, placeholder


@pytest.mark.parametrize(
    ("shape", "value", "hint"),
    [
        ((None, 2), [1, 2], "add a batch axis in front"),
        ((None, 1), [1, 2], "add an axis of size 1 at the end"),
        ((None, 1), 1, "write one value as [[VALUE]]"),
        ((None, 2), 1, None),
    ],
)
def test_a_feed_that_only_lacks_axes_is_told_so(shape, value, hint):
    graph = Graph()
    placeholder(graph, "x", shape)
    with pytest.raises(GraphError) as refusal:
        Session(graph).run("x:0", {"x:0": value})
    assert refusal.value.diagnostics[0].hint == hint


def test_a_large_feed_may_be_changed_after_its_step():
    graph = Graph()
    placeholder(graph, "x", (None,))
    add(graph, "same", "Identity", "x")
    add(graph, "y", "Neg", add(graph, "squared", "Square", "x").name)
    add(graph, "queue", "FIFOQueueV2", component_types=["float32"])
    add(graph, "put", "QueueEnqueueV2", "queue", "x", Tcomponents=["float32"])
    add(graph, "get", "QueueDequeueV2", "queue", component_types=["float32"])
    session, buffer, results = Session(graph), np.zeros(100_000, np.float32), []
    for step in range(8):
        buffer[:] = step
        results.append(session.run(["same:0", "y:0"], {"x:0": buffer}))
        session.run("put", {"x:0": buffer})
    assert [(same[0], y[0], session.run("get:0")[0]) for same, y in results] == [(n, -n * n, n) for n in range(8)]
