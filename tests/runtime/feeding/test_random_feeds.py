import numpy as np
import pytest

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.runtime.feeding.random_feeds import random_feeds
from tests.builders import add, placeholder


def test_only_needed_placeholders_are_fed_and_each_alike_in_any_company():
    graph = Graph()
    for name in ("a", "b", "unused"):
        placeholder(graph, name, (None, None, 3))
    add(graph, "y", "Mul", "a", "b")
    both, alone = random_feeds(graph, ["y:0"]), random_feeds(graph, ["y:0"], ["a"])
    assert (list(both), list(alone), both["a:0"].shape) == (["a:0", "b:0"], ["b:0"], (1, 64, 3))
    assert np.array_equal(both["b:0"], alone["b:0"])
    assert not np.array_equal(both["a:0"], both["b:0"])
    assert not np.array_equal(both["a:0"], random_feeds(graph, ["y:0"], seed=1)["a:0"])


@pytest.mark.parametrize(("dtype", "expected"), [("bool", False), ("int64", 1), ("string", b"")])
def test_scalars_are_harmless(dtype, expected):
    graph = Graph()
    placeholder(graph, "x", (), dtype)
    assert random_feeds(graph, ["x:0"])["x:0"] == expected


def test_a_huge_placeholder_is_refused():
    graph = Graph()
    placeholder(graph, "x", (10**6, 10**6))
    with pytest.raises(GraphError, match=r"'x'.*over the limit"):
        random_feeds(graph, ["x:0"])
