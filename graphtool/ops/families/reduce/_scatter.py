"""Combining rows that share an index."""

from math import prod
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation


def check_indices(indices: Array, limit: int, name: str, *, allow_negative: bool = False) -> None:
    outside = indices >= limit if allow_negative else (indices < 0) | (indices >= limit)
    if outside.any():
        position = int(outside.argmax())
        raise OpError(f"{name}[{position}] = {indices.flat[position]} is out of range [0, {limit})")


def combine_rows(rows: Array, targets: Array, count: int, combine: np.ufunc = np.add, start: Any = 0) -> Array:
    """Return `count` rows, each of which is `start` combined, in order, with the rows that target it."""
    shape = (count, *rows.shape[1:])
    check_allocation(shape, rows.itemsize)
    width = prod(shape[1:])
    result = np.full(count * width, start, rows.dtype)
    if rows.size:  # ufunc.at is fast only on flat arrays.
        combine.at(result, (targets.astype(np.intp)[:, None] * width + np.arange(width)).ravel(), rows.ravel())
    return result.reshape(shape)
