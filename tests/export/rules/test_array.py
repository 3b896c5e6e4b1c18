"""Edges of the array ops and reductions that the recorded cases lack."""

from itertools import product

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

import graphtool
from graphtool import Graph, Output
from graphtool.tensors.dtypes import as_dtype
from tests.export.harness import exported_ops, run_onnx

ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)
FLOATS = {"T": as_dtype("float32")}
INDEXED = {"Tindices": as_dtype("int32")}


def single(op, inputs, attrs):
    """Return a graph of one op. An input is a constant, or a name with a dtype and a shape."""
    graph, sources = Graph(), []
    for at, each in enumerate(inputs):
        if isinstance(each, tuple):
            node = graph.add_node(each[0], "Placeholder", attrs={"dtype": as_dtype(each[1]), "shape": each[2]})
        else:
            node = graph.add_node(f"c{at}", "Const", attrs={"dtype": as_dtype(each.dtype), "value": each})
        sources.append(Output(node))
    graph.add_node("y", op, sources, attrs)
    return graph


def test_a_slice_with_bounds_that_come_at_run_time_is_pythons():
    bounds = [(name, "int32", (1,)) for name in ("begin", "end", "step")]
    graph = single("StridedSlice", [("x", "float32", (None,)), *bounds], FLOATS | {"Index": as_dtype("int32")})
    model, places = graphtool.to_onnx(graph, outputs={"out": "y:0"}).model, (-9, -3, 0, 2, 2**31 - 1)
    for size, begin, end, step in product((0, 3), places, places, (-2, 1)):
        x = np.arange(size, dtype=np.float32)
        feeds = {"x": x, "begin": np.int32([begin]), "end": np.int32([end]), "step": np.int32([step])}
        assert run_onnx(model, feeds)["out"].tolist() == x[begin:end:step].tolist(), feeds


@pytest.mark.parametrize("op", ["Sum", "Prod", "Mean"])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("shape", [(2, 3), (None, None)])
def test_integers_are_reduced_exactly_and_wrap(op, dtype, shape):
    most = np.iinfo(dtype).max
    graph = single(op, [("x", dtype, shape), np.int32(-1)], {"T": as_dtype(dtype)})
    exported_ops(graph, ["y:0"], {"x": np.array([[most, most - 2, 5], [most // 3, -7, 3]], dtype)})


@pytest.mark.parametrize("op", ["Max", "Min", "ArgMax", "ArgMin"])
def test_a_nan_counts_the_same_wherever_it_stands(op):
    graph = single(op, [("x", "float32", (None, 3)), np.int32(0)], FLOATS)
    exported_ops(graph, ["y:0"], {"x": np.where(np.eye(3), np.nan, ROWS[:, :1]).astype(np.float32)})


def test_the_mean_of_nothing_is_nan():
    graph = single("Mean", [("x", "float32", (None, 2)), np.int32(0)], FLOATS)
    exported_ops(graph, ["y:0"], {"x": ROWS}, {"x": ROWS[:0]})


def test_a_zero_among_the_sizes_of_a_reshape_is_a_size():
    graph = single("Reshape", [("x", "float32", (None, 2)), ("sizes", "int32", (2,))], FLOATS)
    exported_ops(graph, ["y:0"], *({"x": ROWS[:0], "sizes": np.int32(sizes)} for sizes in ([5, 0], [-1, 0], [-1, 4])))


@pytest.mark.parametrize(
    ("op", "rest", "attrs"),
    [
        ("GatherV2", [np.int32(0)], {"Tparams": FLOATS["T"], "Taxis": as_dtype("int32")}),
        ("GatherNd", [], {"Tparams": FLOATS["T"]}),
        ("TensorScatterUpdate", [ROWS[:1]], FLOATS),
        ("TensorScatterAdd", [ROWS[:1]], FLOATS),
    ],
)
def test_a_negative_index_fails_instead_of_wrapping(op, rest, attrs):
    graph = single(op, [("x", "float32", (3, 2)), ("at", "int32", (1, 1)), *rest], attrs | INDEXED)
    exported_ops(graph, ["y:0"], {"x": ROWS, "at": np.int32([[2]])})
    model = graphtool.to_onnx(graph, outputs={"out": "y:0"}).model
    with pytest.raises((Fail, InvalidArgument), match=r"out of data bounds|invalid ind"):
        run_onnx(model, {"x": ROWS, "at": np.int32([[-1]])})


def test_top_k_puts_the_earlier_of_equal_elements_first():
    graph = single("TopKV2", [("x", "float32", (None, 200)), ("k", "int32", ())], FLOATS)
    x = np.random.default_rng(0).integers(0, 4, (3, 200)).astype(np.float32)
    exported_ops(graph, ["y:0", "y:1"], *({"x": x, "k": np.int32(k)} for k in (0, 1, 5, 70, 200)))


def test_a_range_of_floats_is_as_long_as_tensorflows():
    graph = single("Range", [np.float32(0), ("limit", "float32", ()), np.float32(0.1)], {"Tidx": FLOATS["T"]})
    exported_ops(graph, ["y:0"], *({"limit": np.float32(tenths / 10)} for tenths in range(12)))


@pytest.mark.parametrize(
    ("op", "rest", "attrs", "wanted"),
    [
        ("Reshape", [np.int32([-1, 6])], {}, "Reshape"),
        ("Mean", [np.int32([1, 2])], {}, "ReduceMean"),
        ("Pad", [np.int32([[0, 0], [1, 2], [0, 0]])], {}, "Pad"),
        ("StridedSlice", [*np.int32([[0, 1], [0, 3], [1, 1]])], {"Index": as_dtype("int32"), "end_mask": 1}, "Slice"),
    ],
)
def test_the_common_case_is_one_op(op, rest, attrs, wanted):
    graph = single(op, [("x", "float32", (None, 3, 2)), *rest], FLOATS | attrs)
    assert exported_ops(graph, ["y:0"], {"x": ROWS[None]}) == {wanted: 1}


def test_broadcasting_to_no_rows_gives_none():
    graph = single("BroadcastTo", [("x", "float32", (1, 2)), np.int32([0, 2])], FLOATS)
    graph.add_node("z", "Neg", [Output(graph["y"])], FLOATS)
    exported_ops(graph, ["z:0"], {"x": ROWS[:1]})


@pytest.mark.parametrize("op", ["TensorScatterMax", "TensorScatterMin"])
def test_scattering_extremes_keeps_an_old_nan_and_takes_no_new_one(op):
    graph = single(op, [("x", "float32", (2,)), np.int32([[0], [1]]), ("new", "float32", (2,))], FLOATS | INDEXED)
    model = graphtool.to_onnx(graph, outputs={"out": "y:0"}).model
    got = run_onnx(model, {"x": np.float32([np.nan, 1]), "new": np.float32([1, np.nan])})["out"]
    np.testing.assert_array_equal(got, [np.nan, 1])
