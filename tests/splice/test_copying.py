import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphtool
from graphtool import Graph, GraphError, Session, proto
from graphtool.graph.colocation import colocated_names
from tests.builders import add, constant, counting_loop, placeholder


def with_constants(**values):
    graph = Graph()
    for name, value in values.items():
        constant(graph, name, value)
    return graph


def difference():
    graph = with_constants(a=10.0, b=3.0, c=1.0)
    add(graph, "d", "Sub", "a", "b")
    add(graph, "twice_a", "AddV2", "a", "a")
    return graph


def copies_in(graph):
    return {name.removeprefix("copied/") for name in graph.names if name.startswith("copied/")}


@pytest.mark.parametrize(
    ("swaps", "options", "value", "copied"),
    [
        ({}, {}, 7, {"a", "b", "d"}),
        ({"a": "b", "b": "a"}, {}, -7, {"d"}),
        ({"a": "b", "b": "c"}, {}, 2, {"d"}),
        ({"c": "a"}, {}, 7, {"a", "b", "d"}),
        ({"b": 0.5}, {"minimal": True}, 9.5, {"d", "inputs/value"}),
        ({"c": "a"}, {"minimal": True}, 7, set()),
        ({"d": "c"}, {}, 7, {"a", "b", "d"}),
        ({"d": "c"}, {"replace_itself": True}, 1, set()),
        ({"d": "c"}, {"replace_itself": True, "copy_q": True}, 1, {"c"}),
        ({"b": "twice_a", "a": "c"}, {}, -19, {"d"}),
        ({"b": "twice_a", "a": "c"}, {"copy_q": True}, -1, {"c", "d", "twice_a"}),
    ],
)
def test_swaps(swaps, options, value, copied):
    graph = difference()
    result = graphtool.copy(graph.output("d"), swaps, **options)
    assert Session(graph).run([result, "d:0"]) == [value, 7]
    assert copies_in(graph) == copied


@pytest.mark.parametrize(
    ("swaps", "options", "code"),
    [
        ({"a": "twice_a"}, {"copy_q": True}, "cycle"),
        ({"a": "int"}, {}, "type-mismatch"),
        ({"a": [1.0, 2.0], "b": [1.0, 2.0, 3.0]}, {}, "shape-mismatch"),
        ({"nowhere": "a"}, {}, "unknown-name"),
        ({"a": "c"}, {"scope": "taken"}, "duplicate-name"),
        ({}, {"scope": ""}, "illegal-name"),
    ],
)
def test_a_refusal_changes_nothing(swaps, options, code):
    graph = difference()
    constant(graph, "int", 1)
    constant(graph, "taken/d", 1)
    before = graph.as_graph_def()
    with pytest.raises(GraphError) as caught:
        graphtool.copy("d", swaps, graph=graph, **options)
    assert caught.value.code == code
    assert graph.as_graph_def() == before


def test_an_equal_copy_is_reused():
    graph = difference()
    first = graphtool.copy("d:0", {"b": "c"}, graph=graph)
    both = graphtool.copy(["d:0", "twice_a:0"], {"b": "c"}, graph=graph)
    assert both[0] == first and copies_in(graph) == {"a", "d", "twice_a"}
    assert both[1].node.inputs[0].node is graph["copied/a"]


def test_placeholders_are_shared_and_hints_dropped_and_colocation_moved():
    graph = Graph()
    placeholder(graph, "x", (2,))
    add(graph, "a", "Neg", "x", _output_shapes=[(2,)], device="/cpu:0")
    add(graph, "b", "Neg", "a", "^x", _class=["loc:@a", "loc:@x"])
    x, b = graphtool.copy(("x", "b"), graph=graph)
    assert x == graph["x"] and b.control_inputs == [x]
    assert colocated_names(b.attrs) == ["copied/a", "x"]
    assert "_output_shapes" not in graph["copied/a"].attrs and graph["copied/a"].device == "/cpu:0"


def test_a_ref_variable_can_be_swapped_for_a_resource_variable_if_it_is_only_read():
    graph = with_constants(value=[5.0, 6.0])
    add(graph, "old", "VariableV2", dtype="float32", shape=(2,))
    add(graph, "new", "VarHandleOp", dtype="float32", shape=(2,), shared_name="new")
    add(graph, "fill", "AssignVariableOp", "new", "value", dtype="float32")
    add(graph, "y", "Neg", "old")
    add(graph, "assign", "Assign", "old", "value")
    session = Session(graph)
    session.run("fill")
    assert session.run(graphtool.copy("y:0", {"old": "new"}, graph=graph)).tolist() == [-5, -6]
    with pytest.raises(GraphError, match=r"assign.*needs a variable"):
        graphtool.copy("assign", {"old": "new"}, graph=graph)


def test_a_variable_swapped_for_a_tensor_is_read_directly():
    graph = with_constants(table=[5.0, 6.0], index=1, yes=True)
    add(graph, "v", "VarHandleOp", dtype="float32", shape=(2,), shared_name="v")
    add(graph, "switch", "Switch", "v", "yes")
    add(graph, "read", "ReadVariableOp", "switch:1", dtype="float32")
    add(graph, "row", "ResourceGather", "v", "index", dtype="float32", Tindices="int32")
    add(graph, "assign", "AssignVariableOp", "v", "table", dtype="float32")
    read, row = Session(graph).run(graphtool.copy(["read:0", "row:0"], {"v": "table"}, graph=graph))
    assert read.tolist() == [5, 6] and row == 6
    with pytest.raises(GraphError, match=r"assign.*needs a variable"):
        graphtool.copy("assign", {"v": "table"}, graph=graph)


def test_seeded_copies_draw_independently_but_repeatably():
    graph = with_constants(size=[8])
    add(graph, "draw", "RandomUniform", "size", dtype="float32", seed=1, seed2=2)
    fetches = ["draw:0", *(graphtool.copy("draw:0", scope=scope, graph=graph) for scope in "ab")]
    draws = Session(graph).run(fetches)
    assert len({draw.tobytes() for draw in draws}) == 3
    np.testing.assert_array_equal(draws, Session(graph).run(fetches))


@pytest.mark.parametrize("minimal", [False, True])
def test_a_loop_is_copied_whole_into_its_own_frame(minimal):
    graph = with_constants(start=0, limit=10, step=3, stride=7)
    counting_loop(graph, "loop", "start", "limit", "step")
    result = graphtool.copy("loop/exit:0", {"step": "stride"}, graph=graph, minimal=minimal)
    assert graph["copied/loop/limit"].attrs["frame_name"] == "copied/loop"
    assert ("start" in copies_in(graph)) is not minimal
    assert Session(graph).run(["loop/exit:0", result]) == [12, 14]


def test_a_swap_across_loop_frames_is_refused():
    graph = with_constants(start=0, limit=10, step=3)
    counting_loop(graph, "loop", "start", "limit", "step")
    with pytest.raises(GraphError, match="different frames"):
        graphtool.copy("loop/exit:0", {"loop/step": "step"}, graph=graph)


def test_a_minimal_copy_gets_its_own_tensor_array():
    graph = with_constants(size=1, index=0, old=1.0, new=2.0)
    add(graph, "array", "TensorArrayV3", "size", dtype="float32")
    add(graph, "write", "TensorArrayWriteV3", "array:0", "index", "old", "array:1", T="float32")
    add(graph, "read", "TensorArrayReadV3", "array:0", "index", "write", dtype="float32")
    result = graphtool.copy("read:0", {"old": "new"}, graph=graph, minimal=True)
    assert Session(graph).run(["read:0", result]) == [1, 2]


def test_copies_join_their_originals_collections():
    graph = difference()
    graph.meta = proto.MetaGraphDef()
    graph.meta.collection_def["losses"].node_list.value.append("d:0")
    graphtool.copy("d", graph=graph)
    assert graph.meta.collection_def["losses"].node_list.value == ["d:0", "copied/d:0"]


def test_a_chain_far_past_the_recursion_limit():
    graph = with_constants(n0=1.0, other=2.0)
    attrs = add(graph, "n1", "Neg", "n0").attrs
    for index in range(2, 20_001):
        graph.add_node(f"n{index}", "Neg", [graph.output(f"n{index - 1}")], attrs)
    assert Session(graph).run(graphtool.copy("n20000:0", {"n0": "other"}, graph=graph)) == 2


@given(st.data())
def test_a_copy_computes_what_feeding_the_swaps_would(data):
    graph = with_constants(n0=1, n1=2, n2=3)
    for index in range(3, 12):
        sources = data.draw(st.lists(st.sampled_from(list(graph.names)), min_size=2, max_size=2))
        add(graph, f"n{index}", data.draw(st.sampled_from(["AddV2", "Sub", "Maximum"])), *sources)
    tensors = [f"{name}:0" for name in graph.names]
    swaps = data.draw(st.dictionaries(st.sampled_from(tensors[:-1]), st.sampled_from(tensors), max_size=4))
    session = Session(graph)
    expected = session.run("n11:0", session.run(swaps))
    assert session.run(graphtool.copy("n11:0", swaps, graph=graph, minimal=data.draw(st.booleans()))) == expected
