"""Counting how often values occur: bincounts of dense, sparse and ragged tensors, and histograms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import known_size_from, scalar_integer, size_from
from graphtool.ops.families.reduce._scatter import check_indices, combine_rows
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, merge, merge_dim, with_rank

_SparseTensor = tuple[Array, Array, Array]


class _Occurrences(NamedTuple):
    """Flat values with the row and the weight of each. `batch` is the number of rows, or empty for a vector."""

    values: Array
    rows: Array
    weights: Array
    batch: tuple[int, ...]


def _occurrences(values: Array, rows: Array, weights: Array, batch: tuple[int, ...]) -> _Occurrences:
    if weights.size:
        merge(values.shape, weights.shape, "the shapes of the values and their weights")
    if (values < 0).any():
        raise OpError(f"the values must be non-negative, but one is {values.min()}")
    weights = weights.ravel() if weights.size else np.ones(values.size, weights.dtype)
    return _Occurrences(values.ravel().astype(np.int64), rows, weights, batch)


def _check_batch_rank(rank: int | None) -> None:
    if rank is not None and rank > 2:
        raise OpError(f"the input must be at most rank 2 but is rank {rank}")


def _from_vector(values: Array, weights: Array) -> _Occurrences:
    return _occurrences(values, np.zeros(values.size, np.int64), weights, ())


def _from_dense(values: Array, weights: Array) -> _Occurrences:
    _check_batch_rank(values.ndim)
    if values.ndim < 2:
        return _from_vector(values, weights)
    return _occurrences(values, np.arange(values.size) // max(values.shape[1], 1), weights, (len(values),))


def _from_sparse(indices: Array, values: Array, dense_shape: Array, weights: Array) -> _Occurrences:
    layout = with_rank(values.shape, 1, "values") + with_rank(dense_shape.shape, 1, "dense_shape")
    merge(indices.shape, layout, "the shape of indices and the sizes of values and dense_shape")
    if dense_shape.size == 0:
        raise OpError("dense_shape must have at least 1 element")
    for axis, size in enumerate(dense_shape.tolist()):
        check_indices(indices[:, axis], size, f"column {axis} of indices")
    if dense_shape.size == 1:
        return _from_vector(values, weights)
    return _occurrences(values, indices[:, 0], weights, (size_from(dense_shape[0], "the number of rows"),))


def _from_ragged(splits: Array, values: Array, weights: Array) -> _Occurrences:
    with_rank(splits.shape, 1, "splits")
    lengths = np.diff(splits)
    if splits.size == 0 or splits[0] != 0 or splits[-1] != values.size or (lengths < 0).any():
        raise OpError(f"splits must start with 0, never fall, and end with the number of values, {values.size}")
    return _occurrences(values, np.repeat(np.arange(lengths.size), lengths), weights, (lengths.size,))


def _dense_counts(found: _Occurrences, size: Array, binary: bool) -> Array:
    bins = size_from(size, "size")
    row_count = found.batch[0] if found.batch else 1
    check_allocation((row_count, bins), found.weights.itemsize)
    kept = found.values < bins
    weights = np.ones_like(found.weights) if binary else found.weights
    targets = (found.rows * bins + found.values)[kept]
    counts = combine_rows(weights[kept], targets, row_count * bins, np.maximum if binary else np.add)
    return counts.reshape(*found.batch, bins)


@kernel("Bincount")
def bincount(values: Array, size: Array, weights: Array) -> Array:
    return _dense_counts(_from_vector(values, weights), size, binary=False)


@shape_rule("Bincount")
def bincount_shape(_values: Fact, size: Fact, _weights: Fact) -> Shape:
    return (known_size_from(size, "size"),)


@kernel("DenseBincount")
def dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    return _dense_counts(_from_dense(values, weights), size, binary_output)


@shape_rule("DenseBincount")
def dense_bincount_shape(values: Fact, size: Fact, _weights: Fact) -> Shape:
    _check_batch_rank(values.rank)
    return None if values.dims is None else (*values.dims[:-1], known_size_from(size, "size"))


@kernel("SparseBincount")
def sparse_bincount(
    indices: Array, values: Array, dense_shape: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    return _dense_counts(_from_sparse(indices, values, dense_shape, weights), size, binary_output)


@shape_rule("SparseBincount")
def sparse_bincount_shape(_indices: Fact, _values: Fact, dense_shape: Fact, size: Fact, _weights: Fact) -> Shape:
    sizes = dense_shape.as_shape()
    return None if sizes is None else (*sizes[:-1][:1], known_size_from(size, "size"))


@kernel("RaggedBincount")
def ragged_bincount(splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    return _dense_counts(_from_ragged(splits, values, weights), size, binary_output)


@shape_rule("RaggedBincount")
def ragged_bincount_shape(splits: Fact, _values: Fact, size: Fact, _weights: Fact) -> Shape:
    boundaries = splits.dims[0] if splits.dims else None
    return boundaries - 1 if boundaries else None, known_size_from(size, "size")


_SPARSE_COUNTS: dict[str, Callable[..., _Occurrences]] = {
    "DenseCountSparseOutput": _from_dense,
    "RaggedCountSparseOutput": _from_ragged,
    "SparseCountSparseOutput": _from_sparse,
}


@kernel(*_SPARSE_COUNTS)
def count_sparse_output(*inputs: Array, minlength: int, maxlength: int, binary_output: bool, op: str) -> _SparseTensor:
    found = _SPARSE_COUNTS[op](*inputs)
    kept = found.values < maxlength if maxlength >= 0 else slice(None)
    cells, targets = np.unique(np.stack([found.rows, found.values], 1)[kept], axis=0, return_inverse=True)
    counts = np.ones(len(cells)) if binary_output else combine_rows(found.weights[kept], targets.ravel(), len(cells))
    bins = maxlength if maxlength >= 0 else max(int(found.values.max(initial=-1)) + 1, minlength)
    return cells if found.batch else cells[:, 1:], counts, np.array([*found.batch, bins])


@shape_rule(*_SPARSE_COUNTS)
def count_sparse_output_shape(first: Fact, *_others: Fact, op: str) -> tuple[Shape, Shape, Shape]:
    rank: int | None = 2
    if op == "DenseCountSparseOutput":
        rank = first.rank
    elif op == "SparseCountSparseOutput":
        rank = with_rank(first.dims, 2, "indices")[1]
    return (None, rank), (None,), (rank,)


def _histogram_shape(value_range: Shape, nbins: Array | None) -> Shape:
    merge_dim(with_rank(value_range, 1, "value_range")[0], 2, "the size of value_range and 2")
    bins = None if nbins is None else scalar_integer(nbins, "nbins")
    if bins is not None and bins <= 0:
        raise OpError(f"requires nbins > 0, but it is {bins}")
    return (bins,)


@kernel("HistogramFixedWidth")
def histogram_fixed_width(values: Array, value_range: Array, nbins: Array) -> Array:
    _histogram_shape(value_range.shape, nbins)
    bins, (low, high) = int(nbins), value_range
    if not low < high:
        raise OpError(f"value_range should satisfy value_range[0] < value_range[1], but is {value_range.tolist()}")
    if np.isnan(values).any():
        raise OpError("histogram values must not contain NaN")
    check_allocation((bins,), np.dtype(np.intp).itemsize)
    step = float(high) / bins - float(low) / bins
    offsets = np.maximum(values, low).astype(np.float64) - float(low)
    return np.bincount(np.minimum(offsets / step, bins - 1).astype(np.intp).ravel(), minlength=bins)


@shape_rule("HistogramFixedWidth")
def histogram_fixed_width_shape(_values: Fact, value_range: Fact, nbins: Fact) -> Shape:
    with_rank(nbins.dims, 0, "nbins")
    return _histogram_shape(value_range.dims, nbins.value)
