"""Conversions between floats and quantized integers."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.math.rounding import round_half_away
from graphtool.export.rules.quant._ranges import (
    Quantized,
    Range,
    channel_bounds,
    check_ordered,
    clamped,
    require_dtype,
    saturated,
    scale_limit,
    wide,
)
from graphtool.export.translation import Translator
from graphtool.ops.families.quant._ranges import limits_of
from graphtool.ops.families.quant.convert import FRACTION_BITS
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType


@onnx_rule("QuantizeV2")
def quantize(
    b: Translator,
    x: Tensor,
    min_range: Tensor,
    max_range: Tensor,
    *,
    T: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if T is dtypes.qint32:
        raise Refusal("the levels of qint32 are finer than float32, in which they would be computed")
    if (round_mode == "HALF_TO_EVEN" and mode != "SCALED") or (mode == "MIN_FIRST" and axis != -1):
        raise Refusal(f"its round_mode or its axis does not go with the mode {mode}")
    check_ordered(b, min_range, max_range)
    lowest, highest = limits_of(T.numpy)
    least_width = b.op("Max", b.op("Abs", min_range), b.op("Abs", max_range), 1) * ensure_minimum_range
    min_range = b.op("Min", min_range, 0)
    max_range = b.op("Max", max_range, min_range + least_width, 0)
    if mode == "MIN_FIRST":
        return Range.of(b, min_range, max_range).quantize(x, T), min_range, max_range
    if mode == "SCALED":
        scale = b.op("Min", scale_limit(b, lowest + narrow_range, min_range), scale_limit(b, highest, max_range))
        min_range, max_range = (lowest + narrow_range) / scale, highest / scale
    else:
        scale = (highest - lowest) / (max_range - min_range)
    low, high, scale = channel_bounds(b, x, axis, min_range, max_range, scale)
    if mode == "SCALED":
        scaled = clamped(b, x, low, high) * scale
        levels = b.op("Round", scaled) if round_mode == "HALF_TO_EVEN" else round_half_away(scaled)
    else:
        scaled = (clamped(b, x, low, high) - low) * scale
        levels = round_half_away(scaled + lowest) if lowest else b.op("Floor", scaled + 0.5)
    return b.op("Clip", levels, lowest, highest), min_range, max_range


@onnx_rule("Dequantize")
def dequantize(
    b: Translator, x: Tensor, min_range: Tensor, max_range: Tensor, *, mode: str, narrow_range: bool, axis: int
) -> Tensor:
    """Constant levels stay in the file as they are, and the runtime expands them when it loads the model."""
    low, high = channel_bounds(b, x, axis, min_range, max_range)
    lowest, highest = limits_of(x.dtype.numpy)
    levels, step = x.cast(dtypes.float32), (high - low) / (highest - lowest)
    if mode == "MIN_FIRST":
        return Range(low, high).dequantize(x)
    if mode == "MIN_COMBINED":
        return (levels - lowest if lowest else levels) * step + low
    return levels * (b.op("Max", high / highest, low / (lowest + narrow_range)) if lowest else high / highest)


def _requantized(b: Translator, x: Tensor, source: Range, target: Range, out_type: DType) -> Tensor:
    """From 32 bits to 8, TensorFlow computes in fixed point."""
    if x.dtype is not dtypes.qint32 or out_type is not dtypes.quint8:
        return target.quantize(source.dequantize(x), out_type)
    one, width = 1 << FRACTION_BITS, wide(target.high - target.low)
    scale = 255 * one * wide(source.high - source.low) / width
    source_offset = (source.low + source.high) / 2 * (255 / width).cast(dtypes.float32) * one
    target_offset = one * wide(target.low) * 255 / width
    scale, source_offset, target_offset = (
        b.op("Where", width.equals(0), 0, each).cast(dtypes.int64) for each in (scale, source_offset, target_offset)
    )
    product = x.cast(dtypes.int64) * scale
    fixed_point = (product - b.op("Mod", product, 2**32)) / 2**32 + (source_offset - target_offset + one // 2)
    return saturated((fixed_point / one).cast(dtypes.float32), out_type)


@onnx_rule("Requantize")
def requantize(
    b: Translator, x: Tensor, low: Tensor, high: Tensor, new_low: Tensor, new_high: Tensor, *, out_type: DType
) -> Quantized:
    target = Range.of(b, new_low, new_high)
    check_ordered(b, *target)
    check_ordered(b, target.low, b.constant(0, dtypes.float32))
    return _requantized(b, x, Range.of(b, low, high), target, out_type), *target


@onnx_rule("RequantizationRange")
def used_range(b: Translator, x: Tensor, low: Tensor, high: Tensor) -> Range:
    require_dtype(dtypes.qint32, x)
    bounds = Range.of(b, low, high)
    least, most = (
        bounds.value(b.op(op, x.cast(dtypes.int32), keepdims=0).with_dims(())) for op in ("ReduceMin", "ReduceMax")
    )
    return Range(b.op("Min", least, 0), most)


@onnx_rule("QuantizeDownAndShrinkRange")
def shrink_range(b: Translator, x: Tensor, low: Tensor, high: Tensor, *, out_type: DType) -> Quantized:
    target = used_range(b, x, low, high)
    return _requantized(b, x, Range.of(b, low, high), target, out_type), *target
