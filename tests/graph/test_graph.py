import copy
import gc
import weakref

import networkx
import numpy as np
import pytest

from graphtool import Graph, GraphError, Node, Output, Session, load, save
from graphtool.diagnostics import Severity
from graphtool.graph.devices import normalize_device
from graphtool.graph.meta.mentions import mentioned_nodes
from graphtool.graph.names import CONTROL, split_name
from graphtool.graph.traversal import ancestors, illegal_cycles
from graphtool.validate import validate
from tests.builders import add, constant, counting_loop, parse_graph
from tests.stored_models import METAS, assert_answers, load_model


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


def test_a_failed_edit_changes_nothing(graph):
    foreign = Graph().add_node("other", "NoOp")
    late, gone = add(graph, "late", "Neg", "b"), graph.add_node("gone", "NoOp")
    graph.remove_nodes([gone])
    a, b = graph.output("a"), graph.output("b")
    before = graph.as_graph_def()
    for edit in (
        lambda: graph.remove_nodes([late, foreign]),
        lambda: graph.remove_nodes([late, gone]),
        lambda: graph.remove_nodes(["late"]),
        lambda: graph.rename({late: "x", foreign: "y"}),
        lambda: graph.redirect({a: b, b: Output(foreign)}),
        lambda: graph.update_node(foreign, op="Neg"),
        lambda: graph.update_node(late, inputs=[a], attrs={"T": "no type"}),
        lambda: graph.add_node("new", "Neg", ["a"]),
        lambda: graph.add_node("new", "Neg", [a.node]),
    ):
        with pytest.raises(GraphError):
            edit()
        assert graph.as_graph_def() == before


def test_attrs_are_updated_from_python_values(graph):
    graph.update_node(graph["sum"], attrs={"T": "int32", "_count": np.int64(3), "_scales": [1, 2.5]})
    attrs = graph.as_graph_def().node[2].attr
    assert (attrs["T"].type, attrs["_count"].i, attrs["_scales"].list.f) == (3, 3, [1, 2.5])


@pytest.mark.parametrize("edit", [lambda node: node.graph.remove_nodes([node]), lambda n: n.graph.rename({n: "b"})])
def test_a_repeated_name_passes_to_the_node_that_still_has_it(edit):
    graph = Graph()
    first, second = Node(graph, "a", "NoOp"), Node(graph, "a", "NoOp")
    graph.adopt([first, second])
    edit(first)
    assert graph["a"] is second


def test_a_removed_node_lets_go_of_its_weights(graph):
    weights = weakref.ref(graph["a"].attrs["value"])
    graph.remove_nodes([graph["sum"], graph["a"]])
    gc.collect()
    assert weights() is None


def test_the_edges_of_a_wide_reader_are_scanned_once_and_follow_edits(graph, monkeypatch):
    sources = [graph.add_node(f"n{index}", "NoOp") for index in range(50)]
    wide = graph.add_node("wide", "NoOp", control_inputs=sources)
    scans, in_edges = [], Node.in_edges
    monkeypatch.setattr(Node, "in_edges", lambda node: scans.append(node) or in_edges(node))
    assert [edge.slot for node in sources for edge in graph.out_edges(node)] == list(range(50))
    assert scans == [wide]
    graph.update_node(wide, control_inputs=sources[::-1])
    assert [edge.slot for edge in graph.out_edges(sources[0])] == [49]


def test_assigning_a_field_goes_through_the_graph(graph):
    a, b, total = graph
    view, revision = graph.as_networkx(), graph.edit_revision
    assert list(graph.readers(a)) == [total]
    total.inputs = [Output(b), Output(b)]
    total.control_inputs += (a,)
    total.op, total.attrs, total.device = "Mul", {"T": "int32"}, "/cpu:0"
    a.name = "first"
    assert graph["first"] is a and "a" not in graph and graph.edit_revision == revision + 6
    assert [edge.port for edge in graph.out_edges(a)] == [-1] and view.number_of_edges(b, total) == 3
    assert type(total) is Node and Output(total).dtype.name == "int32"
    assert graph.as_graph_def().node[2].input == ["b", "b", "^b", "^first"]


@pytest.mark.parametrize("made", [Graph.clone, copy.deepcopy, lambda graph: Graph.from_graph_def(graph.as_graph_def())])
@pytest.mark.parametrize(
    ("field", "value"),
    [("name", "b"), ("name", "no good"), ("name", 1), ("inputs", ["a"]), ("control_inputs", ["a"]), ("op", 1),
     ("device", 1), ("op", None), ("graph", Graph())],
)  # fmt: skip
def test_a_bad_assignment_changes_nothing(graph, made, field, value):
    graph = made(graph)
    before = graph.as_graph_def()
    with pytest.raises((GraphError, AttributeError)):
        setattr(graph["sum"], field, value)
    assert graph.as_graph_def() == before


def test_colocation_follows_every_renaming(graph):
    a, b, total = graph
    total.attrs = total.attrs.updated({"_class": ["loc:@a"]})
    graph.rename({a: "b", b: "a"})
    late = graph.add_node("late", "NoOp", attrs={"_class": ["loc:@b", "loc:@a"]})
    graph.rename({a: "b"})
    a.name = "c"
    assert (total.attrs["_class"], late.attrs["_class"]) == (("loc:@c",), ("loc:@c", "loc:@a"))
    graph.rename({a: "d"}, mentions=False)
    assert total.attrs["_class"] == ("loc:@c",)


@pytest.mark.parametrize("name", ["flow", "lookup", "ref", "resource"])
def test_a_model_with_every_node_renamed_is_saved_whole(name, tmp_path):
    model = load_model(name)
    before = mentioned_nodes(model.meta)
    model.rename({node: f"new/{node.name}" for node in model})
    assert mentioned_nodes(model.meta) == [f"new/{old}" for old in before]
    assert not [finding for finding in validate(model) if finding.severity is Severity.ERROR]
    if name not in METAS:
        save(model, tmp_path / name)
        saved = load(tmp_path / name)
        assert_answers(name, saved, Session(saved).run)
