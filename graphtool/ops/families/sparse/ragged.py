"""Ops that make ragged tensors, pick their rows, or turn them into dense or sparse ones."""

from collections.abc import Sequence
from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.sparse._splits import (
    check_nested_splits,
    check_splits,
    rows_and_columns,
    splits_of,
    take_rows,
)
from graphtool.ops.families.sparse._tensor import Sparse, SparseShapes, places_in_runs, sparse_shapes
from graphtool.ops.operands import check_indices, scalar_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, element_count, format_shape, merge, merge_dim, with_rank, with_rank_at_least

_ROW_COUNT = "FIRST_DIM_SIZE"


def _range_count(shapes: Sequence[Shape]) -> int | None:
    vectors = [with_rank(shape, 1, "starts, limits and deltas")[0] for shape in shapes if shape]
    count = None if vectors or None in shapes else 1
    for length in vectors:
        count = merge_dim(count, length, "the lengths of starts, limits and deltas")
    return count


@kernel("RaggedRange")
def ragged_range(*bounds: Array) -> tuple[Array, Array]:
    _range_count([bound.shape for bound in bounds])
    starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, bounds))
    if not deltas.all():
        raise OpError("requires delta != 0")
    if starts.dtype.kind == "i":
        lengths = -((starts.astype(np.int64) - limits) // deltas)
    else:
        lengths = np.ceil((limits - starts) / deltas)
    if not np.isfinite(lengths).all():
        raise OpError("requires finite starts, limits and deltas")
    check_allocation([lengths.max(initial=0)], starts.itemsize)
    lengths = np.maximum(lengths, 0).astype(np.int64)
    rows, steps = rows_and_columns(lengths)
    return splits_of(lengths), starts[rows] + steps * deltas[rows]


@shape_rule("RaggedRange")
def ragged_range_shape(*bounds: Fact) -> tuple[Shape, Shape]:
    count = _range_count([bound.dims for bound in bounds])
    return (None if count is None else count + 1,), (None,)


@kernel("RaggedGather")
def gather(nested_splits: list[Array], values: Array, indices: Array) -> tuple[list[Array], Array]:
    check_nested_splits(nested_splits, values)
    check_indices(indices, len(nested_splits[0]) - 1)
    uniform = [np.arange(prod(indices.shape[:axis]) + 1) * indices.shape[axis] for axis in range(1, indices.ndim)]
    taken, taken_values = take_rows(nested_splits, values, indices.ravel())
    return [*uniform, *taken][indices.ndim == 0 :], taken_values


@shape_rule("RaggedGather")
def gather_shape(
    _splits: list[Fact], values: Fact, _indices: Fact, *, OUTPUT_RAGGED_RANK: int
) -> tuple[list[Shape], Shape]:
    dims = with_rank_at_least(values.dims, 1, "ragged values")
    return [(None,)] * OUTPUT_RAGGED_RANK, dims and (None, *dims[1:])


@kernel("RaggedTensorToSparse")
def to_sparse(nested_splits: list[Array], values: Array) -> Sparse:
    check_nested_splits(nested_splits, values)
    shape = [len(nested_splits[0]) - 1]
    coordinates = np.arange(shape[0])[:, np.newaxis]
    for splits in nested_splits:
        merge_dim(len(coordinates), len(splits) - 1, "the end of ragged splits and the number of rows in the next")
        rows, columns = rows_and_columns(np.diff(splits))
        coordinates = np.column_stack([coordinates[rows], columns])
        shape.append(columns.max(initial=-1) + 1)
    merge_dim(len(coordinates), len(values), "the end of the last ragged splits and the number of values")
    inner = np.argwhere(np.ones(values.shape, bool))
    indices = np.hstack([coordinates[inner[:, 0]], inner[:, 1:]])
    return Sparse(indices, values.ravel(), np.array([*shape, *values.shape[1:]]))


@shape_rule("RaggedTensorToSparse")
def to_sparse_shape(nested_splits: list[Fact], values: Fact) -> SparseShapes:
    dims = with_rank_at_least(values.dims, 1, "ragged values")
    return sparse_shapes(element_count(dims), None if dims is None else len(nested_splits) + len(dims))


def _partition_places(partition: Array, kind: str) -> tuple[Array, Array]:
    """Return the row of each element of the next level, and its place in that row."""
    if kind == "ROW_SPLITS":
        check_splits(partition)
        if partition[0]:
            raise OpError(f"ragged splits must start with 0, but start with {partition[0]}")
        return rows_and_columns(np.diff(partition))
    if kind != "VALUE_ROWIDS":
        raise OpError(f"a row partition must be ROW_SPLITS or VALUE_ROWIDS, but is {kind}")
    with_rank(partition.shape, 1, "value_rowids")
    if (np.diff(partition) < 0).any():
        raise OpError("value_rowids must be sorted")
    return partition, places_in_runs(partition)


def _coordinates(partitions: list[Array], kinds: Sequence[str]) -> tuple[list[Array], list[int]]:
    """Return the coordinate of each value on each ragged axis, and the sizes that would hold them all."""
    if kinds[0] == _ROW_COUNT:
        row_count, partitions, kinds = scalar_of(partitions[0], "the number of rows"), partitions[1:], kinds[1:]
    elif kinds[0] == "ROW_SPLITS":
        row_count = partitions[0].size - 1
    else:
        raise OpError(f"the first row partition must be {_ROW_COUNT} or ROW_SPLITS, but is {kinds[0]}")
    coordinates: list[Array] = []
    sizes = [row_count]
    for partition, kind in zip(partitions, kinds, strict=True):
        rows, columns = _partition_places(partition, kind)
        check_indices(rows, len(coordinates[0]) if coordinates else row_count, "row ids")
        coordinates = [*([outer[rows] for outer in coordinates] or [rows]), columns]
        sizes.append(int(columns.max(initial=-1)) + 1)
    return coordinates, sizes


@kernel("RaggedTensorToTensor")
def to_tensor(
    shape: Array, values: Array, default: Array, partitions: list[Array], *, row_partition_types: Sequence[str]
) -> Array:
    """Pad short rows with the default, and cut off what does not fit in the requested shape."""
    wanted = to_tensor_shape(
        Fact(shape.shape, value=shape), Fact(values.shape), row_partition_types=row_partition_types
    )
    coordinates, needed = _coordinates(partitions, row_partition_types)
    sizes = [need if size is None else size for size, need in zip(wanted or (), (*needed, *values.shape[1:]))]
    result = zeros(sizes, values.dtype)
    try:
        result[...] = np.broadcast_to(default, values.shape[1:])
    except ValueError:
        shapes = f"{format_shape(default.shape)} to the shape of a value, {format_shape(values.shape[1:])}"
        raise OpError(f"cannot broadcast the default's shape {shapes}") from None
    fitting = np.flatnonzero(np.all([axis < size for axis, size in zip(coordinates, sizes)], axis=0))
    check_indices(fitting, len(values), "the places of values")
    result[tuple(axis[fitting] for axis in coordinates)] = values[fitting]
    return result


@shape_rule("RaggedTensorToTensor")
def to_tensor_shape(shape: Fact, values: Fact, *_others: object, row_partition_types: Sequence[str]) -> Shape:
    dims = with_rank_at_least(values.dims, 1, "ragged values")
    ragged_rank = sum(kind != _ROW_COUNT for kind in row_partition_types)
    found = dims and (None,) * (ragged_rank + 1) + dims[1:]
    return merge(shape.as_shape(), found, "the requested shape and that of the ragged tensor")
