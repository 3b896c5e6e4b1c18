"""Ops that permute axes, or the elements along them."""

from collections.abc import Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import carried, replaced, unknown_sizes, vector_entries
from graphtool.ops.operands import check_indices, scalar_or_vector_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, Shape, merge, merge_dim, normalize_axis, with_rank, with_rank_at_least


@kernel("Transpose")
def transpose(x: Array, perm: Array) -> Array:
    order = vector_of(perm, "perm")
    try:
        return x.transpose(order)
    except ValueError:
        raise OpError(f"perm must be a permutation of the input's {x.ndim} axes, but is {order}") from None


@kernel("ConjugateTranspose")
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x.conj() if x.dtype.kind == "c" and x.ndim else x, perm)


@shape_rule("Transpose", "ConjugateTranspose")
def transpose_shape(x: Fact, perm: Fact) -> Shape:
    order = vector_entries(perm, "perm")
    if order is None:
        return unknown_sizes(x.rank)
    if x.dims == () and len(order) == 1:  # TensorFlow imports this, although it cannot run it.
        return ()
    dims = with_rank(x.dims, len(order), f"with a perm of length {len(order)}, the input")
    return tuple([None if axis is None else dims[normalize_axis(axis, len(dims))] for axis in order])


@kernel("InvertPermutation")
def invert_permutation(x: Array) -> Array:
    with_rank(x.shape, 1, "the permutation")
    check_indices(x, len(x), "x")
    inverse = np.full_like(x, -1)
    inverse[x] = np.arange(len(x))
    if (inverse < 0).any():
        raise OpError(f"{np.bincount(x).argmax()} is duplicated in the permutation")
    return inverse


@shape_rule("InvertPermutation")
def invert_permutation_shape(x: Fact) -> Shape:
    return with_rank(x.dims, 1, "the permutation")


def _reversed_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    normalized = tuple([normalize_axis(axis, rank) for axis in axes])
    if len(set(normalized)) != len(normalized):
        raise OpError(f"an axis is specified more than once in {list(axes)}")
    return normalized


@kernel("ReverseV2")
def reverse(x: Array, axis: Array) -> Array:
    if x.ndim == 0 or x.size == 0:
        return x
    return np.flip(x, _reversed_axes(vector_of(axis, "axis"), x.ndim))


@shape_rule("ReverseV2")
def reverse_shape(x: Fact, axis: Fact) -> Fact:
    with_rank(axis.dims, 1, "axis")
    if not x.dims or axis.value is None:
        return Fact(x.dims)
    axes = _reversed_axes(axis.value.tolist(), len(x.dims))
    return carried(x, x.dims, lambda elements: np.flip(elements, axes))


@kernel("Reverse")
def reverse_by_mask(x: Array, dims: Array) -> Array:
    if x.ndim == 0:
        return x
    merge_dim(x.ndim, len(vector_of(dims, "dims")), "the input's rank and the length of dims")
    return np.flip(x, tuple(np.flatnonzero(dims).tolist()))


@shape_rule("Reverse")
def reverse_by_mask_shape(x: Fact, dims: Fact) -> Shape:
    flags = vector_entries(dims, "dims")
    return x.dims if flags is None else with_rank(x.dims, len(flags), "the input")


def _sequence_dims(dims: Dims, lengths: Shape, seq_dim: int, batch_dim: int) -> Dims:
    if seq_dim == batch_dim or not (0 <= seq_dim < len(dims) and 0 <= batch_dim < len(dims)):
        raise OpError(f"seq_dim and batch_dim must be two axes in [0, {len(dims)}), but are {seq_dim} and {batch_dim}")
    (count,) = with_rank(lengths, 1, "seq_lengths")
    return replaced(dims, batch_dim, merge_dim(dims[batch_dim], count, "the batch size and the number of lengths"))


@kernel("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    _sequence_dims(x.shape, lengths.shape, seq_dim, batch_dim)
    check_indices(lengths, x.shape[seq_dim] + 1, "seq_lengths")
    steps, ends = np.arange(x.shape[seq_dim]), lengths[:, np.newaxis]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    sequences = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    return np.moveaxis(sequences[np.arange(len(lengths))[:, np.newaxis], sources], (0, 1), (batch_dim, seq_dim))


@shape_rule("ReverseSequence")
def reverse_sequence_shape(x: Fact, lengths: Fact, *, seq_dim: int, batch_dim: int) -> Shape:
    return None if x.dims is None else _sequence_dims(x.dims, lengths.dims, seq_dim, batch_dim)


@kernel("Roll")
def roll(x: Array, shift: Array, axis: Array) -> Array:
    with_rank_at_least(x.shape, 1, "the input")
    merge(shift.shape, axis.shape, "the shapes of shift and axis")
    axes = [normalize_axis(entry, x.ndim) for entry in scalar_or_vector_of(axis, "axis")]
    return np.roll(x, scalar_or_vector_of(shift, "shift"), axes) if axes else x


@shape_rule("Roll")
def roll_shape(x: Fact, shift: Fact, axis: Fact) -> Shape:
    merge(shift.dims, axis.dims, "the shapes of shift and axis")
    return with_rank_at_least(x.dims, 1, "the input")
