"""Ops that rearrange a sparse tensor, or make it dense."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import total
from graphtool.ops.families.array.join import concatenated_shape
from graphtool.ops.families.array.reshape import resolved_sizes
from graphtool.ops.families.sparse._tensor import Sparse, SparseShapes, count_and_rank, distinct_rows, sparse_shapes
from graphtool.ops.operands import check_sizes, filled, scalar_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, format_shape, merge_dim, normalize_axis, with_rank


@kernel("SparseToDense")
def to_dense(indices: Array, shape: Array, values: Array, default: Array, *, validate_indices: bool) -> Array:
    if indices.ndim < 2:
        indices = indices.reshape(-1, 1)
    if values.ndim == 0:
        values = np.broadcast_to(values, len(indices))
    scalar_of(default, "default_value")
    tensor = Sparse.of(indices, values, shape).in_bounds()
    if validate_indices:
        tensor.check_order()
    dense = filled(tensor.sizes, default)
    dense[np.newaxis][(np.zeros(len(indices), np.intp), *indices.T)] = values  # The extra axis admits rank 0.
    return dense


@shape_rule("SparseToDense")
def to_dense_shape(_indices: Fact, shape: Fact, *_values: Fact) -> Shape:
    return shape.as_shape()


@kernel("SparseReorder")
def reorder(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    return Sparse.of(indices, values, shape).ordered()[:2]


@shape_rule("SparseReorder")
def reorder_shape(indices: Fact, values: Fact, shape: Fact) -> tuple[Shape, Shape]:
    return sparse_shapes(*count_and_rank(indices, values, shape))[:2]


def _strides(sizes: Sequence[int]) -> Array:
    return np.array([prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)


@kernel("SparseReshape")
def reshape(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    sizes, requested = vector_of(shape, "input_shape"), vector_of(new_shape, "new_shape")
    merge_dim(with_rank(indices.shape, 2, "input_indices")[1], len(sizes), "the lengths of an index and of the shape")
    check_sizes(sizes)
    if -1 in requested and 0 in requested:
        raise OpError(f"cannot infer the missing size in {format_shape(requested)}, because another is zero")
    new_sizes = resolved_sizes(sizes, requested)
    result_shape = np.array(new_sizes, np.int64)
    if new_sizes == sizes:
        return indices, result_shape
    if len(indices) and 0 in sizes:
        raise OpError(f"a sparse tensor of shape {format_shape(sizes)} cannot have {len(indices)} elements")
    return (indices @ _strides(sizes))[:, np.newaxis] // _strides(new_sizes) % result_shape, result_shape


@shape_rule("SparseReshape")
def reshape_shape(indices: Fact, shape: Fact, new_shape: Fact) -> tuple[Shape, Shape]:
    count, _ = count_and_rank(indices, Fact(None), shape)
    (rank,) = with_rank(new_shape.dims, 1, "new_shape")
    return (count, rank), (rank,)


@kernel("SparseConcat")
def concat(indices: list[Array], values: list[Array], shapes: list[Array], *, concat_dim: int) -> Sparse:
    parts = list(map(Sparse.of, indices, values, shapes))
    shape = np.array(concatenated_shape([part.sizes for part in parts], concat_dim), np.int64)
    joined = np.concatenate(indices)
    offsets = list(accumulate((part.sizes[concat_dim] for part in parts[:-1]), initial=0))
    joined[:, concat_dim] += np.repeat(offsets, list(map(len, values)))
    return Sparse(joined, np.concatenate(values), shape).ordered()


@shape_rule("SparseConcat")
def concat_shape(indices: list[Fact], values: list[Fact], shapes: list[Fact]) -> SparseShapes:
    counts, ranks = zip(*map(count_and_rank, indices, values, shapes))
    rank = None
    for other in ranks:
        rank = merge_dim(rank, other, "the ranks of all inputs")
    return sparse_shapes(total(counts), rank)


def _window(tensor: Sparse, start: Array, size: Array) -> Sparse:
    shifted = tensor.indices - start
    inside = np.flatnonzero(((shifted >= 0) & (shifted < size)).all(axis=1))
    return Sparse(shifted, tensor.values, np.minimum(size, np.maximum(tensor.shape - start, 0))).select(inside)


@kernel("SparseSlice")
def slice_window(indices: Array, values: Array, shape: Array, start: Array, size: Array) -> Sparse:
    tensor = Sparse.of(indices, values, shape)
    for name, vector in (("start", start), ("size", size)):
        merge_dim(len(vector_of(vector, name)), len(shape), f"the length of {name} and the rank")
    check_sizes(size.tolist())
    return _window(tensor, start, size)


@shape_rule("SparseSlice")
def slice_window_shape(indices: Fact, values: Fact, shape: Fact, *_window: Fact) -> SparseShapes:
    return sparse_shapes(None, count_and_rank(indices, values, shape)[1])


def gradient_of_elements(dy: Array, result_indices: Array, indices: Array) -> Array:
    """Return for each of an operand's elements the gradient of the result's element at that place, or zero."""
    merge_dim(len(vector_of(dy, "the gradient")), len(result_indices), "the numbers of gradients and indices")
    with_rank(indices.shape, 2, "indices")
    distinct, places = distinct_rows(np.concatenate([result_indices, indices]))
    by_place = np.zeros(len(distinct), dy.dtype)
    by_place[places[: len(dy)]] = dy
    return by_place[places[len(dy) :]]


@kernel("SparseSliceGrad")
def slice_window_grad(dy: Array, indices: Array, start: Array, result_indices: Array) -> Array:
    return gradient_of_elements(dy, result_indices + start, indices)


@shape_rule("SparseSliceGrad")
def slice_window_grad_shape(_dy: Fact, indices: Fact, *_others: Fact) -> Shape:
    return with_rank(indices.dims, 2, "input_indices")[:1]


@kernel("SparseSplit")
def split(split_dim: Array, indices: Array, values: Array, shape: Array, *, num_split: int) -> list[tuple[Array, ...]]:
    """The first pieces are one longer if the size does not divide evenly."""
    tensor = Sparse.of(indices, values, shape)
    axis = normalize_axis(scalar_of(split_dim, "split_dim"), len(shape))
    length, longer = divmod(tensor.sizes[axis], num_split)
    if length == 0:
        raise OpError(f"num_split should be between 1 and the size {tensor.sizes[axis]}, but is {num_split}")
    on_axis = np.arange(len(shape)) == axis
    pieces = [
        _window(tensor, on_axis * (at * length + min(at, longer)), np.where(on_axis, length + (at < longer), shape))
        for at in range(num_split)
    ]
    return list(zip(*pieces))


@shape_rule("SparseSplit")
def split_shape(_axis: Fact, indices: Fact, values: Fact, shape: Fact, *, num_split: int) -> list[list[Shape]]:
    return [[part] * num_split for part in slice_window_shape(indices, values, shape)]
