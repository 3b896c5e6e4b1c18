import io
import sys

import numpy as np
import pytest
from PIL import Image

from graphtool import Graph, GraphError, UsageError, draw
from graphtool.view import layout
from tests.builders import add, constant, counting_loop, parse_graph, placeholder
from tests.view.pictures import arrows, boxes, caller, chain, lines, network, svg_texts


def test_an_svg_has_scopes_ops_weights_and_inferred_types():
    texts = svg_texts(draw(network()).svg())
    assert {"x", "Placeholder", "layer0", "MatMul", "w: float32[4,4]", "→ float32[?,4]"} <= set(texts)
    assert texts.count("float32[?,4]") == 6


def test_mermaid_has_frames_and_labelled_arrows():
    text = draw(network(1), horizontal=True).mermaid()
    assert text.startswith('flowchart LR\n  n0("<b>x</b><br>Placeholder<br>input")\n  subgraph cluster0 ["layer0"]\n')
    assert '  n0 -->|"float32#91;?,4#93;"| n1\n' in text


def test_a_large_png_gets_a_lower_resolution(monkeypatch):
    def pixels():
        image = Image.open(io.BytesIO(draw(network()).png()))
        assert image.convert("L").getextrema()[0] < 128
        return image.width * image.height

    assert pixels() > 200_000
    monkeypatch.setattr(layout, "_MOST_PIXELS", 50_000)
    assert 40_000 < pixels() < 51_000


def test_arrows_tell_ports_bundles_and_control():
    graph = Graph()
    placeholder(graph, "x", (4,))
    constant(graph, "axis", np.int32(0))
    add(graph, "split", "Split", "axis", "x", num_split=2, T="float32")
    add(graph, "second", "Neg", "split:1")
    add(graph, "both", "AddV2", "split:0", "split:1", "^second")
    picture = draw(graph)
    assert {ends: (arrow.label, arrow.is_control) for ends, arrow in arrows(picture).items()} == {
        ("x", "split"): ("float32[4]", False),
        ("split", "second"): (":1 float32[2]", False),
        ("split", "both"): ("2 tensors", False),
        ("second", "both"): ("", True),
    }
    assert lines(picture, "split") == ["split", "Split", "split_dim = 0"]


def test_a_box_shows_each_output_that_no_arrow_does():
    graph = Graph()
    placeholder(graph, "x", (3, 2))
    add(graph, "parts", "Unpack", "x", num=3)
    add(graph, "y", "Neg", "parts:1")
    assert [line for line in lines(draw(graph), "parts") if "→" in line] == ["→ :0, :2 float32[2]"]
    placeholder(graph, "rows", (30, 2))
    add(graph, "many", "Unpack", "rows", num=30)
    add(graph, "z", "Neg", "many:1")
    assert lines(draw(graph), "many")[-1] == "→ :0, :2 to :29 float32[2]"


def test_only_a_constant_with_one_reader_is_tucked_away():
    graph = Graph()
    constant(graph, "shared", 1.0)
    constant(graph, "w", 2.0)
    add(graph, "w/read", "Identity", "w")
    add(graph, "a", "Mul", "shared", "w/read")
    add(graph, "b", "Mul", "shared", "a")
    assert set(boxes(draw(graph))) == {"shared", "a", "b"}
    assert set(boxes(draw(graph, constants=True))) == set(graph.names)


def test_a_loop_keeps_its_back_edge_and_its_shapes():
    graph = Graph()
    for name in ("start", "limit", "step"):
        placeholder(graph, name, ())
    counting_loop(graph, "loop", "start", "limit", "step")
    assert arrows(draw(graph))["loop/next", "loop/merge"].label == "float32[]"


def test_an_empty_graph_says_so():
    assert svg_texts(draw(Graph()).svg()) == ["no nodes"]
    assert "<html" in draw(Graph()).html()


def test_around_follows_edges_both_ways_and_counts_the_rest():
    graph = chain(1000)
    picture = draw(graph, around="n500:0")
    assert list(boxes(picture)) == ["n498", "n499", "n500", "n501", "n502"]
    assert [name for name, box in boxes(picture).items() if box.is_focus] == ["n500"]
    assert (lines(picture, "n498")[-1], lines(picture, "n502")[-1]) == ("+ 1 more input", "+ 1 more reader")
    assert picture.notes == ["5 of 1,000 nodes"]
    assert list(boxes(draw(graph, around=[graph["n3"], graph.output("n9")], radius=0))) == ["n3", "n9"]
    assert list(boxes(draw(graph, around=graph.output("n0"), radius=1))) == ["n0", "n1"]


def test_around_a_constant_gives_it_a_box():
    assert set(boxes(draw(network(), around="layer0/w", radius=1))) == {"layer0/w", "layer0/MatMul"}


def test_a_scope_shows_what_it_is_tied_to():
    picture = draw(network(12), scope="layer1/")
    assert {name for name, box in boxes(picture).items() if box.kind == "outside"} == {"layer0", "layer2"}
    assert picture.notes == ["4 of 49 nodes"]
    assert draw(network(12), scope="layer1*").notes == ["12 of 49 nodes"]


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"around": "layer0/Rel"}, "'layer0/Relu'"),
        ({"around": "layer0"}, "`scope=`"),
        ({"scope": "laier1"}, "'layer1'"),
        ({"expand": "laier1"}, "'layer1'"),
    ],
)
def test_a_wrong_name_gets_a_hint(options, hint):
    with pytest.raises(GraphError, match=hint):
        draw(network(), **options)


def test_a_function_has_its_boundary_and_declared_shapes():
    graph = caller()
    assert "calls double_1" in lines(draw(graph, stored=True), "call")
    picture = draw(graph, function="double_1")
    assert [[line.text for line in box.lines] for box in picture._sheet.boxes] == [
        ["a", "argument"],
        ["sum", "AddV2"],
        ["out", "result"],
    ]
    assert [arrow.label for arrow in picture._sheet.arrows] == ["float32[7]"] * 2
    assert draw(graph.library["double_1"].body).dot() == picture.dot()
    with pytest.raises(GraphError, match="did you mean 'double_1'"):
        draw(graph, function="double")
    assert "sum" in boxes(draw(graph, around="sum"))


def test_inlining_leaves_the_graph_alone():
    graph = caller()
    assert "call/sum" in boxes(draw(graph, inline=True))
    assert (list(graph.names), list(graph.library)) == (["x", "call"], ["double_1"])


def test_repeated_names_and_self_loops_are_drawn():
    graph = parse_graph('node { name: "a" op: "NoOp" input: "^a" } node { name: "a" op: "NoOp" }')
    picture = draw(graph)
    assert svg_texts(picture.svg()).count("a") == 2
    assert list(arrows(draw(parse_graph('node { name: "a" op: "NoOp" input: "^a" }')))) == [("a", "a")]


def test_a_graph_draws_itself_in_a_notebook(monkeypatch):
    assert "layer1" in svg_texts(network()._repr_mimebundle_()["image/svg+xml"])
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert network()._repr_mimebundle_() == {"text/vnd.mermaid": draw(network()).mermaid()}


@pytest.mark.parametrize("options", [{"max_boxes": 5}, {"max_boxes": 1001}, {"radius": -1}])
def test_numbers_out_of_range_are_refused(options):
    with pytest.raises(UsageError):
        draw(network(), **options)
