"""Damaged graphs on which the differential run once disagreed with TensorFlow's import."""

import numpy as np
import pytest

from graphtool import Graph, GraphError, Session, import_graph_def, proto
from graphtool.opdefs.values import encode_value
from tests.builders import add, constant, placeholder


def imported(graph):
    into = Graph()
    import_graph_def(graph, name="", graph=into)
    return into


@pytest.mark.parametrize("value", [{"i": 1}, {"s": b"x"}, {"list": {"i": [1]}}])
def test_recorded_shapes_of_another_kind_are_ignored(value):
    graph = Graph()
    constant(graph, "x", 1.0, _output_shapes=proto.AttrValue(**value))
    assert "x" in imported(graph)


@pytest.mark.parametrize("value", [{}, {"list": {}}])
def test_empty_recorded_shapes_are_too_few(value):
    graph = Graph()
    constant(graph, "x", 1.0, _output_shapes=proto.AttrValue(**value))
    with pytest.raises(GraphError, match="specifies 0 shapes"):
        imported(graph)


@pytest.mark.parametrize(("keys", "values"), [((2,), (3,)), ((), (3,)), ((4, 1), (4, 1)), ((4,), ())])
def test_a_table_imports_a_vector_of_keys_and_as_many_values(keys, values):
    graph = Graph()
    add(graph, "table", "HashTableV2", key_dtype="float32", value_dtype="float32")
    placeholder(graph, "keys", keys)
    placeholder(graph, "values", values)
    add(graph, "fill", "LookupTableImportV2", "table", "keys", "values", Tin="float32", Tout="float32")
    with pytest.raises(GraphError, match="node 'fill'"):
        imported(graph)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("Split", ["vector", "x"], {"num_split": 2, "T": "float32"}),
        ("SplitV", ["x", "sizes", "vector"], {"num_split": 2, "Tlen": "int32"}),
        ("RandomStandardNormal", ["scalar"], {"dtype": "float32"}),
    ],
)
def test_a_scalar_and_a_vector_of_one_are_not_interchangeable(op, inputs, attrs):
    graph = Graph()
    placeholder(graph, "x")
    placeholder(graph, "scalar", (), "int32")
    constant(graph, "vector", np.int32([0]))
    constant(graph, "sizes", np.int32([1, 1]))
    add(graph, "y", op, *inputs, **attrs)
    with pytest.raises(GraphError, match=r"node 'y'.*must be rank"):
        imported(graph)


def test_any_shape_may_be_recorded_where_a_loop_variable_enters():
    graph = Graph()
    constant(graph, "x", 1.0)
    recorded = encode_value([(None, 2)], "list(shape)")
    add(graph, "varying", "Enter", "x", frame_name="loop", _output_shapes=recorded)
    assert "varying" in imported(graph)
    add(graph, "steady", "Enter", "x", frame_name="loop", is_constant=True, _output_shapes=recorded)
    with pytest.raises(GraphError, match="node 'steady'"):
        imported(graph)


def test_an_attr_without_a_value_gets_its_default():
    graph = Graph()
    constant(graph, "x", -1.0)
    add(graph, "y", "LeakyRelu", "x", alpha=proto.AttrValue())
    assert imported(graph)["y"].attrs["alpha"] == pytest.approx(0.2)
    assert Session(graph).run("y:0") == pytest.approx(-0.2)
    add(graph, "z", "Neg", "x", T=proto.AttrValue())
    with pytest.raises(GraphError, match="node 'z'"):
        imported(graph)


@pytest.mark.parametrize("op", ["SpaceToBatchND", "BatchToSpaceND"])
@pytest.mark.parametrize(("blocks", "borders"), [([2], [[-1, 0]]), ([0], [[0, 0]]), ([2], [0, 0])])
def test_blocks_and_borders_are_checked_even_for_an_input_of_unknown_rank(op, blocks, borders):
    graph = Graph()
    placeholder(graph, "x")
    constant(graph, "blocks", np.int32(blocks))
    constant(graph, "borders", np.int32(borders))
    add(graph, "y", op, "x", "blocks", "borders")
    with pytest.raises(GraphError, match="node 'y'"):
        imported(graph)


@pytest.mark.parametrize("device", ["/task:x", "nonsense"])
def test_a_malformed_device_is_refused_unless_it_is_given_up(device):
    graph = Graph()
    constant(graph, "x", 1.0)
    add(graph, "beside", "Neg", "x", device=device, _class=["loc:@x"])
    add(graph, "mendable", "Neg", "x", device="cpu")
    assert imported(graph)["beside"].device == ""
    add(graph, "y", "Neg", "x", device=device, _class=["loc:@y"])
    with pytest.raises(GraphError, match=r"node 'y'.*Malformed device"):
        imported(graph)
    (y,) = import_graph_def(graph, return_elements=["y"], graph=Graph(), clear_devices=True)
    assert y.device == ""


@pytest.mark.parametrize("sizes", [("bad", "open"), ("open", "bad")])
def test_a_diagonal_matrix_has_no_negative_size_however_long_the_diagonal(sizes):
    graph = Graph()
    placeholder(graph, "x", (None,))
    for name, value in {"k": np.int32(0), "open": np.int32(-1), "bad": np.int32(-3), "padding": 0.0}.items():
        constant(graph, name, value)
    add(graph, "y", "MatrixDiagV3", "x", "k", *sizes, "padding")
    with pytest.raises(GraphError, match="at least -1"):
        imported(graph)
