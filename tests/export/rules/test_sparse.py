"""Edges of the sparse and ragged ops that the recorded cases lack."""

from itertools import product

import numpy as np
import pytest

from tests.export.harness import exported_ops, one_op

INDICES, VALUES, SHAPE = ("indices", (None, 2), "int64"), ("values", (None,)), ("shape", (2,), "int64")


def sparse(indices, shape):
    matrix = np.int64(indices).reshape(-1, 2)
    return {"indices": matrix, "values": np.arange(1, len(matrix) + 1, dtype=np.float32), "shape": np.int64(shape)}


TENSORS = [sparse([], [0, 0]), sparse([], [2, 3]), sparse([[3, 1], [0, 2], [3, 1], [3, 0]], [5, 3])]


def test_the_last_of_repeated_indices_counts():
    attrs = {"T": "float32", "Tindices": "int64", "validate_indices": False}
    exported_ops(*one_op("SparseToDense", INDICES, SHAPE, VALUES, np.float32(-1), **attrs), *TENSORS)


def test_empty_rows_are_filled_among_unordered_ones():
    exported_ops(*one_op("SparseFillEmptyRows", INDICES, VALUES, SHAPE, np.float32(-1), T="float32"), *TENSORS)


def test_huge_indices_are_reshaped_exactly():
    graph, outputs = one_op("SparseReshape", INDICES, SHAPE, np.int64([-1, 2, 3]))
    exported_ops(graph, outputs, {"indices": np.int64([[2**30 - 1, 2**31 + 1]]), "shape": np.int64([2**30, 3 * 2**30])})


@pytest.mark.parametrize("operation", ["a-b", "b-a", "intersection", "union"])
def test_sets_with_repeats_and_without_members(operation):
    inputs = [(name, (None, None, None), "int32") for name in "ab"]
    random = np.random.default_rng(0)
    feeds = [
        {name: random.integers(-2, 4, (rows, 2, size), np.int32) for name, size in zip("ab", sizes)}
        for rows, *sizes in product((0, 3), (0, 1, 5), (0, 4))
    ]
    exported_ops(*one_op("DenseToDenseSetOperation", *inputs, set_operation=operation), *feeds)


@pytest.mark.parametrize("shape", [-1, [-1, -1], [4, 1], [0, 3]])
def test_ragged_rows_are_padded_and_cut(shape):
    attrs = {"T": "float32", "Tindex": "int64", "Tshape": "int64", "num_row_partition_tensors": 1}
    inputs = np.int64(shape), VALUES, np.float32(-1), ("splits", (None,), "int64")
    graph, outputs = one_op("RaggedTensorToTensor", *inputs, row_partition_types=["ROW_SPLITS"], **attrs)
    splits = ([0], [0, 0, 0], [0, 0, 3, 3, 4, 4])
    exported_ops(
        graph, outputs, *({"values": np.arange(x[-1], dtype=np.float32), "splits": np.int64(x)} for x in splits)
    )
