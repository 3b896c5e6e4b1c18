"""Colour spaces and adjustments."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


def _widened(images: Tensor) -> Tensor:
    return images if images.dtype is dtypes.float64 else images.cast(dtypes.float32)


def _planes(b: Translator, images: Tensor) -> list[Tensor]:
    """Each keeps its channel axis, so that channels-first images stay so."""
    return b.ops("Split", _widened(images), [1, 1, 1], axis=-1, count=3)


def _hue_and_range(b: Translator, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the hue, and the lowest and the highest channel."""
    red, green, blue = _planes(b, images)
    low, high = b.op("Min", red, green, blue), b.op("Max", red, green, blue)
    step = b.op("Reciprocal", high - low) / 6
    others = b.op("Where", green.equals(high), step * (blue - red) + 2 / 6, step * (red - green) + 4 / 6)
    hue = b.op("Where", high > low, b.op("Where", red.equals(high), step * (green - blue), others), 0)
    return b.op("Where", hue < 0, hue + 1, hue), low, high


def _saturation(b: Translator, low: Tensor, high: Tensor) -> Tensor:
    return b.op("Where", high > 0, (high - low) / high, 0)


def _coloured(b: Translator, hue: Tensor, high: Tensor, spread: Tensor) -> Tensor:
    """Return the colours of this hue whose channels run from `high - spread` to `high`."""
    sixths = hue * 6
    red, green, blue = (b.op("Abs", sixths - peak) for peak in (3, 2, 4))
    shortfalls = b.op("Concat", 2 - red, green - 1, blue - 1, axis=-1)
    return high - spread * b.op("Clip", shortfalls, 0, 1)


@onnx_rule("RGBToHSV")
def rgb_to_hsv(b: Translator, images: Tensor) -> Tensor:
    hue, low, high = _hue_and_range(b, images)
    return b.op("Concat", hue, _saturation(b, low, high), high, axis=-1)


@onnx_rule("HSVToRGB")
def hsv_to_rgb(b: Translator, images: Tensor) -> Tensor:
    hue, saturation, value = _planes(b, images)
    return _coloured(b, hue, value, saturation * value)


@onnx_rule("AdjustHue")
def adjust_hue(b: Translator, images: Tensor, delta: Tensor) -> Tensor:
    hue, low, high = _hue_and_range(b, images)
    turned = hue + delta
    return _coloured(b, turned - b.op("Floor", turned), high, high - low)


@onnx_rule("AdjustSaturation")
def adjust_saturation(b: Translator, images: Tensor, scale: Tensor) -> Tensor:
    hue, low, high = _hue_and_range(b, images)
    return _coloured(b, hue, high, b.op("Clip", _saturation(b, low, high) * scale, 0, 1) * high)


@onnx_rule("AdjustContrastv2")
def adjust_contrast(b: Translator, images: Tensor, factor: Tensor) -> Tensor:
    images = _widened(images)
    means = b.reduce("ReduceMean", images, [-3, -2], keep_dims=True)
    return (images - means) * factor + means
