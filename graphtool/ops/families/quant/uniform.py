"""Conversions for tensors that are quantized by a scale and a zero point, in place of a range."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.quant._ranges import channel_bounds, range_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape

_MULTIPLIER_BITS = 31


def _parameters(x: Array, axis: int, scales: Array, zero_points: Array) -> list[Array]:
    if (scales <= 0).any():
        raise OpError(f"scales must be positive, but the least is {scales.min()}")
    return channel_bounds(x, axis, scales, zero_points)


@kernel("UniformQuantize")
def quantize(
    x: Array, *parameters: Array, quantization_axis: int, quantization_min_val: int, quantization_max_val: int
) -> Array:
    scales, zero_points = _parameters(x, quantization_axis, *parameters)
    levels = np.floor(x * (1 / scales) + 0.5) + zero_points
    return np.asarray(np.clip(levels, quantization_min_val, quantization_max_val))


@kernel("UniformDequantize")
def dequantize(x: Array, *parameters: Array, quantization_axis: int) -> Array:
    scales, zero_points = _parameters(x, quantization_axis, *parameters)
    return np.asarray((x - zero_points).astype(np.float32) * scales)


@kernel("UniformRequantize")
def requantize(
    x: Array,
    *parameters: Array,
    input_quantization_axis: int,
    output_quantization_axis: int,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
) -> Array:
    """The ratio of the scales is applied in fixed point, as integer hardware would."""
    old_scales, old_zeros = _parameters(x, input_quantization_axis, *parameters[:2])
    new_scales, new_zeros = _parameters(x, output_quantization_axis, *parameters[2:])
    fractions, exponents = np.frexp(old_scales.astype(np.float64) / new_scales)
    multipliers = np.floor(np.ldexp(fractions, _MULTIPLIER_BITS) + 0.5).astype(np.int64)
    shifts = np.clip(_MULTIPLIER_BITS - exponents.astype(np.int64), 1, 63)
    levels = ((x.astype(np.int64) - old_zeros) * multipliers + (1 << (shifts - 1))) >> shifts
    return np.asarray(np.clip(levels + new_zeros, output_quantization_min_val, output_quantization_max_val))


@shape_rule("UniformQuantize", "UniformDequantize", "UniformRequantize")
def converted_shape(x: Fact, *parameters: Fact, quantization_axis: int | None = None) -> Shape:
    if quantization_axis is not None:
        range_shape(x, quantization_axis, *parameters)
    return x.dims
