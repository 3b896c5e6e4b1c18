import numpy as np

from graphtool import draw
from graphtool.view.style import MARKS
from tests.builders import add, constant, parse_graph, placeholder
from tests.view.pictures import arrows, boxes, caller, chain, lines, network, served, svg_texts


def changes(picture):
    return {name: box.change for name, box in boxes(picture).items() if box.change}


def edited(graph):
    graph = graph.clone()
    placeholder(graph, "image", (None, 4))
    graph.redirect({graph.output("x"): graph.output("image")})
    graph.remove_nodes([graph["x"]])
    graph.update_node(graph["layer1/Relu"], op="Tanh")
    return graph


def test_a_comparison_colours_nodes_and_edges():
    picture = draw(edited(network()), against=network())
    assert changes(picture) == {"image": "added", "x": "removed", "layer0/MatMul": "rewired", "layer1/Relu": "changed"}
    assert {ends: (arrow.change, arrow.label) for ends, arrow in arrows(picture).items() if arrow.change} == {
        ("image", "layer0/MatMul"): ("added", "float32[?,4]"),
        ("x", "layer0/MatMul"): ("removed", "float32[?,4]"),
    }
    assert "Relu -> Tanh" in lines(picture, "layer1/Relu")
    for mark in ("added", "removed", "rewired", "changed"):
        assert mark in svg_texts(picture.svg())
        assert MARKS[mark].fill in picture.mermaid()


def test_equal_graphs_have_no_colours():
    picture = draw(network(), against=network())
    assert (changes(picture), picture.notes) == ({}, ["no node here differs"])


def test_a_changed_or_replaced_weight_comes_out_of_its_reader():
    graph = network()
    graph.update_node(graph["layer0/w"], attrs=graph["layer0/w"].attrs.updated({"value": np.eye(4, dtype="f4")}))
    constant(graph, "other", np.eye(4, dtype="f4"))
    graph.redirect({graph.output("layer1/w"): graph.output("other")})
    picture = draw(graph, against=network())
    assert changes(picture) == {"layer0/w": "changed", "other": "added", "layer1/MatMul": "rewired"}
    assert arrows(picture)["layer1/w", "layer1/MatMul"].change == "removed"


def test_a_removed_node_can_be_the_centre():
    assert set(boxes(draw(edited(network()), against=network(), around="x", radius=1))) == {"x", "layer0/MatMul"}


def test_differences_are_unfolded_in_a_large_graph():
    assert changes(draw(edited(network(500)), against=network(500)))["layer1/Relu"] == "changed"


def test_a_renumbered_function_is_compared_with_its_predecessor():
    new, old = caller("double_2", "Mul"), caller("double_1")
    assert changes(draw(new, against=old, function="double_2")) == {"sum": "changed"}
    assert "differences in 1 function: 'double_2'" in draw(new, against=old, stored=True).notes
    assert set(changes(draw(new, against=network(), function="double_2")).values()) == {"added"}


def test_faults_are_marked_on_their_nodes():
    graph = parse_graph("""
        node { name: "a" op: "Mystery" } node { name: "b" op: "Mystery" } node { name: "fine" op: "NoOp" }
        node { name: "c" op: "NoOp" input: "^gone" }
    """)
    picture = draw(graph)
    assert [name for name, box in boxes(picture).items() if box.severity == "error"] == ["a", "b", "c"]
    assert lines(picture, "c")[-1] == "error: missing-input"
    assert lines(picture, "gone") == ["gone", "missing"]
    assert not any(box.severity for box in boxes(draw(graph, faults=False)).values())


def test_a_call_to_a_faulty_function_is_marked_however_deep_the_fault_lies():
    graph = served("Mystery")
    picture = draw(graph, stored=True)
    assert (boxes(picture)["call"].severity, lines(picture, "call")[-1]) == ("error", "error inside")
    assert [name for name, box in boxes(draw(graph)).items() if box.severity == "error"] == ["first/act", "second/act"]
    assert "error inside" not in lines(draw(served(), stored=True), "call")


def test_a_difference_inside_a_function_is_drawn_in_the_model_and_on_the_call():
    assert changes(draw(served("Elu"), against=served())) == {"first/act": "changed", "second/act": "changed"}
    assert "differences inside" in lines(draw(served("Elu"), against=served(), stored=True), "call")


def test_counts_leave_out_removed_nodes_and_boundaries():
    assert draw(edited(network()), against=network(), scope="layer1").notes == [f"4 of {len(network())} nodes"]
    assert "1 of 4 nodes" in draw(served(), function="layer", around="act", radius=0).notes


def test_a_fault_is_unfolded_or_else_named():
    graph = chain(3000)
    placeholder(graph, "wide", (3,))
    add(graph, "bad", "AddV2", "n2999", "wide")
    assert lines(draw(graph), "bad")[-1] == "error: shape-mismatch"
    assert "1 error elsewhere in the model: 'shape-mismatch'" in draw(graph, around="n5").notes
