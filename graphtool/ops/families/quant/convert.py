"""Conversions between floats and quantized integers, and between quantized types."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.quant._ranges import (
    Quantized,
    QuantizedShapes,
    Range,
    channel_bounds,
    check_ordered,
    limits_of,
    range_shape,
    saturated,
    steps_of,
    with_range,
)
from graphtool.ops.operands import round_half_away
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

FRACTION_BITS = 16  # Of the fixed-point numbers with which TensorFlow requantizes.


def scale_limit(level: int, bound: Array) -> Array:
    """Return the largest scale at which a bound stays within an extreme level."""
    extreme = bound.dtype.type(level)
    largest = np.inf if bound.dtype.kind != "f" else np.finfo(bound.dtype).max
    return np.asarray(np.where(extreme * bound > 0, extreme / bound, bound.dtype.type(largest)))


def _quantize_min_combined(x: Array, bounds: Range, dtype: Any) -> Array:
    scale = (steps_of(dtype) / np.float64(bounds.high - bounds.low)).astype(np.float32)
    levels = (np.clip(x, *bounds) - bounds.low) * scale
    lowest = limits_of(dtype)[0]
    return saturated(round_half_away(levels + lowest) if lowest else np.floor(levels + 0.5), dtype)


@kernel("QuantizeV2")
def quantize(
    x: Array,
    min_range: Array,
    max_range: Array,
    *,
    T: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> Quantized:
    if round_mode == "HALF_TO_EVEN" and mode != "SCALED":
        raise OpError(f"round mode HALF_TO_EVEN needs mode SCALED, but the mode is {mode}")
    if mode == "MIN_FIRST" and axis != -1:
        raise OpError("mode MIN_FIRST takes one range for the whole tensor, so axis must be -1")
    low, high = channel_bounds(x, axis, min_range, max_range)
    check_ordered(low, high)
    least_width = np.maximum(1, np.maximum(abs(low), abs(high))) * np.float32(ensure_minimum_range)
    low = np.minimum(low, 0)
    high = np.maximum(0, np.maximum(high, low + least_width))
    if mode == "SCALED":
        lowest, highest = limits_of(T.numpy)
        lowest += narrow_range
        scale = np.minimum(scale_limit(lowest, low), scale_limit(highest, high))
        low, high = np.float32(lowest) / scale, np.float32(highest) / scale
        rounded = np.rint if round_mode == "HALF_TO_EVEN" else round_half_away
        levels = saturated(rounded(np.clip(x, low, high) * scale), T.numpy)
    elif mode == "MIN_FIRST":
        levels = Range(low, high).quantize(x, T.numpy)
    else:
        levels = _quantize_min_combined(x, Range(low, high), T.numpy)
    shape = () if axis == -1 else (-1,)
    return levels, low.reshape(shape), high.reshape(shape)


@shape_rule("QuantizeV2")
def quantize_shape(x: Fact, min_range: Fact, max_range: Fact, *, axis: int) -> QuantizedShapes:
    shape = range_shape(x, axis, min_range, max_range)
    return x.dims, shape, shape


@kernel("Dequantize")
def dequantize(
    x: Array, min_range: Array, max_range: Array, *, mode: str, narrow_range: bool, axis: int, dtype: DType
) -> Array:
    if dtype is dtypes.bfloat16 and mode != "MIN_COMBINED":
        raise OpError(f"a bfloat16 result needs mode MIN_COMBINED, but the mode is {mode}")
    bounds = Range(*channel_bounds(x, axis, min_range, max_range))
    lowest, highest = limits_of(x.dtype)
    if mode == "MIN_FIRST":
        return bounds.dequantize(x)
    if mode == "MIN_COMBINED":
        return np.asarray((x.astype(np.float32) - lowest) * bounds.step(x.dtype) + bounds.low)
    scale = bounds.high / np.float32(highest)
    if lowest:
        scale = np.maximum(scale, bounds.low / np.float32(lowest + narrow_range))
    return np.asarray(x.astype(np.float32) * scale)


@shape_rule("Dequantize")
def dequantize_shape(x: Fact, min_range: Fact, max_range: Fact, *, axis: int) -> Shape:
    range_shape(x, axis, min_range, max_range)
    return x.dims


def _requantized(x: Array, source: Range, target: Range, out_type: DType) -> Array:
    if x.dtype != np.int32 or out_type is not dtypes.quint8:
        return target.quantize(source.dequantize(x), out_type.numpy)
    width = float(target.high - target.low)
    if width == 0:
        return np.zeros(x.shape, np.uint8)
    one = 1 << FRACTION_BITS
    scale = int(255 * one * float(source.high - source.low) / width)
    source_offset = int((source.low + source.high) / 2 * np.float32(255 / width) * one)
    target_offset = int(one * float(target.low) * 255 / width)
    fixed_point = ((x.astype(np.int64) * scale) >> 32) + (source_offset - target_offset + one // 2)
    return saturated(fixed_point >> FRACTION_BITS, np.uint8)


@kernel("Requantize")
def requantize(x: Array, low: Array, high: Array, new_low: Array, new_high: Array, *, out_type: DType) -> Quantized:
    target = Range.of(new_low, new_high)
    check_ordered(*target)
    if target.low > 0:
        raise OpError(f"requested_output_min must be <= 0, but is {target.low}")
    return _requantized(x, Range.of(low, high), target, out_type), *target


@kernel("RequantizationRange")
def used_range(x: Array, low: Array, high: Array) -> Range:
    bounds = Range.of(low, high)
    lowest, highest = limits_of(x.dtype)
    return Range(np.minimum(bounds.value(x.min(initial=highest)), 0), bounds.value(x.max(initial=lowest)))


@shape_rule("RequantizationRange")
def used_range_shape(_x: Fact, low: Fact, high: Fact) -> tuple[Shape, ...]:
    return with_range(None, low, high)[1:]


@kernel("QuantizeDownAndShrinkRange")
def shrink_range(x: Array, low: Array, high: Array, *, out_type: DType) -> Quantized:
    target = used_range(x, low, high)
    return _requantized(x, Range.of(low, high), target, out_type), *target


@shape_rule("Requantize", "QuantizeDownAndShrinkRange")
def requantize_shape(x: Fact, *bounds: Fact) -> QuantizedShapes:
    return with_range(x.dims, *bounds)
