"""What layers do to their operands before computing: check them and line them up with the channels."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, format_shape

_MIN_ELEMENTS_WORTH_TILING = 16384


def lowest(dtype: np.dtype[Any]) -> Any:
    return np.iinfo(dtype).min if dtype.kind in "iu" else np.finfo(dtype).min


def expect_shape(x: Array, expected: Shape, what: str) -> None:
    """Refuse an operand that NumPy would broadcast."""
    if x.shape != expected:
        raise OpError(f"{what} must have shape {format_shape(expected)}, but has {format_shape(x.shape)}")


def sizes_in(vector: Array, lengths: tuple[int, ...], what: str) -> tuple[int, ...]:
    """Return the shape that an input holds, which must have one of these lengths."""
    if vector.ndim != 1 or len(vector) not in lengths or vector.min() < 0:
        raise OpError(f"{what} must be a vector of {lengths[0]} nonnegative sizes, but is {vector.ravel()[:8]}")
    return tuple(vector.tolist())


def channel_axis(data_format: str) -> int:
    return 1 if data_format.startswith("NC") or data_format == "CHANNELS_FIRST" else -1


def per_channel(vector: Array, x: Array, axis: int = -1) -> Array:
    """Return one value per channel in a form that broadcasts against `x`."""
    if axis == 1:
        return vector.reshape(vector.shape + (1,) * (x.ndim - 2))
    if x.ndim > 2 and x.size >= _MIN_ELEMENTS_WORTH_TILING:
        return vector[None].repeat(x.shape[-2], 0)  # NumPy's inner loop then covers a row, not just a pixel.
    return vector


def channel_sums(x: Array, axis: int) -> Array:
    """Sum over all other axes. NumPy adds those one by one, so floats need a wide total."""
    others = tuple(other for other in range(x.ndim) if other != axis % x.ndim)
    total: Array = x.sum(others, np.float64 if x.dtype.kind == "f" else x.dtype)
    return total.astype(x.dtype)
