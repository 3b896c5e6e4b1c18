"""How quantized integers stand for the floats of a range.

TensorFlow has a single-precision formula for whole tensors and a double-precision one for single values. They round
differently, so each op here uses the one that its original does.
"""

from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.operands import round_half_away, single_of
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge, with_rank, with_rank_at_least

Quantized = tuple[Array, Array, Array]  # The levels, and the values of the lowest and highest possible one.
QuantizedShapes = tuple[Shape, Shape, Shape]

LARGEST_FLOAT_IN_INT32 = 2**31 - 128


def limits_of(dtype: Any) -> tuple[int, int]:
    limits = np.iinfo(dtype)
    return int(limits.min), int(limits.max)


def steps_of(dtype: Any) -> int:
    lowest, highest = limits_of(dtype)
    return highest - lowest


def saturated(x: Array, dtype: Any) -> Array:
    """Return whole floats as the nearest integers of a type."""
    lowest, highest = limits_of(dtype)
    return np.asarray(np.clip(x, lowest, min(highest, LARGEST_FLOAT_IN_INT32))).astype(dtype)


class Range(NamedTuple):
    """The float32 values of an integer type's lowest and highest level."""

    low: Any
    high: Any

    @classmethod
    def of(cls, low: Array, high: Array) -> "Range":
        return cls(np.float32(single_of(low, "a range's minimum")), np.float32(single_of(high, "a range's maximum")))

    @classmethod
    def around_zero(cls, extent: float) -> "Range":
        return cls(np.float32(-extent), np.float32(extent))

    def step(self, dtype: Any) -> Any:
        """Return the distance between neighbouring levels."""
        return np.float32(np.float64(self.high - self.low) / steps_of(dtype))

    def quantize(self, x: Array, dtype: Any) -> Array:
        scale = np.float32(0 if self.low == self.high else steps_of(dtype) / float(self.high - self.low))
        offset = round_half_away(self.low * scale) - np.float32(limits_of(dtype)[0])
        return saturated(round_half_away(x * scale) - offset, dtype)

    def dequantize(self, x: Array) -> Array:
        step = self.step(x.dtype)
        low = np.where(self.low == self.high, self.low, round_half_away(self.low / step) * step)
        return np.asarray((low - np.float32(limits_of(x.dtype)[0]) * step) + x.astype(np.float32) * step)

    def level(self, value: Any, dtype: Any) -> Array:
        """Return the int64 level of a value, in double precision. It may lie outside the type."""
        count = steps_of(dtype) + 1
        scale = 0 if self.low == self.high else count / (float(self.high - self.low) * (count / (count - 1)))
        levels = round_half_away(np.multiply(value, scale, dtype=np.float64)) - round_half_away(
            self.low * np.float64(scale)
        )
        return np.asarray(levels + limits_of(dtype)[0]).astype(np.int64)

    def clamped_level(self, value: Any, dtype: Any) -> Array:
        return np.asarray(np.clip(self.level(value, dtype), *limits_of(dtype))).astype(dtype)

    def value(self, level: Array) -> Array:
        """Return the float32 value of a level, computed in double precision."""
        if self.low == self.high:
            return np.full(level.shape, self.low)
        step = float(self.high - self.low) / steps_of(level.dtype)
        low = round_half_away(self.low / np.float32(step)) * np.float32(step)
        return np.asarray(float(low) + (level.astype(np.float64) - limits_of(level.dtype)[0]) * step, np.float32)

    def centered(self, x: Array) -> Array:
        """Return levels counted from the one that stands for zero, as float64."""
        return np.asarray(x - np.float64(self.level(0, x.dtype)))


def check_ordered(low: Any, high: Any) -> None:
    if np.any(low > high):
        raise OpError(f"invalid range: the minimum {low} is larger than the maximum {high}")


def channel_bounds(x: Array, axis: int, *bounds: Array) -> list[Array]:
    """Return minima or maxima ready to broadcast: one for each slice along `axis`, or with -1 a single one."""
    if axis == -1:
        return [bound.reshape(()) for bound in bounds]
    range_shape(Fact(x.shape), axis, *[Fact(bound.shape) for bound in bounds])
    return [bound.reshape(len(bound), *[1] * (x.ndim - axis - 1)) for bound in bounds]


def range_shape(x: Fact, axis: int, *bounds: Fact) -> Shape:
    """Check the minima and maxima of a tensor, and return their shape."""
    if axis < -1:
        raise OpError(f"axis should be at least -1, but is {axis}")
    with_rank_at_least(x.dims, axis + 1, "the input")
    shape: Shape = () if axis == -1 else (None if x.dims is None else x.dims[axis],)
    for bound in bounds:
        dims = with_rank(bound.dims, int(axis != -1), "a range's minimum or maximum")
        shape = merge(shape, dims, "the numbers of channels and ranges")
    return shape


def with_range(dims: Shape, *bounds: Fact) -> QuantizedShapes:
    """Check that each bound is a scalar, and return the shapes of a quantized result and of its range."""
    range_shape(Fact(None), -1, *bounds)
    return dims, (), ()
