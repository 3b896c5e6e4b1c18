"""Rounding floats to the values that quantization would leave.

Each step is TensorFlow's own, in its order: one bit of difference before rounding is a whole level after it.
"""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.math.rounding import round_half_up
from graphtool.export.rules.quant._ranges import channel_bounds, check_ordered, clamped, scale_limit
from graphtool.export.translation import Translator
from graphtool.ops.families.quant.fake import extreme_levels
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(
    b: Translator, x: Tensor, low: Tensor, high: Tensor, *, op: str, num_bits: int, narrow_range: bool
) -> Tensor:
    if not 2 <= num_bits <= 16:
        raise Refusal("its num_bits must be between 2 and 16")
    first, last = int(narrow_range), 2**num_bits - 1
    is_unset = low.equals(0) & high.equals(0)  # As a range's variables are before training.
    step: Tensor = (high - low) / (last - first)
    density: Tensor = (last - first) / (high - low)
    zero = round_half_up(b.op("Min", b.op("Max", first - low / step, first), last))
    low, high = (first - zero) * step, (last - zero) * step

    def scaled(values: Tensor) -> Tensor:
        return values / step if op == "FakeQuantWithMinMaxVars" else values * density

    levels = scaled(_minus(clamped(b, x, low, high), low))
    result = b.op("Floor", _minus(levels, b.op("Floor", scaled(-low) + 0.5)) + 0.5) * step
    return result if is_unset.value is not None and not is_unset.value.any() else b.op("Where", is_unset, 0, result)


def _minus(x: Tensor, offset: Tensor) -> Tensor:
    return x if offset.value is not None and not offset.value.any() else x - offset


@onnx_rule("FakeQuantWithMinMaxArgs")
def fake_quant_with_args(
    b: Translator, x: Tensor, *, op: str, min_: float, max_: float, num_bits: int, narrow_range: bool
) -> Tensor:
    if min_ >= max_:
        raise Refusal("its min must be smaller than its max")
    low, high = b.constant(min_, x.dtype), b.constant(max_, x.dtype)
    return fake_quant(b, x, low, high, op=op, num_bits=num_bits, narrow_range=narrow_range)


def _own_range(b: Translator, x: Tensor, axis: int) -> list[Tensor]:
    if axis == -1:
        return [b.op(op, x, keepdims=0).with_dims(()) for op in ("ReduceMin", "ReduceMax")]
    others = [other for other in range(len(x.known_dims())) if other != axis]
    return [b.reduce(op, x, others, keep_dims=True) for op in ("ReduceMin", "ReduceMax")]


@onnx_rule("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    b: Translator,
    x: Tensor,
    low: Tensor,
    high: Tensor,
    bits_input: Tensor | None = None,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool = False,
    axis: int = -1,
    num_bits: int = 0,
    round_mode: str = "HALF_TO_EVEN",
) -> Tensor:
    if x.dtype not in (dtypes.float32, dtypes.float64):
        raise Refusal(f"ONNX Runtime computes {x.dtype} in more bits, and would round to other levels")
    bits = num_bits if bits_input is None else int(bits_input.known_value("num_bits").item())
    lowest, highest = extreme_levels(bits, signed_input, narrow_range)
    low, high = channel_bounds(b, x, axis, low, high) if range_given else _own_range(b, x, axis)
    low_scale, high_scale = scale_limit(b, lowest, low), scale_limit(b, highest, high)
    low_decides = low_scale < high_scale
    step = b.op("Where", low_decides, low / lowest, high / highest)
    if range_given:
        check_ordered(b, low, high)
        x = clamped(
            b, x, b.op("Where", low_decides, low, step * lowest), b.op("Where", low_decides, step * highest, high)
        )
    levels = x * b.op("Min", low_scale, high_scale)
    return (b.op("Round", levels) if round_mode == "HALF_TO_EVEN" else b.op("Floor", levels + 0.5)) * step


@onnx_rule("QuantizeAndDequantize")
def quantize_and_dequantize_v1(
    b: Translator,
    x: Tensor,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    input_min: float,
    input_max: float,
) -> Tensor:
    low, high = b.constant(input_min, x.dtype), b.constant(input_max, x.dtype)
    return quantize_and_dequantize(
        b, x, low, high, signed_input=signed_input, range_given=range_given, num_bits=num_bits
    )
