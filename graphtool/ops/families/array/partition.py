"""Dealing slices out to several tensors, and putting them back together."""

from collections.abc import Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.operands import check_indices, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge


def _slice_shape(data: Shape, indices: Shape) -> Shape:
    """Return the shape of the part of the data that one index stands for."""
    if data is None or indices is None:
        return None
    if not compatible(data[: len(indices)], indices):
        raise OpError(f"data.shape {format_shape(data)} must start with its indices' shape {format_shape(indices)}")
    return data[len(indices) :]


@kernel("DynamicPartition")
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    _slice_shape(data.shape, partitions.shape)
    check_indices(partitions, num_partitions, "partitions")
    slices = data.reshape(partitions.size, *data.shape[partitions.ndim :])
    counts = np.bincount(partitions.ravel(), minlength=num_partitions)
    return np.split(slices[np.argsort(partitions.ravel(), kind="stable")], np.cumsum(counts[:-1]))


@shape_rule("DynamicPartition")
def dynamic_partition_shape(data: Fact, partitions: Fact, *, num_partitions: int) -> list[Shape]:
    inner = _slice_shape(data.dims, partitions.dims)
    return [None if inner is None else (None, *inner)] * num_partitions


def _common_slice_shape(data: Sequence[Shape], indices: Sequence[Shape]) -> Shape:
    common: Shape = None
    for pair in zip(data, indices):
        common = merge(common, _slice_shape(*pair), "the shapes of all slices")
    return common


def _stitched_length(indices: Sequence[Array]) -> int:
    return max(int(part.max(initial=-1)) for part in indices) + 1


@kernel("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(indices: list[Array], data: list[Array]) -> Array:
    _common_slice_shape([part.shape for part in data], [part.shape for part in indices])
    inner = data[0].shape[indices[0].ndim :]
    result = zeros((_stitched_length(indices), *inner), data[0].dtype)
    for places, slices in zip(indices, data):
        check_indices(places, len(result))
        result[places.ravel()] = slices.reshape(places.size, *inner)
    return result


@shape_rule("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch_shape(indices: list[Fact], data: list[Fact]) -> Shape:
    inner = _common_slice_shape([part.dims for part in data], [part.dims for part in indices])
    if inner is None:
        return None
    known = [part.value for part in indices if part.value is not None]
    return (_stitched_length(known) if len(known) == len(indices) else None, *inner)
