"""Pooling by a ratio that need not be whole, over cells whose edges are drawn at random."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.nn._operands import expect_shape, sizes_in
from graphtool.ops.families.random import distributions
from graphtool.ops.families.random.philox import WORDS_PER_BLOCK, Stream
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, with_rank


def _even_edges(length: int, cells: int, stream: Stream) -> tuple[Array, int]:
    """Return edges at a constant pace from a random start, and how many random words that took."""
    pace, least = length / cells, length // cells
    latest_start = min((least + 2) / pace - 1, (length + 1 - least) / pace - (cells - 1))
    start = distributions.uniform(stream, 1, np.dtype(np.float64))[0] * latest_start
    return np.array([0, *np.ceil(pace * (np.arange(1, cells) + start)) - 1, length], np.int64), 2


def _shuffled_edges(length: int, cells: int, stream: Stream) -> tuple[Array, int]:
    """As `_even_edges`, with the wider cells in random places."""
    widths = [length // cells + (at < length % cells) for at in range(cells)]
    for at, word in enumerate(stream.words(cells).tolist()):
        other = at + word % (cells - at)
        widths[at], widths[other] = widths[other], widths[at]
    return np.cumsum([0, *widths]), cells


def _members(edges: Array, length: int, overlapping: bool) -> tuple[Array, Array]:
    """Return each cell's pixels as [cells, most], padded with its last, and which of them are not padding."""
    with_rank(edges.shape, 1, "a pooling sequence")
    if len(edges) < 2 or edges[0] < 0 or edges[-1] > length or (np.diff(edges) < 1).any():
        raise OpError(f"a pooling sequence must rise within [0, {length}], but is {edges[:20].tolist()}")
    last = np.minimum(edges[1:, None] - (not overlapping), length - 1)
    pixels = edges[:-1, None] + np.arange(np.diff(edges).max() + overlapping)
    return np.minimum(pixels, last), pixels <= last


class _Cells:
    """The pixels of every cell, as arrays that broadcast to [rows, columns, pixels of a cell]."""

    def __init__(self, shape: tuple[int, ...], row_edges: Array, column_edges: Array, overlapping: bool) -> None:
        with_rank(shape, 4, "input")
        rows, real_rows = _members(row_edges, shape[1], overlapping)
        columns, real_columns = _members(column_edges, shape[2], overlapping)
        check_allocation((max(shape[0], 1), rows.size, columns.size, max(shape[3], 1)), 8)
        self.pooled = (shape[0], len(rows), len(columns), shape[3])
        self.flat = (shape[0], shape[1] * shape[2], shape[3])
        self.pixels = (rows[:, None, :, None] * shape[2] + columns[:, None]).reshape(len(rows), len(columns), -1)
        self.real = (real_rows[:, None, :, None] & real_columns[:, None]).reshape(*self.pixels.shape, 1)

    def of(self, images: Array) -> Array:
        return images.reshape(self.flat)[:, self.pixels]

    def spread(self, gradient: Array, shares: Array) -> Array:
        """Hand each cell's gradient to its pixels in these shares."""
        expect_shape(gradient, self.pooled, "out_backprop")
        result = np.zeros((self.flat[1], self.flat[0], self.flat[2]))
        np.add.at(result, self.pixels, np.moveaxis(gradient[..., None, :] * shares, 0, -2))
        return result.swapaxes(0, 1)


def _pooled_sizes(shape: Sequence[int | None], ratios: Sequence[float]) -> list[Any]:
    if len(ratios) != 4 or ratios[0] != 1 or ratios[3] != 1 or not all(ratio >= 1 for ratio in ratios):
        raise OpError(f"pooling_ratio must be [1, at least 1, at least 1, 1], but is {list(ratios)}")
    return [None if size is None else int(np.float32(size) / np.float32(ratio)) for size, ratio in zip(shape, ratios)]


@kernel("FractionalAvgPool", "FractionalMaxPool")
def fractional_pool(
    images: Array,
    *,
    op: str,
    pooling_ratio: Sequence[float],
    pseudo_random: bool,
    overlapping: bool,
    seed: int,
    seed2: int,
    context: KernelContext,
) -> tuple[Array, ...]:
    pooled = _pooled_sizes(with_rank(images.shape, 4, "input"), pooling_ratio)
    if 0 in pooled:
        raise OpError(f"pooling_ratio {list(pooling_ratio)} leaves nothing of an input of shape {list(images.shape)}")
    stream, edges = Stream.reserved(context, seed, seed2, 0), []  # Every run of a node draws the same cells.
    for length, count in zip(images.shape[1:3], pooled[1:3]):
        drawn, words = (_even_edges if pseudo_random else _shuffled_edges)(length, count, stream)
        stream = stream.skipped(-(-words // WORDS_PER_BLOCK))
        edges.append(drawn)
    cells = _Cells(images.shape, edges[0], edges[1], overlapping)
    members = cells.of(images)
    return members.max(3) if op == "FractionalMaxPool" else members.sum(3, where=cells.real) / cells.real.sum(2), *edges


@shape_rule("FractionalAvgPool", "FractionalMaxPool")
def fractional_pool_shape(images: Fact, *, pooling_ratio: Sequence[float]) -> tuple[Dims, ...]:
    pooled = _pooled_sizes(with_rank(images.dims, 4, "input"), pooling_ratio)
    return tuple(pooled), *[(None if count is None else count + 1,) for count in pooled[1:3]]


@kernel("FractionalMaxPoolGrad")
def max_gradient(
    images: Array, _pooled: Array, gradient: Array, rows: Array, columns: Array, *, overlapping: bool
) -> Array:
    cells = _Cells(images.shape, rows, columns, overlapping)
    is_first_maximum = cells.of(images).argmax(3, keepdims=True) == np.arange(cells.pixels.shape[2])[:, None]
    return cells.spread(gradient, is_first_maximum).reshape(images.shape)


@shape_rule("FractionalMaxPoolGrad")
def max_gradient_shape(images: Fact, *_others: Fact) -> Dims:
    return with_rank(images.dims, 4, "orig_input")


@kernel("FractionalAvgPoolGrad")
def average_gradient(sizes: Array, gradient: Array, rows: Array, columns: Array, *, overlapping: bool) -> Array:
    shape = sizes_in(sizes, (4,), "orig_input_tensor_shape")
    check_allocation(shape, 8)
    cells = _Cells(shape, rows, columns, overlapping)
    return cells.spread(gradient, cells.real / cells.real.sum(2, keepdims=True)).reshape(shape)


@shape_rule("FractionalAvgPoolGrad")
def average_gradient_shape(sizes: Fact, *_others: Fact) -> Dims:
    return with_rank(sizes.as_shape(), 4, "the shape in orig_input_tensor_shape")
