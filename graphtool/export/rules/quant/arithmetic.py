"""Sums and products of eight-bit tensors, in integers that wrap at 32 bits as TensorFlow's do."""

from collections.abc import Callable

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.fill import ones_like
from graphtool.export.rules.array.sizes import as_tensor, count_of
from graphtool.export.rules.nn._windows import channels_back, channels_first, window_attributes
from graphtool.export.rules.quant._ranges import Quantized, Range, require_dtype
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Sliding, takes_sliding
from graphtool.ops.families.quant._ranges import limits_of
from graphtool.ops.families.quant.arithmetic import ADD_HEADROOM, BIAS_HEADROOM
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_Product = Callable[[Tensor, Tensor, Tensor | None, Tensor | None], Tensor]  # Of two operands, and their zero points.


def _ranges(b: Translator, x: Tensor, y: Tensor, bounds: tuple[Tensor, ...]) -> tuple[Range, Range]:
    require_dtype(dtypes.quint8, x, y)
    return Range.of(b, *bounds[:2]), Range.of(b, *bounds[2:])


def _product_range(first: Range, second: Range) -> Range:
    step, (lowest, highest) = first.step(dtypes.quint8) * second.step(dtypes.quint8), limits_of(dtypes.int32.numpy)
    return Range(step * lowest, step * highest)


def _zero_level(bounds: Range) -> Tensor:
    return bounds.level(0, dtypes.quint8).cast(dtypes.int64).cast(dtypes.int32)


def _zero_point(bounds: Range) -> tuple[Tensor, Tensor | None]:
    """Return the level nearest to zero, and what it stands for in steps, unless that is known to be 0."""
    point = bounds.clamped_level(0, dtypes.quint8)
    excess = point.cast(dtypes.int32) - _zero_level(bounds)
    return point, None if excess.value is not None and not excess.value.any() else excess


def _multiplied(b: Translator, product: _Product, x: Tensor, y: Tensor, bounds: tuple[Tensor, ...]) -> Quantized:
    """ONNX's zero points are levels, so a range that leaves out zero needs more terms."""
    ranges = _ranges(b, x, y, bounds)
    (x_zero, x_excess), (y_zero, y_excess) = map(_zero_point, ranges)
    x_ones, y_ones = (ones_like(b, each).with_dims(each.dims) for each in (x, y))
    result = product(x, y, x_zero, y_zero)
    if x_excess is not None:
        result += product(x_ones, y, None, y_zero) * x_excess
    if y_excess is not None:
        result += product(x, y_ones, x_zero, None) * y_excess
    if x_excess is not None and y_excess is not None:
        result += product(x_ones, y_ones, None, None) * (x_excess * y_excess)
    return result, *_product_range(*ranges)


@onnx_rule("QuantizedMatMul")
def multiply_matrices(
    b: Translator, x: Tensor, y: Tensor, *bounds: Tensor, transpose_a: bool, transpose_b: bool
) -> Quantized:
    x, y = x.transposed([1, 0] if transpose_a else [0, 1]), y.transposed([1, 0] if transpose_b else [0, 1])
    return _multiplied(b, lambda *operands: b.op("MatMulInteger", *operands), x, y, bounds)


@onnx_rule("QuantizedConv2D")
@takes_sliding
def convolve(b: Translator, images: Tensor, filters: Tensor, *bounds: Tensor, sliding: Sliding) -> Quantized:
    images, filters = channels_first(images, 4), filters.transposed([3, 2, 0, 1])
    if 0 in filters.known_dims():
        raise Refusal("its filter is empty")
    window = window_attributes(images, (filters.known_size(2), filters.known_size(3)), sliding)
    levels, low, high = _multiplied(b, lambda *each: b.op("ConvInteger", *each, **window), images, filters, bounds)
    return channels_back(levels, 4), low, high


@onnx_rule("QuantizedMul")
def multiply(b: Translator, x: Tensor, y: Tensor, *bounds: Tensor) -> Quantized:
    x_range, y_range = _ranges(b, x, y, bounds)
    levels = (x.cast(dtypes.int32) - _zero_level(x_range)) * (y.cast(dtypes.int32) - _zero_level(y_range))
    return levels, *_product_range(x_range, y_range)


def _sum_range(b: Translator, first: Range, second: Range, headroom: int) -> Range:
    extent = b.op("Max", -first.low, first.high, -second.low, second.high) * headroom
    return Range(-extent, extent)


def _rescaled(b: Translator, x: Tensor, source: Range, target: Range) -> Tensor:
    """TensorFlow converts a single level by itself, and several by a whole number for each step."""

    def converted(levels: Tensor) -> Tensor:
        return target.level(source.value(levels), dtypes.qint32).cast(dtypes.int64).cast(dtypes.int32)

    first, second = (converted(b.constant(level, x.dtype)) for level in (0, 1))
    stepped = first + x.cast(dtypes.int32) * (second - first)
    if any(size not in (None, 1) for size in x.dims or ()):
        return stepped
    return b.op("Where", as_tensor(b, count_of(b, x)).equals(1), converted(x), stepped)


@onnx_rule("QuantizedAdd")
def add(b: Translator, x: Tensor, y: Tensor, *bounds: Tensor) -> Quantized:
    x_range, y_range = _ranges(b, x, y, bounds)
    total = _sum_range(b, x_range, y_range, ADD_HEADROOM)
    return _rescaled(b, x, x_range, total) + _rescaled(b, y, y_range, total), *total


@onnx_rule("QuantizedBiasAdd")
def add_bias(b: Translator, x: Tensor, bias: Tensor, *bounds: Tensor) -> Quantized:
    x_range, bias_range = Range.of(b, *bounds[:2]), Range.of(b, *bounds[2:])
    total = _sum_range(b, x_range, bias_range, BIAS_HEADROOM)
    offsets = total.quantize(bias_range.dequantize(bias), dtypes.int32) + total.clamped_level(0, dtypes.int32)
    return total.quantize(x_range.dequantize(x), dtypes.int32) + offsets, *total
