"""Layers of eight-bit graphs that rectify, pool or rearrange."""

from math import prod

from graphtool.export.building.operators import stored_as
from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.join import joined
from graphtool.export.rules.array.sizes import reshaped, scalar
from graphtool.export.rules.nn.pooling import pooled
from graphtool.export.rules.quant._ranges import Quantized, Range, require_dtype
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Ints, Sliding, takes_sliding
from graphtool.ops.families.quant._ranges import limits_of
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_LARGEST_WINDOW = 2048  # Up to it, float32 tells an average of levels from the next possible one.


@onnx_rule("QuantizedRelu")
def relu(b: Translator, x: Tensor, low: Tensor, high: Tensor) -> Quantized:
    bounds = Range.of(b, low, high)
    return b.op("Max", x, bounds.clamped_level(0, x.dtype)), *bounds


@onnx_rule("QuantizedReluX")
def relu_up_to(b: Translator, x: Tensor, ceiling: Tensor, low: Tensor, high: Tensor) -> Quantized:
    top = Range.of(b, low, high).clamped_level(scalar(b, ceiling), x.dtype)
    levels, low, high = relu(b, x, low, high)
    return b.op("Min", levels, top), low, high


@onnx_rule("QuantizedRelu6")
def relu6(b: Translator, x: Tensor, low: Tensor, high: Tensor) -> Quantized:
    return relu_up_to(b, x, b.constant(6, dtypes.float32), low, high)


@onnx_rule("QuantizedMaxPool")
@takes_sliding
def max_pool(b: Translator, images: Tensor, low: Tensor, high: Tensor, *, ksize: Ints, sliding: Sliding) -> Quantized:
    return pooled(b, "MaxPool", images.cast(stored_as(images.dtype)), ksize, sliding), *Range.of(b, low, high)


@onnx_rule("QuantizedAvgPool")
@takes_sliding
def average_pool(
    b: Translator, images: Tensor, low: Tensor, high: Tensor, *, ksize: Ints, sliding: Sliding
) -> Quantized:
    """An average is rounded down. A whole one is first lifted clear of the runtime's rounding."""
    require_dtype(dtypes.quint8, images)
    if prod(ksize) > _LARGEST_WINDOW:
        raise Refusal("its window is too large for exact averages in float32")
    means = pooled(b, "AveragePool", images.cast(dtypes.float32), ksize, sliding)
    return b.op("Floor", means + 0.5 / prod(ksize)), *Range.of(b, low, high)


@onnx_rule("QuantizedReshape")
def reshape(b: Translator, x: Tensor, shape: Tensor, low: Tensor, high: Tensor) -> Quantized:
    return reshaped(b, x, shape), *Range.of(b, low, high)


@onnx_rule("QuantizedConcat")
def concat(b: Translator, axis: Tensor, values: list[Tensor], lows: list[Tensor], highs: list[Tensor]) -> Quantized:
    ranges, dtype = [Range.of(b, *pair) for pair in zip(lows, highs)], values[0].dtype
    common = Range(b.op("Min", *(each.low for each in ranges), 0), b.op("Max", *(each.high for each in ranges)))
    if limits_of(dtype.numpy)[0]:
        extent = b.op("Max", b.op("Abs", common.low), b.op("Abs", common.high))
        common = Range(-extent, extent)

    def rescaled(x: Tensor, own: Range) -> Tensor:
        is_same = own.low.equals(common.low) & own.high.equals(common.high)
        return b.op("Where", is_same, x, common.quantize(own.dequantize(x), dtype))

    return joined(b, list(map(rescaled, values, ranges)), axis), *common
