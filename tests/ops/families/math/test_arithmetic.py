import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Content, Fact
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import boxed
from tests.ops.numeric_harness import compute, infer

SIZES = Fact((3,), dtype=dtypes.int32, partial=(None, 7, 300))


def constant(value):
    return Fact(np.shape(value), dtype=dtypes.int32, value=np.array(value, np.int32))


@pytest.mark.parametrize(
    ("op", "other", "entries"),
    [
        ("AddV2", constant(1), (None, 8, 301)),
        ("Sub", SIZES, (None, 0, 0)),
        ("Mul", constant([2, 2, 2**30]), (None, 14, 0)),
        ("FloorDiv", constant([2]), (None, 3, 150)),
        ("Maximum", constant(10), (None, 10, 300)),
        ("Mul", Fact((), dtype=dtypes.int32), (None, None, None)),
    ],
)
def test_known_entries_pass_through_arithmetic(op, other, entries):
    assert infer(op, SIZES, other).entries() == entries


def test_division_of_sizes_by_zero_is_left_for_the_run():
    assert infer("FloorDiv", SIZES, constant(0)) == (3,)


@pytest.mark.parametrize(
    ("target", "entries"), [(dtypes.int64, (None, 7, 300)), (dtypes.int8, (None, 7, None)), (dtypes.float32, None)]
)
def test_known_entries_pass_through_casts_that_keep_them(target, entries):
    assert infer("Cast", SIZES, SrcT=dtypes.int32, DstT=target).partial == entries


def test_strings_cannot_be_cast():
    with pytest.raises(OpError, match="cast string to float32"):
        compute("Cast", boxed(b"1"), SrcT=dtypes.string, DstT=dtypes.float32, Truncate=False)


def test_add_n_lets_variants_add_themselves():
    assert compute("AddN", [boxed([1]), boxed([2]), boxed([3])])[()] == [1, 2, 3]


def test_add_n_merges_what_its_variants_hold():
    lists = [Fact((), handle=(Content(dtypes.float32, dims),)) for dims in [(None, 2), (3, None)]]
    assert infer("AddN", [Fact(()), *lists]).handle == (Content(dtypes.float32, (3, 2)),)


def test_operands_that_do_not_broadcast_are_shown():
    with pytest.raises(OpError, match=r"incompatible shapes: \[2,3\] vs. \[2\]"):
        compute("Mul", np.ones((2, 3)), np.ones(2))


COLUMN, ROW = np.broadcast_to(1.0, (10**6, 1)), np.broadcast_to(1.0, (1, 10**6))


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("AddV2", (COLUMN, ROW), {}),
        ("SelectV2", (np.array(True), COLUMN, ROW), {}),
        ("MatMul", (COLUMN, ROW), {"transpose_a": False, "transpose_b": False}),
        ("BatchMatMulV2", (COLUMN, ROW), {"adj_x": False, "adj_y": False}),
        ("Einsum", ([COLUMN, ROW],), {"equation": "ij,jk->ik"}),
        ("Range", map(np.array, (0, 10**12, 1)), {}),
        ("LinSpace", map(np.array, (0.0, 1.0, 10**12)), {}),
        ("Sum", (np.zeros((0, 10**12)), np.array(0)), {"keep_dims": False}),
        ("SegmentSum", (np.ones(1), np.array([10**12])), {}),
        ("Bincount", (np.array([1]), np.array(10**12), np.ones(1)), {}),
        ("Qr", (COLUMN,), {"full_matrices": True}),
        ("MatrixDeterminant", (np.zeros((10**12, 0, 0)),), {}),
        ("RFFT", (np.zeros(0), np.array([10**12])), {}),
    ],
)
def test_a_huge_result_of_small_inputs_is_refused(op, inputs, attrs):
    with pytest.raises(OpError, match="over the limit"):
        compute(op, *inputs, **attrs)
