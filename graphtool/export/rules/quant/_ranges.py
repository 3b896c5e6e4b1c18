"""The minima and maxima that quantizing ops take. Where they are constants, all that follows from them is folded."""

from typing import NamedTuple

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.sizes import scalar
from graphtool.export.rules.math.rounding import round_half_away
from graphtool.export.translation import Translator
from graphtool.ops.families.quant._ranges import LARGEST_FLOAT_IN_INT32, limits_of, steps_of
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

Quantized = tuple[Tensor, Tensor, Tensor]  # The levels, and the values of the lowest and highest possible one.

_FAR = 2.0**100  # Past every level, but finite.


def wide(x: Tensor) -> Tensor:
    return x.cast(dtypes.float64)


def saturated(x: Tensor, dtype: DType) -> Tensor:
    """Return whole floats as the nearest levels of a type."""
    lowest, highest = limits_of(dtype.numpy)
    return x.builder.op("Clip", x, lowest, min(highest, LARGEST_FLOAT_IN_INT32)).cast(dtype)


class Range(NamedTuple):
    """The kernels' class of this name, step by step and in the same precisions."""

    low: Tensor
    high: Tensor

    @classmethod
    def of(cls, b: Translator, low: Tensor, high: Tensor) -> "Range":
        return cls(scalar(b, low), scalar(b, high))

    def _unless_flat(self, flat: Tensor | float, otherwise: Tensor) -> Tensor:
        return self.low.builder.op("Where", self.low.equals(self.high), flat, otherwise)

    def step(self, dtype: DType) -> Tensor:
        return (wide(self.high - self.low) / steps_of(dtype.numpy)).cast(dtypes.float32)

    def quantize(self, x: Tensor, dtype: DType) -> Tensor:
        scale = self._unless_flat(0, steps_of(dtype.numpy) / wide(self.high - self.low)).cast(dtypes.float32)
        offset = round_half_away(self.low * scale) - limits_of(dtype.numpy)[0]
        return saturated(round_half_away(x.builder.op("Clip", x * scale, -_FAR, _FAR)) - offset, dtype)

    def dequantize(self, x: Tensor) -> Tensor:
        step = self.step(x.dtype)
        low = self._unless_flat(self.low, round_half_away(self.low / step) * step)
        return x.cast(dtypes.float32) * step + (low - step * limits_of(x.dtype.numpy)[0])

    def level(self, value: Tensor | float, dtype: DType) -> Tensor:
        """Return the level of a value as a float64. It may lie outside the type."""
        count = steps_of(dtype.numpy) + 1
        scale = self._unless_flat(0, count / (wide(self.high - self.low) * (count / (count - 1))))
        scaled = scale * (wide(value) if isinstance(value, Tensor) else value)
        return round_half_away(scaled) - round_half_away(wide(self.low) * scale) + limits_of(dtype.numpy)[0]

    def clamped_level(self, value: Tensor | float, dtype: DType) -> Tensor:
        b, (lowest, highest) = self.low.builder, limits_of(dtype.numpy)
        return b.op("Min", b.op("Max", self.level(value, dtype), lowest), highest).cast(dtype)

    def value(self, level: Tensor) -> Tensor:
        step = wide(self.high - self.low) / steps_of(level.dtype.numpy)
        low = round_half_away(self.low / step.cast(dtypes.float32)) * step.cast(dtypes.float32)
        value = wide(low) + (wide(level) - limits_of(level.dtype.numpy)[0]) * step
        return self._unless_flat(self.low, value.cast(dtypes.float32))


def require_dtype(dtype: DType, *tensors: Tensor) -> None:
    if any(x.dtype is not dtype for x in tensors):
        raise Refusal(f"it is exported for {dtype} only")


def channel_bounds(b: Translator, x: Tensor, axis: int, *bounds: Tensor) -> list[Tensor]:
    """Return bounds ready to broadcast: one for each slice along `axis`, or with -1 a single one."""
    if axis == -1:
        return [scalar(b, bound) for bound in bounds]
    later = list(range(1, len(x.known_dims()) - axis))
    return [b.op("Unsqueeze", bound, later) if later else bound for bound in bounds]


def check_ordered(b: Translator, low: Tensor, high: Tensor) -> None:
    if low.value is None or high.value is None:
        b.skips_check()
    elif (low.value > high.value).any():
        raise Refusal("the minimum of its range is larger than the maximum")


def clamped(b: Translator, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Where the range is reversed, `low` wins."""
    if low.rank == high.rank == 0 and low.value is not None and high.value is not None and low.value <= high.value:
        return b.op("Clip", x, low, high)
    return b.op("Max", b.op("Min", x, high), low)


def scale_limit(b: Translator, level: int, bound: Tensor) -> Tensor:
    """Return the largest scale at which a bound stays within an extreme level."""
    return b.op("Where", bound * level > 0, level / bound, np.finfo(bound.dtype.numpy).max)
