"""Ops that cut blocks out of a tensor."""

from collections.abc import Sequence
from itertools import accumulate
from operator import itemgetter

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import (
    carried,
    divided,
    replaced,
    scalar_entry,
    total,
    unknown_sizes,
    vector_entries,
)
from graphtool.ops.families.array.strided_slice import Index
from graphtool.ops.operands import single_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Dims, format_shape, merge, merge_dim, normalize_axis


def _slice_length(axis: int, available: Dim, start: Dim, length: Dim) -> Dim:
    if length is not None and length < -1:
        raise OpError(f"size[{axis}] cannot be < -1, but is {length}")
    if length != -1:
        return length
    if available is None or start is None:
        return None
    if start > available:
        raise OpError(f"expected begin[{axis}] in [0, {available}], but got {start}")
    return available - start


@kernel("Slice")
def slice_block(x: Array, begin: Array, size: Array) -> Array:
    starts, lengths = vector_of(begin, "begin"), vector_of(size, "size")
    if not len(starts) == len(lengths) == x.ndim:
        raise OpError(f"expected begin and size of length {x.ndim}, but got {len(starts)} and {len(lengths)}")
    index: list[Index] = [...]
    for axis, (available, start, length) in enumerate(zip(x.shape, starts, lengths)):
        stop = available if length == -1 else start + length
        if not 0 <= start <= available:
            raise OpError(f"expected begin[{axis}] in [0, {available}], but got {start}")
        if not start <= stop <= available:
            raise OpError(f"expected size[{axis}] in [0, {available - start}], but got {length}")
        index.append(slice(start, stop))
    return x[tuple(index)]


@shape_rule("Slice")
def slice_shape(x: Fact, begin: Fact, size: Fact) -> Fact:
    starts, lengths = vector_entries(begin, "begin"), vector_entries(size, "size")
    rank = merge(merge(begin.dims, size.dims, "the shapes of begin and size"), (x.rank,), "begin's shape and [rank]")
    blank = Fact(rank).entries()
    if blank is None:
        return Fact(None)
    starts = starts or blank
    dims = tuple(map(_slice_length, range(len(blank)), x.dims or blank, starts, lengths or blank))
    if x.partial is None or len(dims) != 1 or starts[0] is None or dims[0] is None:
        return Fact(dims)
    entries = x.partial[starts[0] :][: dims[0]]
    return Fact.of_vector(entries) if len(entries) == dims[0] else Fact(dims)


def _pieces(x: Array, axis: int, lengths: Sequence[Dim]) -> list[Array]:
    stops = list(accumulate(length or 0 for length in lengths))
    before = (slice(None),) * axis
    return [x[(*before, slice(start, stop))] for start, stop in zip([0, *stops], stops)]


def _piece_facts(x: Fact, dims: Dims, axis: int, lengths: Sequence[Dim]) -> list[Fact]:
    if x.partial is None or None in lengths:
        return [Fact(replaced(dims, axis, length)) for length in lengths]
    return [Fact.of_vector(piece) for piece in _pieces(np.array(x.partial, object), 0, lengths)]


@kernel("Split")
def split(split_dim: Array, x: Array, *, num_split: int) -> list[Array]:
    axis = normalize_axis(single_of(split_dim, "split_dim"), x.ndim)
    return _pieces(x, axis, [divided(x.shape[axis], num_split, "the split dimension")] * num_split)


@shape_rule("Split")
def split_shape(split_dim: Fact, x: Fact, *, num_split: int) -> list[Fact]:
    axis = scalar_entry(split_dim, "split_dim")
    if axis is None and x.rank == 1:
        axis = 0
    if x.dims is None or axis is None:
        return [Fact(unknown_sizes(x.rank))] * num_split
    axis = normalize_axis(axis, len(x.dims))
    return _piece_facts(x, x.dims, axis, [divided(x.dims[axis], num_split, "the split dimension")] * num_split)


def _split_lengths(requested: Sequence[Dim], available: Dim, num_split: int) -> list[Dim]:
    merge_dim(len(requested), num_split, "the length of size_splits and num_split")
    if requested.count(-1) > 1 or any(length is not None and length < -1 for length in requested):
        raise OpError(f"split sizes must be non-negative, and only one may be -1, but found {format_shape(requested)}")
    taken = total(length for length in requested if length != -1)
    rest = None if available is None or taken is None else available - taken
    if rest is not None and (rest < 0 or (rest and -1 not in requested)):
        raise OpError(f"can't split axis of size {available} into pieces of size {format_shape(requested)}")
    return [rest if length == -1 else length for length in requested]


@kernel("SplitV")
def split_v(x: Array, size_splits: Array, split_dim: Array, *, num_split: int) -> list[Array]:
    axis = normalize_axis(single_of(split_dim, "split_dim"), x.ndim)
    return _pieces(x, axis, _split_lengths(vector_of(size_splits, "size_splits"), x.shape[axis], num_split))


@shape_rule("SplitV")
def split_v_shape(x: Fact, size_splits: Fact, split_dim: Fact, *, num_split: int) -> list[Fact]:
    axis = scalar_entry(split_dim, "split_dim")
    if x.dims == ():
        raise OpError("can't split scalars")
    if x.dims is None or axis is None:
        return [Fact(unknown_sizes(x.rank))] * num_split
    axis = normalize_axis(axis, len(x.dims))
    requested = size_splits.entries() or (None,) * num_split
    return _piece_facts(x, x.dims, axis, _split_lengths(requested, x.dims[axis], num_split))


def _unpacked_axis(dims: Dims, axis: int, num: int) -> int:
    axis = normalize_axis(axis, len(dims))
    if dims[axis] not in (num, None):
        raise OpError(f"dimension {axis} must be {num} to unpack {num} tensors, but is {dims[axis]}")
    return axis


@kernel("Unpack")
def unpack(x: Array, *, num: int, axis: int) -> list[Array]:
    position = _unpacked_axis(x.shape, axis, num)
    rows = np.moveaxis(x, position, 0) if position else x
    return [rows[at, ...] for at in range(num)]


@shape_rule("Unpack")
def unpack_shape(x: Fact, *, num: int, axis: int) -> list[Fact]:
    dims = None if x.dims is None else replaced(x.dims, _unpacked_axis(x.dims, axis, num))
    return [carried(x, dims, itemgetter(at)) for at in range(num)]
