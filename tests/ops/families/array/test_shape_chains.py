"""Partly known shapes survive the ops that take shape vectors apart and put them together."""

import pytest

from graphtool.graph.graph import Graph
from graphtool.inference.engine import Inference
from tests.builders import add, constant, placeholder

VECTORS = {
    "zero": 0,
    "one": 1,
    "zeros": [0],
    "ones": [1],
    "threes": [3],
    "rest": [-1],
    "picks": [3, 0],
    "cuts": [1, -1],
}
GATHER = {"Tparams": "int32", "Tindices": "int32"}


@pytest.fixture
def graph():
    graph = Graph()
    placeholder(graph, "x", (None, 5, None, 7))
    add(graph, "shape", "Shape", "x")
    for name, value in VECTORS.items():
        constant(graph, name, value)
    return graph


def filled_shape(graph, sizes):
    node = add(graph, "filled", "Fill", sizes, "zero")
    return Inference(graph).facts(node)[0].dims


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "port", "expected"),
    [
        ("StridedSlice", "shape ones threes ones", {"Index": "int32"}, 0, (5, None)),
        ("StridedSlice", "shape zeros zeros rest", {"Index": "int32", "end_mask": 1}, 0, (None,)),
        ("Slice", "shape ones rest", {"Index": "int32"}, 0, (5, None, 7)),
        ("ConcatV2", "shape threes zero", {"N": 2}, 0, (None, 5, None, 7, 3)),
        ("Concat", "zero threes shape", {"N": 2}, 0, (3, None, 5, None, 7)),
        ("Gather", "shape picks", GATHER, 0, (7, None)),
        ("ReverseV2", "shape zeros", {}, 0, (7, None, 5, None)),
        ("Reshape", "shape rest", {}, 0, (None, 5, None, 7)),
        ("Split", "zero shape", {"num_split": 2}, 1, (None, 7)),
        ("SplitV", "shape cuts zero", {"num_split": 2, "Tlen": "int32"}, 1, (5, None, 7)),
    ],
)
def test_vector_keeps_its_known_elements(graph, op, inputs, attrs, port, expected):
    add(graph, "sizes", op, *inputs.split(), **attrs)
    assert filled_shape(graph, f"sizes:{port}") == expected


def test_scalars_taken_from_a_shape_pack_into_another(graph):
    add(graph, "parts", "Unpack", "shape", num=4)
    add(graph, "height", "StridedSlice", "shape", "ones", "threes", "ones", Index="int32", shrink_axis_mask=1)
    add(graph, "sizes", "Pack", "parts:3", "parts:0", "height", N=3)
    assert filled_shape(graph, "sizes") == (7, None, 5)


def test_pack_of_unknown_ranks_used_as_a_shape_gives_the_rank(graph):
    placeholder(graph, "batch", None, "int32")
    packed = add(graph, "sizes", "Pack", "batch", "batch", N=2)
    assert Inference(graph).facts(packed)[0].dims is None
    assert filled_shape(graph, "sizes") == (None, None)


def test_index_past_the_end_of_a_shape_is_left_to_the_kernel(graph):
    constant(graph, "far", [9])
    add(graph, "sizes", "Gather", "shape", "far", **GATHER)
    assert filled_shape(graph, "sizes") == (None,)


def test_size_too_large_for_int32_is_unknown(graph):
    placeholder(graph, "huge", (2**32 + 3, 2))
    add(graph, "sizes", "Shape", "huge")
    assert filled_shape(graph, "sizes") == (None, 2)
