"""Layers of eight-bit graphs that rectify, pool, rearrange or normalize."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array.join import concat, concatenated_shape
from graphtool.ops.families.array.reshape import reshape, reshape_shape
from graphtool.ops.families.nn.pooling import average_pool, max_pool, max_pool_shape
from graphtool.ops.families.nn.windows import Ints
from graphtool.ops.families.quant._ranges import Quantized, QuantizedShapes, Range, limits_of, with_range
from graphtool.ops.operands import single_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import merge_dim, with_rank

_BATCH_NORM_RANGE = Range.around_zero(2**20)


@kernel("QuantizedRelu")
def relu(x: Array, low: Array, high: Array) -> Quantized:
    bounds = Range.of(low, high)
    return np.maximum(x, bounds.clamped_level(0, x.dtype)), *bounds


@kernel("QuantizedReluX")
def relu_up_to(x: Array, ceiling: Array, low: Array, high: Array) -> Quantized:
    bounds = Range.of(low, high)
    return np.clip(x, *bounds.clamped_level([0, single_of(ceiling, "max_value")], x.dtype)), *bounds


@kernel("QuantizedRelu6")
def relu6(x: Array, low: Array, high: Array) -> Quantized:
    return relu_up_to(x, np.array(6), low, high)


@shape_rule("QuantizedRelu", "QuantizedRelu6", "QuantizedReluX")
def relu_shape(x: Fact, *bounds: Fact) -> QuantizedShapes:
    return with_range(x.dims, *bounds[-2:])


@kernel("QuantizedAvgPool", "QuantizedMaxPool")
def pool(images: Array, low: Array, high: Array, *, op: str, ksize: Ints, strides: Ints, padding: str) -> Quantized:
    """An average is rounded towards zero."""
    pooling = max_pool if op == "QuantizedMaxPool" else average_pool
    pooled = pooling(
        images.astype(np.float64), op=op, ksize=ksize, strides=strides, padding=padding, data_format="NHWC"
    )
    return pooled.astype(images.dtype), *Range.of(low, high)


@shape_rule("QuantizedAvgPool", "QuantizedMaxPool")
def pool_shape(images: Fact, *bounds: Fact, ksize: Ints, strides: Ints, padding: str) -> QuantizedShapes:
    dims = max_pool_shape(images, ksize=ksize, strides=strides, padding=padding, data_format="NHWC")
    return with_range(dims, *bounds)


@kernel("QuantizedReshape")
def reshape_levels(x: Array, shape: Array, low: Array, high: Array) -> Quantized:
    return reshape(x, shape), *Range.of(low, high)


@shape_rule("QuantizedReshape")
def reshape_levels_shape(x: Fact, shape: Fact, *bounds: Fact, producer: int) -> QuantizedShapes:
    return with_range(reshape_shape(x, shape, producer=producer).dims, *bounds)


@kernel("QuantizedConcat")
def concat_levels(axis: Array, values: list[Array], lows: list[Array], highs: list[Array]) -> Quantized:
    ranges, dtype = list(map(Range.of, lows, highs)), values[0].dtype
    common = Range(min(np.float32(0), *[bounds.low for bounds in ranges]), max(bounds.high for bounds in ranges))
    if limits_of(dtype)[0]:
        common = Range.around_zero(max(map(abs, common)))
    parts = [x if own == common else common.quantize(own.dequantize(x), dtype) for x, own in zip(values, ranges)]
    return concat(parts, axis), *common


@shape_rule("QuantizedConcat")
def concat_levels_shape(axis: Fact, values: list[Fact], lows: list[Fact], highs: list[Fact]) -> QuantizedShapes:
    return with_range(concatenated_shape([value.dims for value in values], axis.integer()), *lows, *highs)


@kernel("QuantizedInstanceNorm")
def instance_norm(
    x: Array,
    low: Array,
    high: Array,
    *,
    output_range_given: bool,
    given_y_min: float,
    given_y_max: float,
    variance_epsilon: float,
    min_separation: float,
) -> Quantized:
    with_rank(x.shape, 4, "x")
    bounds = Range.of(low, high)
    if bounds.low >= bounds.high or (output_range_given and given_y_min >= given_y_max):
        raise OpError("the minimum of each range must be less than its maximum")
    step, levels = bounds.step(x.dtype), x.astype(np.float32)
    centered = levels - levels.mean((1, 2), keepdims=True)
    variance = np.square(centered).mean((1, 2), keepdims=True)
    normalized = step * centered / np.sqrt(step * step * variance + variance_epsilon)
    least, most = (given_y_min, given_y_max) if output_range_given else (normalized.min(), normalized.max())
    result_range = Range(np.float32(least), np.float32(max(most, least + min_separation)))
    return result_range.quantize(normalized, x.dtype), *result_range


@shape_rule("QuantizedInstanceNorm")
def instance_norm_shape(x: Fact, *bounds: Fact) -> QuantizedShapes:
    return with_range(with_rank(x.dims, 4, "x"), *bounds)


@kernel("QuantizedBatchNormWithGlobalNormalization")
def batch_norm(*inputs: Array, variance_epsilon: float, scale_after_normalization: bool) -> Quantized:
    """The inputs are images, mean, variance, beta and gamma, each followed by its minimum and maximum."""
    batch_norm_shape(*[Fact(part.shape) for part in inputs])
    x, mean, variance, beta, gamma = [Range.of(*inputs[at + 1 : at + 3]).value(inputs[at]) for at in range(0, 15, 3)]
    scale = (gamma if scale_after_normalization else 1) / np.sqrt(variance + variance_epsilon)
    x, scale, offset, one = [_BATCH_NORM_RANGE.level(part, np.int32) for part in (x, scale, beta - mean * scale, 1)]
    products = (x * scale).astype(np.int32)
    return np.trunc(products / one).astype(np.int64) + offset, *_BATCH_NORM_RANGE


@shape_rule("QuantizedBatchNormWithGlobalNormalization")
def batch_norm_shape(*inputs: Fact) -> QuantizedShapes:
    images, *vectors = inputs[::3]
    *others, channels = with_rank(images.dims, 4, "the input")
    for vector in vectors:
        channels = merge_dim(channels, with_rank(vector.dims, 1, "each statistic")[0], "the numbers of channels")
    return with_range((*others, channels))
