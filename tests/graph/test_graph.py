import networkx
import pytest

from graphtool import Graph, GraphError
from graphtool.graph.devices import normalize_device
from graphtool.graph.names import CONTROL, split_name
from graphtool.graph.traversal import ancestors, illegal_cycles
from tests.builders import add, constant, counting_loop, parse_graph


@pytest.fixture
def graph():
    graph = Graph()
    constant(graph, "a", 1.0)
    constant(graph, "b", 2.0)
    add(graph, "sum", "AddV2", "a", "a", "^b")
    return graph


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("a", ("a", None)),
        ("a/b:12", ("a/b", 12)),
        ("^a", ("a", CONTROL)),
        ("a:x", ("a:x", None)),
        ("a:-1", ("a:-1", None)),
    ],
)
def test_split_name(text, parts):
    assert split_name(text) == parts


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("/cpu:0", "/device:CPU:0"),
        ("GPU:1/task:2/job:ps", "/job:ps/task:2/device:GPU:1"),
        ("/device:TPU", "/device:TPU:*"),
        ("not a device", "not a device"),
    ],
)
def test_normalize_device(text, normal):
    assert normalize_device(text) == normal


def test_readers_follow_every_edit(graph):
    a, b, total = graph
    assert list(graph.readers(a)) == [total]
    graph.redirect({graph.output("a"): graph.output("b")}, {b: [a]})
    assert [(edge.slot, edge.port) for edge in graph.out_edges(b)] == [(0, 0), (1, 0)]
    assert [(edge.slot, edge.port) for edge in graph.out_edges(a)] == [(2, CONTROL)]
    with pytest.raises(GraphError, match="'sum' reads it"):
        graph.remove_nodes([a])
    graph.remove_nodes([total, a])
    assert list(graph) == [b] and not graph.readers(b)


def test_rename_is_simultaneous_and_checked(graph):
    graph.rename({graph["a"]: "b", graph["b"]: "a"})
    assert graph.as_graph_def().node[2].input == ["b", "b", "^a"]
    for name in ("sum", "no way"):
        with pytest.raises(GraphError):
            graph.rename({graph["a"]: name})


def test_nodes_of_another_graph_are_refused(graph):
    with pytest.raises(GraphError, match="not an element"):
        Graph().add_node("n", "Neg", [graph.output("a")])
    with pytest.raises(GraphError, match="not an element"):
        graph.clone().output(graph["a"])


def test_networkx_view_is_live_and_frozen(graph):
    view = graph.as_networkx()
    a, b, total = graph
    assert isinstance(view, networkx.MultiDiGraph)
    assert list(view.in_edges(total, keys=True, data="port")) == [(a, total, 0, 0), (a, total, 1, 0), (b, total, 2, -1)]
    last = add(graph, "last", "Neg", "sum")
    assert networkx.descendants(view, a) == {total, last}
    assert list(networkx.topological_sort(view))[-1] is last
    assert view.nodes[last]["op"] == "Neg"
    with pytest.raises(networkx.NetworkXError):
        view.remove_node(a)


def test_order_puts_sources_first_and_allows_only_loops(graph):
    counting_loop(graph, "loop", "a", "b", "sum")
    order = list(ancestors([graph["loop/exit"]]))
    assert set(order) == set(graph) and illegal_cycles(order) == []
    assert order.index(graph["loop/merge"]) < order.index(graph["loop/add"]) < order.index(graph["loop/next"])
    tangle = parse_graph('node { name: "p" input: "q" } node { name: "q" input: "^p" } node { name: "r" input: "q" }')
    assert [{node.name for node in cycle} for cycle in illegal_cycles(list(ancestors(tangle)))] == [{"p", "q"}]
