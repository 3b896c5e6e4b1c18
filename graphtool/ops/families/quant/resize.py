"""Bilinear resizing of quantized images, in TensorFlow's fixed-point arithmetic."""

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.image._operands import image_size, sized_shape, target_size
from graphtool.ops.families.image._sampling import Grid, linear_taps
from graphtool.ops.families.image.resize import resize_bilinear
from graphtool.ops.families.quant._ranges import Quantized, QuantizedShapes, Range, with_range
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array


def _divided(x: Array, divisor: int) -> Array:
    """Round towards zero, as C does."""
    return np.asarray((x - np.fmod(x, divisor)) // divisor)


def _neighbours(images: Array, grid: Grid, axis: int, one: int) -> tuple[Array, Array, Array]:
    """Return the pixels before and after each new one along an axis, and the fixed-point weight of the latter."""
    taps = linear_taps(grid)
    weights = (taps.weights[:, 1] * one).astype(np.int64).reshape(-1, *[1] * (3 - axis))
    return images.take(taps.indices[:, 0], axis), images.take(taps.indices[:, 1], axis), weights


@kernel("QuantizedResizeBilinear")
def resize_levels(
    images: Array, size: Array, low: Array, high: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Quantized:
    bounds = Range.of(low, high)
    if images.dtype.kind == "f":
        return resize_bilinear(
            images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
        ), *bounds
    sizes = zip(image_size(images), target_size(size, len(images), images.shape[3]))
    rows, columns = (Grid(source, target, align_corners, half_pixel_centers) for source, target in sizes)
    one = 2**7 if images.itemsize == 1 else 2**30
    left, right, weights = _neighbours(images.astype(np.int64), columns, 2, one)
    top, bottom, weights = _neighbours(left * one + (right - left) * weights, rows, 1, one)
    return _divided(top + _divided(bottom - top, one) * weights + one // 2, one), *bounds


@shape_rule("QuantizedResizeBilinear")
def resize_levels_shape(images: Fact, size: Fact, *bounds: Fact) -> QuantizedShapes:
    return with_range(sized_shape(images, size), *bounds)
