"""Ops that add a border."""

from collections.abc import Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import unknown_sizes
from graphtool.ops.operands import filled, scalar_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import MAX_RANK, check_allocation
from graphtool.tensors.shapes import Shape, compatible, format_shape, merge_dim, with_rank

Borders = Sequence[Sequence[int]]  # The widths before and after each axis.


def borders_of(paddings: Array, rank: int, what: str = "paddings") -> Borders:
    if paddings.shape != (rank, 2):
        raise OpError(f"{what} must have shape [{rank},2], but has shape {format_shape(paddings.shape)}")
    borders: Borders = paddings.tolist()
    if any(before < 0 or after < 0 for before, after in borders):
        raise OpError(f"{what} must be non-negative, but found {borders}")
    return borders


def _padded_sizes(shape: Sequence[int], borders: Borders) -> list[int]:
    return [before + size + after for size, (before, after) in zip(shape, borders)]


def padded(x: Array, borders: Borders, value: Array | None = None) -> Array:
    if not any(map(any, borders)):
        return x
    sizes = _padded_sizes(x.shape, borders)
    result = zeros(sizes, x.dtype) if value is None else filled(sizes, value)
    result[tuple([slice(before, before + size) for size, (before, _) in zip(x.shape, borders)])] = x
    return result


@kernel("Pad", "PadV2")
def pad(x: Array, paddings: Array, value: Array | None = None) -> Array:
    if value is not None:
        scalar_of(value, "constant_values")
    return padded(x, borders_of(paddings, x.ndim), value)


@shape_rule("Pad", "PadV2", "MirrorPad", "MirrorPadGrad")
def pad_shape(x: Fact, paddings: Fact, *_value: Fact, op: str) -> Shape:
    if not compatible(paddings.dims, (None, 2)):
        raise OpError(f"paddings must be a matrix with 2 columns, but has shape {format_shape(paddings.dims)}")
    rank = merge_dim(x.rank, with_rank(paddings.dims, 2)[0], "the input's rank and the rows of paddings")
    if rank is None or rank > MAX_RANK:
        return None
    if paddings.value is None:
        return unknown_sizes(rank)
    sign = -1 if op == "MirrorPadGrad" else 1
    borders = borders_of(paddings.value, rank)
    dims = [None if size is None else size + sign * sum(pair) for size, pair in zip(with_rank(x.dims, rank), borders)]
    if any(size is not None and size < 0 for size in dims):
        raise OpError(f"paddings {borders} are wider than the padded shape {format_shape(x.dims)}")
    return tuple(dims)


def _mirror_offset(shape: Sequence[int], borders: Borders, mode: str) -> int:
    """Return how many elements at each edge have no mirror image, having checked that the rest fill the borders."""
    offset = int(mode == "REFLECT")
    for size, pair in zip(shape, borders):
        if max(pair) > size - offset:
            bound = "less than" if offset else "no greater than"
            raise OpError(f"{mode} paddings must be {bound} the dimension size {size}, but found {pair}")
    return offset


@kernel("MirrorPad")
def mirror_pad(x: Array, paddings: Array, *, mode: str) -> Array:
    borders = borders_of(paddings, x.ndim)
    _mirror_offset(x.shape, borders, mode)
    if not any(map(any, borders)):
        return x
    check_allocation(_padded_sizes(x.shape, borders), x.itemsize)
    return np.pad(x, np.array(borders), "reflect" if mode == "REFLECT" else "symmetric")


@kernel("MirrorPadGrad")
def mirror_pad_grad(dy: Array, paddings: Array, *, mode: str) -> Array:
    """Fold each border back onto the elements that it mirrors."""
    borders = borders_of(paddings, dy.ndim)
    sizes = [size - sum(pair) for size, pair in zip(dy.shape, borders)]
    offset = _mirror_offset(sizes, borders, mode)
    for axis, (size, (before, after)) in enumerate(zip(sizes, borders)):
        rows = np.moveaxis(dy, axis, 0)
        inner = rows[before : before + size].copy()
        inner[offset : offset + before] += rows[:before][::-1]
        inner[size - offset - after : size - offset] += rows[before + size :][::-1]
        dy = np.moveaxis(inner, 0, axis)
    return dy
