"""What array ops refuse, and how they say so."""

import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array.scatter import scatter_nd_into
from graphtool.ops.registry import find_shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.limits import tensor_limit
from tests.ops.numeric_harness import compute, infer

MASKS = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
MATRIX = np.zeros((2, 3))


def known(value):
    return Fact(np.shape(value), dtype=dtypes.int64, value=np.array(value))


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Reshape", [MATRIX, [4, -1]], {}, "tensor with 6 values, but the requested shape .* multiple of 4"),
        ("GatherV2", [MATRIX, [[0, -1]], 1], {}, r"indices\[0, 1\] = -1 is not in \[0, 3\)"),
        ("GatherNd", [MATRIX, [[0, 0], [2, 0]]], {}, r"indices\[1\] = \[2, 0\] does not index into shape \[2,3\]"),
        ("StridedSlice", [MATRIX, [2], [3], [1]], MASKS | {"shrink_axis_mask": 1}, "slice index 2 of dimension 0"),
        ("CheckNumerics", [[np.nan, 1]], {"message": "loss"}, "loss : Tensor had NaN values"),
    ],
)
def test_kernel_names_the_cause(op, inputs, attrs, message):
    with pytest.raises(OpError, match=message):
        compute(op, *map(np.array, inputs), **attrs)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Reshape", [Fact((None, 3)), known([2, 2])], {}, "a multiple of 3 elements"),
        ("Reshape", [Fact(None), known([-1, -1])], {}, "only one size may be -1"),
        ("ConcatV2", [[Fact((2, 3)), Fact((None, 4))], known(0)], {}, "must be equal"),
        ("Pack", [[Fact((2,)), Fact((3,))]], {"axis": 0}, "must be equal"),
        ("Split", [known(0), Fact((5,))], {"num_split": 2}, "evenly divisible by 2 but is 5"),
        ("Squeeze", [Fact((None, 2))], {"squeeze_dims": (1,)}, "expected a dimension of 1, got 2"),
        ("Transpose", [Fact((2, 3)), Fact((3,))], {}, "must be rank 3 but is rank 2"),
        ("Fill", [known([2, -1]), Fact(())], {}, "non-negative"),
        ("ScatterNd", [Fact((4, 1)), Fact((4, 2)), known([5, 3])], {}, r"\[4,3\], but has shape \[4,2\]"),
    ],
)
def test_rule_refuses_what_tensorflow_does_not_import(op, inputs, attrs, message):
    with pytest.raises(OpError, match=message):
        infer(op, *inputs, **attrs)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Reshape", [Fact((2, 3)), known(6)]),
        ("Fill", [known(6), Fact((1,))]),
        ("Concat", [known([0]), [Fact((2,)), Fact((4,))]]),
    ],
)
def test_only_the_oldest_graphs_may_mix_scalars_and_vectors(op, inputs):
    assert find_shape_rule(op)(*inputs, producer=0).dims == (6,)
    with pytest.raises(OpError, match="must be rank"):
        infer(op, *inputs)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("Fill", [[1000], 1.0], {}),
        ("Tile", [MATRIX, [100, 1]], {}),
        ("BroadcastTo", [1.0, [1000]], {}),
        ("Pad", [MATRIX, [[0, 99], [0, 0]]], {}),
        ("OneHot", [[0], 1000, 1.0, 0.0], {"axis": -1}),
        ("Gather", [MATRIX, [0] * 100], {}),
        ("ScatterNd", [[[0]], [1.0], [1000]], {}),
        ("Diag", [[1.0] * 20], {}),
    ],
)
def test_result_past_the_size_limit_is_refused(op, inputs, attrs):
    with tensor_limit(1000), pytest.raises(OpError, match="over the limit"):
        compute(op, *map(np.array, inputs), **attrs)


def test_scatter_with_a_bad_index_writes_nothing():
    target = np.zeros(3)
    with pytest.raises(OpError, match="does not index"):
        scatter_nd_into(target, np.array([[0], [3]]), np.ones(2), np.add)
    assert not target.any()
