import pytest

from graphtool import Graph, GraphError, Session
from tests.builders import placeholder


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
