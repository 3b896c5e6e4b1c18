"""Colour spaces and adjustments."""

from typing import Any

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge_dim, with_rank, with_rank_at_least


def _three_channels(shape: Shape) -> Shape:
    if shape is None:
        return None
    with_rank_at_least(shape, 1, "images")
    return (*shape[:-1], merge_dim(shape[-1], 3, "the channels of the input and of a colour"))


def _planes(images: Array) -> Array:
    _three_channels(images.shape)
    return np.moveaxis(widened(images), -1, 0)


def _to_hsv(images: Array) -> tuple[Array, Array, Array]:
    red, green, blue = _planes(images)
    value = np.maximum(np.maximum(red, green), blue)
    spread = value - np.minimum(np.minimum(red, green), blue)
    step = 1 / spread / 6
    others = np.where(green == value, step * (blue - red) + 2 / 6, step * (red - green) + 4 / 6)
    hue = np.where(spread > 0, np.where(red == value, step * (green - blue), others), 0)
    return np.where(hue < 0, hue + 1, hue), np.where(value > 0, spread / value, 0), value


def _from_hue(hue: Array, low: Array, spread: Array) -> Array:
    """Return the colours of this hue whose channels run from `low` to `low + spread`."""
    sixths = hue * 6
    shares = (np.abs(sixths - 3) - 1, 2 - np.abs(sixths - 2), 2 - np.abs(sixths - 4))
    return np.stack([low + spread * np.clip(share, 0, 1) for share in shares], -1)


@kernel("RGBToHSV")
def rgb_to_hsv(images: Array) -> Array:
    return np.stack(_to_hsv(images), -1)


@kernel("HSVToRGB")
def hsv_to_rgb(images: Array) -> Array:
    hue, saturation, value = _planes(images)
    return _from_hue(hue, (1 - saturation) * value, saturation * value)


@shape_rule("RGBToHSV", "HSVToRGB")
def converted_shape(images: Fact) -> Shape:
    return _three_channels(images.dims)


def _checked(images: Array, amount: Array) -> Array:
    with_rank_at_least(images.shape, 3, "images")
    expect_shape(amount, (), "the amount of the adjustment")
    return widened(images)


@kernel("AdjustHue")
def adjust_hue(images: Array, delta: Array) -> Array:
    images = _checked(images, delta)
    hue, _, value = _to_hsv(images)
    low = np.minimum.reduce(_planes(images))
    return _from_hue((hue + delta) % 1, low, value - low)


@kernel("AdjustSaturation")
def adjust_saturation(images: Array, scale: Array) -> Array:
    hue, saturation, value = _to_hsv(_checked(images, scale))
    spread = (saturation * scale).clip(0, 1) * value
    return _from_hue(hue, value - spread, spread)


@kernel("AdjustContrast", "AdjustContrastv2")
def adjust_contrast(images: Array, factor: Array, *bounds: Array) -> Any:
    images = _checked(images, factor).astype(np.float32, copy=False)
    totals = images.sum((-3, -2), np.float64, keepdims=True)
    means = (totals / (images.shape[-3] * images.shape[-2])).astype(np.float32)
    result = (images - means) * factor + means
    return result.clip(*bounds) if bounds else result


@shape_rule("AdjustContrast", "AdjustContrastv2", "AdjustHue", "AdjustSaturation")
def adjusted_shape(images: Fact, *amounts: Fact) -> Shape:
    for amount in amounts:
        with_rank(amount.dims, 0, "the amount of the adjustment")
    return with_rank_at_least(images.dims, 3, "images")
