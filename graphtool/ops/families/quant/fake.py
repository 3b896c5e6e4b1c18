"""Ops that round floats to the values that quantization would leave, for training and calibration."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_both, like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.quant._ranges import Range, channel_bounds, check_ordered, range_shape
from graphtool.ops.families.quant.convert import scale_limit
from graphtool.ops.operands import round_half_away, scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge, with_rank_at_least

_WITH_VARS = ("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
_VARS_GRADIENTS = ("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")


class _Grid:
    """Evenly spaced values over a range, nudged so that zero is one of them."""

    def __init__(self, low: Any, high: Any, num_bits: int, narrow_range: bool) -> None:
        if not 2 <= num_bits <= 16:
            raise OpError(f"num_bits must be between 2 and 16, but is {num_bits}")
        first, last = np.float32(narrow_range), np.float32(2**num_bits - 1)
        self.is_unset = (low == 0) & (high == 0)  # As a range's variables are before training.
        self.step = (high - low) / (last - first)
        self.density = (last - first) / (high - low)
        zero = round_half_away(np.clip(first - low / self.step, first, last))
        self.low, self.high = (first - zero) * self.step, (last - zero) * self.step

    @classmethod
    def of_attrs(cls, low: float, high: float, num_bits: int, narrow_range: bool) -> "_Grid":
        if low >= high:
            raise OpError(f"min has to be smaller than max, but they are {low} and {high}")
        return cls(np.float32(low), np.float32(high), num_bits, narrow_range)

    def snap(self, x: Array, *, divides: bool = False) -> Array:
        """TensorFlow divides by the step in one op, and multiplies in the others. They round differently."""
        scaled, by = (np.divide, self.step) if divides else (np.multiply, self.density)
        levels = np.asarray(np.minimum(x, self.high))
        np.maximum(levels, self.low, out=levels)  # Last, so that it wins where the range is reversed.
        levels -= self.low
        scaled(levels, by, out=levels)
        levels -= np.floor(scaled(-self.low, by) + 0.5)
        levels += 0.5
        np.floor(levels, out=levels)
        levels *= self.step
        return np.where(self.is_unset, 0, levels) if self.is_unset.any() else levels

    def gradient(self, dy: Array, x: Array) -> Array:
        merge(dy.shape, x.shape, "the shapes of the gradients and the inputs")
        return np.asarray(dy * ((x >= self.low) & (x <= self.high) | self.is_unset))


@kernel("FakeQuantWithMinMaxArgs")
def fake_quant_with_args(x: Array, *, min_: float, max_: float, num_bits: int, narrow_range: bool) -> Array:
    return _Grid.of_attrs(min_, max_, num_bits, narrow_range).snap(x)


@kernel("FakeQuantWithMinMaxArgsGradient")
def fake_quant_with_args_grad(
    dy: Array, x: Array, *, min_: float, max_: float, num_bits: int, narrow_range: bool
) -> Array:
    return _Grid.of_attrs(min_, max_, num_bits, narrow_range).gradient(dy, x)


shape_rule("FakeQuantWithMinMaxArgs", "QuantizeAndDequantize")(like_first)
shape_rule("FakeQuantWithMinMaxArgsGradient")(like_both)


def _vars_shape(x: Shape, low: Shape, high: Shape, op: str) -> Shape:
    if "PerChannel" not in op:
        return range_shape(Fact(x), -1, Fact(low), Fact(high))
    with_rank_at_least(x, 1, "the input")
    return range_shape(Fact(x and x[-1:]), 0, Fact(low), Fact(high))


@kernel(*_WITH_VARS)
def fake_quant(x: Array, low: Array, high: Array, *, op: str, num_bits: int, narrow_range: bool) -> Array:
    _vars_shape(x.shape, low.shape, high.shape, op)
    return _Grid(low, high, num_bits, narrow_range).snap(x, divides="PerChannel" not in op)


@shape_rule(*_WITH_VARS)
def fake_quant_shape(x: Fact, low: Fact, high: Fact, *, op: str) -> Shape:
    _vars_shape(x.dims, low.dims, high.dims, op)
    return x.dims


@kernel(*_VARS_GRADIENTS)
def fake_quant_grad(
    dy: Array, x: Array, low: Array, high: Array, *, op: str, num_bits: int, narrow_range: bool
) -> tuple[Array, Array, Array]:
    _vars_shape(x.shape, low.shape, high.shape, op)
    grid = _Grid(low, high, num_bits, narrow_range)
    axes = tuple(range(x.ndim - low.ndim))
    return grid.gradient(dy, x), (dy * (x < grid.low)).sum(axes), (dy * (x > grid.high)).sum(axes)


@shape_rule(*_VARS_GRADIENTS)
def fake_quant_grad_shape(dy: Fact, x: Fact, low: Fact, high: Fact, *, op: str) -> tuple[Shape, Shape, Shape]:
    dims = like_both(dy, x)
    bounds = _vars_shape(dims, low.dims, high.dims, op)
    return dims, bounds, bounds


def extreme_levels(num_bits: int, signed_input: bool, narrow_range: bool) -> tuple[int, int]:
    if not 0 < num_bits < 63 - signed_input:
        raise OpError(f"num_bits must be between 1 and {62 - signed_input}, but is {num_bits}")
    if signed_input:
        return -(2 ** (num_bits - 1)) + narrow_range, 2 ** (num_bits - 1) - 1
    return 0, 2**num_bits - 1


def _round_trip(x: Array, given: Range | None, levels: tuple[int, int], axis: int, round_mode: str) -> Array:
    if x.size == 0:
        return x
    if given is None:
        with_rank_at_least(x.shape, axis + 1, "the input")
        others = tuple(other for other in range(x.ndim) if other != axis)
        low, high = x.min(others, keepdims=True), x.max(others, keepdims=True)
    else:
        low, high = channel_bounds(x, axis, *given)
        check_ordered(low, high)
    lowest, highest = map(x.dtype.type, levels)
    low_scale, high_scale = scale_limit(levels[0], low), scale_limit(levels[1], high)
    low_decides = low_scale < high_scale
    step = np.where(low_decides, low / lowest, high / highest)
    if given is not None:
        x = np.minimum(x, np.where(low_decides, highest * step, high))
        x = np.maximum(x, np.where(low_decides, low, lowest * step))
    scaled = x * np.minimum(low_scale, high_scale)
    return np.asarray((np.rint(scaled) if round_mode == "HALF_TO_EVEN" else np.floor(scaled + 0.5)) * step)


@kernel("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    x: Array,
    low: Array,
    high: Array,
    bits_input: Array | None = None,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
    num_bits: int = 0,
    round_mode: str = "HALF_TO_EVEN",
) -> Array:
    bits = num_bits if bits_input is None else scalar_of(bits_input, "num_bits")
    levels = extreme_levels(bits, signed_input, narrow_range)
    return _round_trip(x, Range(low, high) if range_given else None, levels, axis, round_mode)


@kernel("QuantizeAndDequantize")
def quantize_and_dequantize_v1(
    x: Array, *, signed_input: bool, num_bits: int, range_given: bool, input_min: float, input_max: float
) -> Array:
    given = Range(np.array(input_min, x.dtype), np.array(input_max, x.dtype)) if range_given else None
    return _round_trip(x, given, extreme_levels(num_bits, signed_input, False), -1, "HALF_TO_EVEN")


@shape_rule("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize_shape(x: Fact, low: Fact, high: Fact, *_num_bits: Fact, axis: int) -> Shape:
    range_shape(x, axis, low, high)
    return x.dims


@kernel("QuantizeAndDequantizeV4Grad")
def quantize_and_dequantize_grad(
    dy: Array, x: Array, low: Array, high: Array, *, axis: int
) -> tuple[Array, Array, Array]:
    merge(dy.shape, x.shape, "the shapes of the gradients and the inputs")
    least, most = channel_bounds(x, axis, low, high)
    return dy * ((x >= least) & (x <= most)), np.zeros_like(low), np.zeros_like(high)


@shape_rule("QuantizeAndDequantizeV4Grad")
def quantize_and_dequantize_grad_shape(
    dy: Fact, x: Fact, low: Fact, high: Fact, *, axis: int
) -> tuple[Shape, Shape, Shape]:
    bounds = range_shape(x, axis, low, high)
    return like_both(dy, x), bounds, bounds
