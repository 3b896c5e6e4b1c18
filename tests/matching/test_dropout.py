import pytest

from graphtool import Graph
from graphtool.matching.dropout import idle_feed
from tests.builders import add, constant, placeholder


@pytest.mark.parametrize(
    ("is_rate", "wholes", "idle"),
    [(True, [], 0), (True, [1], 1), (True, [1, 1], 0), (False, [], 1), (False, [1], 0), (True, [2], None)],
)
def test_the_feed_that_switches_dropout_off_follows_each_complement(is_rate, wholes, idle):
    graph = Graph()
    placeholder(graph, "x", (2,))
    feed = placeholder(graph, "feed", ())
    threshold = feed.name
    for step, whole in enumerate(wholes):
        constant(graph, f"whole{step}", float(whole))
        add(graph, f"less{step}", "Sub", f"whole{step}", threshold)
        threshold = add(graph, f"same{step}", "Identity", f"less{step}").name
    add(graph, "draw", "RandomUniform", add(graph, "size", "Shape", "x").name, dtype="float32")
    if is_rate:
        add(
            graph,
            "mask",
            "Cast",
            add(graph, "kept", "GreaterEqual", "draw", threshold).name,
            SrcT="bool",
            DstT="float32",
        )
    else:
        add(graph, "mask", "Floor", add(graph, "sum", "AddV2", threshold, "draw").name)
    dropout = add(graph, "y", "Mul", add(graph, "scaled", "RealDiv", "x", threshold).name, "mask")
    assert idle_feed(dropout) == (None if idle is None else (graph["feed"], idle))
