"""What kernels of many families share: reading sizes, axes and indices, making arrays of such sizes, and rounding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, format_shape


def scalar_of(value: Array, what: str) -> Any:
    if value.ndim:
        raise OpError(f"{what} must be a scalar, but has shape {format_shape(value.shape)}")
    return value.item()


def single_of(value: Array, what: str) -> Any:
    """Return a scalar that old graphs may have written as a vector of one."""
    return value.item() if value.shape == (1,) else scalar_of(value, what)


def vector_of(value: Array, what: str) -> list[int]:
    if value.ndim != 1:
        raise OpError(f"{what} must be a vector, but has shape {format_shape(value.shape)}")
    entries: list[int] = value.tolist()
    return entries


def scalar_or_vector_of(value: Array, what: str) -> list[int]:
    return vector_of(value, what) if value.ndim else [value.item()]


def check_sizes(sizes: Sequence[Dim], what: str = "sizes") -> None:
    for size in sizes:
        if size is not None and size < 0:
            raise OpError(f"{what} must be non-negative, but found {format_shape(sizes)}")


def check_indices(indices: Array, limit: int, what: str = "indices") -> None:
    """Refuse an index outside [0, limit). NumPy would count a negative one from the end."""
    if indices.ndim == 0 and 0 <= indices.item() < limit:
        return
    if indices.size and np.maximum.reduce(indices.astype(np.uint64), None) >= limit:  # Negative ones become huge.
        place = np.argwhere((indices < 0) | (indices >= limit))[0].tolist()
        raise OpError(f"{what}{place or ''} = {indices[tuple(place)]} is not in [0, {limit})")


def filled(shape: Sequence[int], value: Array) -> Array:
    """Return a new array that holds one scalar everywhere."""
    check_sizes(shape)
    check_allocation(shape, value.itemsize)
    return np.full(shape, value, value.dtype)


def zeros(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Return a new array of zeros. The zero of strings is the empty one."""
    check_sizes(shape)
    check_allocation(shape, dtype.itemsize)
    return np.full(shape, b"", dtype) if dtype.hasobject else np.zeros(shape, dtype)


def round_half_away(x: Array) -> Any:
    """Round as C does, where NumPy would go to the even neighbour."""
    whole = np.trunc(x)
    return whole + np.trunc((x - whole) * 2)
