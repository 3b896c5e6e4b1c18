"""Row splits: where each row of a ragged tensor starts among the rows of the next level, and where the last ends."""

from collections.abc import Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import with_rank, with_rank_at_least


def check_splits(splits: Array, available: int | None = None) -> None:
    with_rank(splits.shape, 1, "ragged splits")
    if len(splits) == 0 or splits[0] < 0 or (np.diff(splits) < 0).any():
        raise OpError("ragged splits must be non-empty, non-negative and sorted")
    if available is not None and splits[-1] > available:
        raise OpError(f"ragged splits must not point past the {available} values, but end at {splits[-1]}")


def check_nested_splits(nested_splits: Sequence[Array], values: Array) -> None:
    with_rank_at_least(values.shape, 1, "ragged values")
    available = len(values)
    for splits in reversed(nested_splits):
        check_splits(splits, available)
        available = len(splits) - 1


def splits_of(lengths: Array | Sequence[int]) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_and_columns(lengths: Array) -> tuple[Array, Array]:
    """Return where each element is, given the length of each row."""
    check_allocation([lengths.sum(dtype=np.float64)], 8)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - splits_of(lengths)[rows]


def take_rows(nested_splits: Sequence[Array], values: Array, rows: Array) -> tuple[list[Array], Array]:
    """Return the splits and values of the ragged tensor that has these rows of another."""
    taken = []
    for splits in nested_splits:
        lengths = splits[rows + 1] - splits[rows]
        taken.append(splits_of(lengths))
        owners, columns = rows_and_columns(lengths)
        rows = splits[rows][owners] + columns
    check_allocation((len(rows), *values.shape[1:]), values.itemsize)
    return taken, values[rows]
