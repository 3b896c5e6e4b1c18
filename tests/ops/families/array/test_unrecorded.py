"""Array ops and operands that TensorFlow's current CPU kernels cannot be asked about."""

import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.array.scatter import scatter_nd_into
from graphtool.ops.families.sparse.ragged_variants import Ragged
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import boxed
from tests.ops.numeric_harness import compute, infer


def test_tile_gradient_sums_the_tiles():
    assert compute("TileGrad", np.arange(8).reshape(2, 4), np.array([1, 2])).tolist() == [[2, 4], [10, 12]]


def test_parallel_concat_joins_rows_to_the_declared_shape():
    rows = [np.array([[1, 2]]), np.array([[3, 4]])]
    assert compute("ParallelConcat", rows, shape=(2, 2)).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(OpError, match="declared shape"):
        compute("ParallelConcat", rows, shape=(3, 2))


@pytest.mark.parametrize(("op", "shape"), [("SpaceToDepth", (2, 4, 6, 3)), ("DepthToSpace", (2, 1, 3, 8))])
def test_channels_first_moves_the_same_blocks(op, shape):
    images = np.arange(np.prod(shape)).reshape(shape)
    expected = compute(op, images, block_size=2, data_format="NHWC")
    moved = compute(op, np.moveaxis(images, 3, 1), block_size=2, data_format="NCHW")
    assert np.moveaxis(moved, 1, 3).tolist() == expected.tolist()


def test_scatter_updates_a_transposed_target_in_place():
    target = np.zeros((3, 2)).T
    scatter_nd_into(target, np.array([[1], [1]]), np.ones((2, 3)), np.add)
    assert target.tolist() == [[0, 0, 0], [2, 2, 2]]


def test_zeros_like_a_variant_asks_its_content():
    zero = compute("ZerosLike", boxed(Ragged([], np.ones(2))), T=dtypes.variant)
    assert zero.item().values.tolist() == [0, 0]
    with pytest.raises(OpError, match="has no zero"):
        compute("ZerosLike", boxed(object()), T=dtypes.variant)


def test_zeros_like_passes_on_what_a_handle_holds():
    held = (Content(dtypes.float32, (2,)),)
    assert infer("ZerosLike", Fact((), handle=held)).handle == held


@pytest.mark.parametrize(("op", "expected"), [("Max", [1, np.nan, 3, 1]), ("Min", [1, np.nan, 1, 0])])
def test_scattered_extremes_pass_over_nan_updates_as_tensorflow_does(op, expected):
    start, updates = np.float32([1, np.nan, 1, 1]), np.float32([np.nan, 2, np.nan, 3, 0, np.nan])
    got = compute(f"TensorScatter{op}", start, np.int32([[0], [1], [2], [2], [3], [3]]), updates)
    np.testing.assert_array_equal(got, np.float32(expected), strict=True)
