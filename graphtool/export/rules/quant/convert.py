"""Conversions between floats and quantized integers."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.math.rounding import round_half_away
from graphtool.export.rules.quant._ranges import channel_bounds, check_ordered, clamped, scale_limit
from graphtool.export.translation import Translator
from graphtool.ops.families.quant._ranges import limits_of
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

_FAR = 2.0**100  # Past every level, but finite.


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
    if mode == "SCALED":
        scale = b.op("Min", scale_limit(b, lowest + narrow_range, min_range), scale_limit(b, highest, max_range))
        min_range, max_range = (lowest + narrow_range) / scale, highest / scale
    else:
        scale = (highest - lowest) / (max_range - min_range)
    low, high, scale = channel_bounds(b, x, axis, min_range, max_range, scale)
    if mode == "SCALED":
        scaled = clamped(b, x, low, high) * scale
        levels = b.op("Round", scaled) if round_mode == "HALF_TO_EVEN" else round_half_away(scaled)
    elif mode == "MIN_FIRST":
        scale = b.op("Where", low.equals(high), 0, scale)
        levels = round_half_away(b.op("Clip", x * scale, -_FAR, _FAR)) - (round_half_away(low * scale) - lowest)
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
        start = b.op("Where", low.equals(high), low, round_half_away(low / step) * step)
        return levels * step + (start - step * lowest)
    if mode == "MIN_COMBINED":
        return (levels - lowest if lowest else levels) * step + low
    return levels * (b.op("Max", high / highest, low / (lowest + narrow_range)) if lowest else high / highest)
