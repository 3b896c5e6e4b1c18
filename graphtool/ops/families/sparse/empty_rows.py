"""Giving each empty row of a sparse or ragged tensor one default element."""

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.sparse._tensor import Sparse, count_and_rank
from graphtool.ops.operands import check_indices, filled, scalar_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, with_rank


@kernel("SparseFillEmptyRows")
def fill_empty_rows(indices: Array, values: Array, shape: Array, default: Array) -> tuple[Array, Array, Array, Array]:
    """Also return which rows were empty, and where each input element went."""
    row_count, rows = Sparse.of(indices, values, shape).sizes[0], indices[:, 0]
    scalar_of(default, "default_value")
    check_indices(rows, row_count, "the rows of indices")
    is_empty = filled([row_count], np.array(True))
    is_empty[rows] = False
    added = zeros((int(is_empty.sum()), len(shape)), indices.dtype)
    added[:, 0] = np.flatnonzero(is_empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, filled([len(added)], default)])
    order = np.argsort(all_indices[:, 0], kind="stable")
    return all_indices[order], all_values[order], is_empty, np.argsort(order)[: len(values)]


@shape_rule("SparseFillEmptyRows")
def fill_empty_rows_shape(indices: Fact, values: Fact, shape: Fact, default: Fact) -> tuple[Shape, ...]:
    count, rank = count_and_rank(indices, values, shape)
    with_rank(default.dims, 0, "default_value")
    return (None, rank), (None,), (shape.as_shape() or (None,))[:1], (count,)


@kernel("RaggedFillEmptyRows")
def fill_empty_ragged_rows(rows: Array, values: Array, row_count: Array, default: Array) -> tuple[Array, ...]:
    with_rank(rows.shape, 1, "value_rowids")
    shape = np.array([scalar_of(row_count, "nrows")])
    indices, *others = fill_empty_rows(rows[:, np.newaxis], values, shape, default)
    return indices[:, 0], *others


@shape_rule("RaggedFillEmptyRows")
def fill_empty_ragged_rows_shape(rows: Fact, values: Fact, row_count: Fact, default: Fact) -> tuple[Shape, ...]:
    indices = Fact((*with_rank(rows.dims, 1, "value_rowids"), 1))
    return (None,), *fill_empty_rows_shape(indices, values, Fact.of_vector([row_count.integer()]), default)[1:]


@kernel("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_grad(places: Array, dy: Array) -> tuple[Array, Array]:
    fill_empty_rows_grad_shape(Fact(places.shape), Fact(dy.shape))
    check_indices(places, len(dy), "reverse_index_map")
    return dy[places], np.delete(dy, places).sum()


@shape_rule("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_grad_shape(places: Fact, dy: Fact) -> tuple[Shape, Shape]:
    with_rank(dy.dims, 1, "grad_values")
    return with_rank(places.dims, 1, "reverse_index_map"), ()
