"""Ops that make one string of several."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from math import prod
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import scalar
from graphtool.ops.facts import Fact
from graphtool.ops.families.debug.rendering import nested_rows
from graphtool.ops.families.strings.elementwise import strings
from graphtool.ops.operands import check_indices, scalar_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, merge, normalize_axis, with_rank

POINTER_BYTES = np.dtype(object).itemsize


def joined(groups: Iterable[Sequence[bytes]], separator: bytes) -> Array:
    """Return a vector with each group joined. Repeated joins can outgrow any memory, so sizes are checked."""
    listed = list(groups)
    check_allocation([sum(map(len, chain.from_iterable(listed))) + len(separator) * sum(map(len, listed))], 1)
    return strings(map(separator.join, listed))


def ragged_rows(values: Array, splits: Array) -> list[list[Any]]:
    """Return the rows of a ragged tensor."""
    items, bounds = vector_of(values, "the values"), vector_of(splits, "the splits")
    if not bounds or bounds[0] != 0 or bounds[-1] != len(items) or np.any(splits[1:] < splits[:-1]):
        raise OpError(f"the splits must rise from 0 to the number of values, {len(items)}")
    return [items[start:end] for start, end in pairwise(bounds)]


def _common_shape(shapes: Sequence[Shape]) -> Shape:
    """Scalars go with any shape."""
    common: Shape = None
    for shape in filter(None, shapes):
        common = merge(common, shape, "the shapes of the inputs that are not scalars")
    return common or (None if None in shapes else ())


@kernel("StringJoin")
def string_join(inputs: list[Array], *, separator: str) -> Array | bytes:
    _common_shape([part.shape for part in inputs])
    if not (parts := np.broadcast_arrays(*inputs)):
        return b""
    return joined(zip(*(part.ravel().tolist() for part in parts)), to_bytes(separator)).reshape(parts[0].shape)


@shape_rule("StringJoin")
def string_join_shape(inputs: list[Fact]) -> Shape:
    return _common_shape([part.dims for part in inputs])


def _reduced_axes(listed: Array, rank: int) -> list[int]:
    axes = [normalize_axis(axis, rank) for axis in listed.ravel().tolist()]
    if len(set(axes)) < len(axes):
        raise OpError(f"duplicate reduction dimension in {axes}")
    return axes


def _reduced_dims(dims: Dims, axes: list[int], keep_dims: bool) -> Dims:
    return tuple(1 if axis in axes else size for axis, size in enumerate(dims) if keep_dims or axis not in axes)


@kernel("ReduceJoin")
def reduce_join(texts: Array, listed_axes: Array, *, keep_dims: bool, separator: str) -> Array:
    """The axis that is listed first is joined first."""
    axes = _reduced_axes(listed_axes, texts.ndim)
    shape = [size or 0 for size in _reduced_dims(texts.shape, axes, keep_dims)]
    check_allocation(shape, POINTER_BYTES)
    moved = np.moveaxis(texts, axes[::-1], range(-len(axes), 0))
    groups = moved.reshape(prod(shape), prod(texts.shape[axis] for axis in axes))
    return joined(groups.tolist(), to_bytes(separator)).reshape(shape)


@shape_rule("ReduceJoin")
def reduce_join_shape(texts: Fact, axes: Fact, *, keep_dims: bool) -> Shape:
    if texts.dims is None or axes.value is None:
        return (None,) * len(texts.dims) if keep_dims and texts.dims is not None else None
    return _reduced_dims(texts.dims, _reduced_axes(axes.value, len(texts.dims)), keep_dims)


@kernel("UnsortedSegmentJoin")
def segment_join(texts: Array, segment_ids: Array, num_segments: Array, *, separator: str) -> Array:
    count, inner = scalar_of(num_segments, "num_segments"), texts.shape[segment_ids.ndim :]
    merge(texts.shape[: segment_ids.ndim], segment_ids.shape, "the leading shape of the inputs and the ids' shape")
    check_indices(segment_ids, count)
    check_allocation((count, *inner), POINTER_BYTES)
    groups: list[list[bytes]] = [[] for _ in range(count * prod(inner))]
    targets = segment_ids.reshape(-1, 1) * prod(inner) + np.arange(prod(inner))
    for target, text in zip(targets.ravel().tolist(), texts.ravel().tolist()):
        if text or groups[target]:  # TensorFlow puts no separator after leading empty strings.
            groups[target].append(text)
    return joined(groups, to_bytes(separator)).reshape(count, *inner)


@shape_rule("UnsortedSegmentJoin")
def segment_join_shape(texts: Fact, segment_ids: Fact, num_segments: Fact) -> Shape:
    if texts.dims is None or segment_ids.rank is None:
        return None
    return (num_segments.integer(), *texts.dims[segment_ids.rank :])


@kernel("StringFormat")
def string_format(inputs: list[Array], *, template: str, placeholder: str, summarize: int) -> bytes:
    first, *others = template.split(placeholder)
    if len(others) != len(inputs):
        raise OpError(f"the template has {len(others)} placeholders, but there are {len(inputs)} inputs")
    return to_bytes(first + "".join(nested_rows(tensor, summarize) + text for tensor, text in zip(inputs, others)))


@kernel("StringNGrams")
def ngrams(
    tokens: Array,
    splits: Array,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Array]:
    if not tokens.size or not splits.size:
        return strings([]), np.zeros_like(splits)
    if min(ngram_widths, default=1) < 1:
        raise OpError(f"ngram_widths must be positive, but are {list(ngram_widths)}")

    def windows(row: list[bytes], width: int) -> Iterator[list[bytes]]:
        padding = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        count = max(len(row) + 2 * padding - width + 1, 0)
        check_allocation((count, width), POINTER_BYTES)
        padded = [to_bytes(left_pad)] * padding + row + [to_bytes(right_pad)] * padding if count else []
        return (padded[start : start + width] for start in range(count))

    rows = []
    for row in ragged_rows(tokens, splits):
        rows.append([window for width in ngram_widths for window in windows(row, width)])
        if preserve_short_sequences and row and not rows[-1]:
            rows[-1] += windows(row, len(row) + 2 * max(pad_width, 0))
    return joined(chain.from_iterable(rows), to_bytes(separator)), np.array([*accumulate(map(len, rows), initial=0)])


@shape_rule("StringNGrams")
def ngrams_shape(tokens: Fact, splits: Fact) -> tuple[Shape, Shape]:
    with_rank(tokens.dims, 1, "the data")
    return (None,), with_rank(splits.dims, 1, "the splits")


shape_rule("StringFormat")(scalar)
