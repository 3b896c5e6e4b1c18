"""Sums and products of eight-bit tensors. Each gives 32-bit levels, and the range that they stand for."""

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import broadcast_shape
from graphtool.ops.families.math.products import mat_mul, mat_mul_shape
from graphtool.ops.families.nn.bias import bias_add_shape
from graphtool.ops.families.nn.convolution import convolve, convolve_shape
from graphtool.ops.families.nn.windows import Sliding, takes_sliding
from graphtool.ops.families.quant._ranges import Quantized, QuantizedShapes, Range, limits_of, with_range
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import broadcast

# How many times wider than its operands' the range of a sum is. The levels are fine enough to afford the headroom.
ADD_HEADROOM = 2**14
BIAS_HEADROOM = 2**17


def _ranges(bounds: tuple[Array, ...]) -> tuple[Range, Range]:
    return Range.of(*bounds[:2]), Range.of(*bounds[2:])


def _factors(x: Array, y: Array, bounds: tuple[Array, ...]) -> tuple[Array, Array, Range]:
    """Return the operands counted from their zeros, and the range of their products.

    They come as float64, in which sums of such products are exact and much faster than in integers.
    """
    x_range, y_range = _ranges(bounds)
    step = x_range.step(x.dtype) * y_range.step(y.dtype)
    lowest, highest = map(np.float32, limits_of(np.int32))
    return x_range.centered(x), y_range.centered(y), Range(step * lowest, step * highest)


@kernel("QuantizedMul")
def multiply(x: Array, y: Array, *bounds: Array) -> Quantized:
    broadcast_shape(x.shape, y.shape)
    x, y, result_range = _factors(x, y, bounds)
    return np.asarray(x * y, np.int64), *result_range


@kernel("QuantizedMatMul")
def multiply_matrices(a: Array, b: Array, *bounds: Array, transpose_a: bool, transpose_b: bool) -> Quantized:
    a, b, result_range = _factors(a, b, bounds)
    return mat_mul(a, b, transpose_a=transpose_a, transpose_b=transpose_b).astype(np.int64), *result_range


@shape_rule("QuantizedMatMul")
def multiply_matrices_shape(a: Fact, b: Fact, *bounds: Fact, transpose_a: bool, transpose_b: bool) -> QuantizedShapes:
    return with_range(mat_mul_shape(a, b, transpose_a=transpose_a, transpose_b=transpose_b), *bounds)


@kernel("QuantizedConv2D")
@takes_sliding
def convolve_levels(images: Array, filters: Array, *bounds: Array, sliding: Sliding) -> Quantized:
    images, filters, result_range = _factors(images, filters, bounds)
    return convolve(images, filters, sliding=sliding).astype(np.int64), *result_range


@shape_rule("QuantizedConv2D")
@takes_sliding
def convolve_levels_shape(images: Fact, filters: Fact, *bounds: Fact, sliding: Sliding) -> QuantizedShapes:
    return with_range(convolve_shape(images, filters, sliding=sliding), *bounds[:2])


def _sum_range(first: Range, second: Range, headroom: int) -> Range:
    return Range.around_zero(max(-first.low, first.high, -second.low, second.high) * headroom)


def _rescaled(x: Array, source: Range, target: Range) -> Array:
    """Return 32-bit levels, going by a whole number of them for each step of the input."""
    if x.size == 1:
        return target.level(source.value(x), np.int32)
    first, second = target.level(source.value(np.array([0, 1], x.dtype)), np.int32)
    return np.asarray(first + x * (second - first))


@kernel("QuantizedAdd")
def add(x: Array, y: Array, *bounds: Array) -> Quantized:
    broadcast_shape(x.shape, y.shape)
    x_range, y_range = _ranges(bounds)
    result_range = _sum_range(x_range, y_range, ADD_HEADROOM)
    return _rescaled(x, x_range, result_range) + _rescaled(y, y_range, result_range), *result_range


@shape_rule("QuantizedAdd", "QuantizedMul")
def elementwise_shape(x: Fact, y: Fact, *bounds: Fact) -> QuantizedShapes:
    return with_range(broadcast(x.dims, y.dims), *bounds)


@kernel("QuantizedBiasAdd")
def add_bias(x: Array, bias: Array, *bounds: Array) -> Quantized:
    bias_add_shape(Fact(x.shape), Fact(bias.shape))
    x_range, bias_range = _ranges(bounds)
    result_range = _sum_range(x_range, bias_range, BIAS_HEADROOM)
    zero = result_range.clamped_level(0, np.int32)
    offsets = result_range.quantize(bias_range.dequantize(bias), np.int32) + zero
    return result_range.quantize(x_range.dequantize(x), np.int32) + offsets, *result_range


@shape_rule("QuantizedBiasAdd")
def add_bias_shape(x: Fact, bias: Fact, *bounds: Fact) -> QuantizedShapes:
    return with_range(bias_add_shape(x, bias), *bounds)
