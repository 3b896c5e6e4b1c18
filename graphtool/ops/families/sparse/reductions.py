"""Reductions over the stored elements of a sparse tensor. The implicit zeros take no part."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.sparse._tensor import Sparse, SparseShapes, count_and_rank, distinct_rows, sparse_shapes
from graphtool.ops.families.sparse.layout import to_dense
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, Shape, normalize_axis


def _reduce_groups(combine: np.ufunc, values: Array, groups: Array) -> Array:
    """Groups are numbered from 0, without gaps."""
    counts = np.bincount(groups)
    return combine.reduceat(values[np.argsort(groups, kind="stable")], np.cumsum(counts) - counts, dtype=values.dtype)


def _reduced_axes(axes: Array, rank: int) -> set[int]:
    return {normalize_axis(axis, rank) for axis in axes.ravel().tolist()}


def _reduced_dims(dims: Dims, axes: set[int], keep_dims: bool) -> Dims:
    return tuple([1 if axis in axes else size for axis, size in enumerate(dims) if keep_dims or axis not in axes])


@kernel("SparseReduceMaxSparse", "SparseReduceSumSparse")
def reduce_to_sparse(indices: Array, values: Array, shape: Array, axes: Array, *, op: str, keep_dims: bool) -> Sparse:
    tensor = Sparse.of(indices, values, shape)
    reduced = _reduced_axes(axes, len(shape))
    is_kept = np.array([axis not in reduced for axis in range(len(shape))], bool)
    remaining, groups = distinct_rows(indices * is_kept if keep_dims else indices[:, is_kept])
    results = _reduce_groups(np.maximum if "Max" in op else np.add, values, groups)
    return Sparse(remaining, results, np.array(_reduced_dims(tensor.sizes, reduced, keep_dims), np.int64))


@shape_rule("SparseReduceMaxSparse", "SparseReduceSumSparse")
def reduce_to_sparse_shape(*parts: Fact, keep_dims: bool) -> SparseShapes:
    dims = reduce_to_dense_shape(*parts, keep_dims=keep_dims)
    return sparse_shapes(None, None if dims is None else len(dims))


@kernel("SparseReduceMax", "SparseReduceSum")
def reduce_to_dense(*parts: Array, op: str, keep_dims: bool) -> Array:
    indices, values, shape = reduce_to_sparse(*parts, op=op, keep_dims=keep_dims)
    return to_dense(indices, shape, values, np.zeros((), values.dtype), validate_indices=False)


@shape_rule("SparseReduceMax", "SparseReduceSum")
def reduce_to_dense_shape(_indices: Fact, _values: Fact, shape: Fact, axes: Fact, *, keep_dims: bool) -> Shape:
    dims = shape.as_shape()
    if dims is None or axes.value is None:
        return None
    return _reduced_dims(dims, _reduced_axes(axes.value, len(dims)), keep_dims)


@kernel("SparseSoftmax")
def softmax(indices: Array, values: Array, shape: Array) -> Array:
    """The results come in row-major order, whatever the order of the input."""
    tensor = Sparse.of(indices, values, shape).ordered()
    if len(shape) < 2:
        raise OpError(f"the sparse tensor must be at least rank 2 but is rank {len(shape)}")
    logits, rows = widened(tensor.values), distinct_rows(tensor.indices[:, :-1])[1]
    weights = np.exp(logits - _reduce_groups(np.maximum, logits, rows)[rows])
    return np.asarray(weights / _reduce_groups(np.add, weights, rows)[rows])


@shape_rule("SparseSoftmax")
def softmax_shape(indices: Fact, values: Fact, shape: Fact) -> Shape:
    return count_and_rank(indices, values, shape)[:1]
