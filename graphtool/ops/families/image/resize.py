"""Resizing images, and the gradients of that."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.image import _sampling as sampling
from graphtool.ops.families.image._operands import image_size, sized_shape, target_size
from graphtool.ops.families.image._sampling import Grid, Taps
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, with_rank

_TAPS = {
    "ResizeArea": sampling.area_taps,
    "ResizeBicubic": sampling.cubic_taps,
    "ResizeBilinear": sampling.linear_taps,
    "ResizeNearestNeighbor": sampling.nearest_taps,
}


def _taps(op: str, source: tuple[int, ...], target: tuple[int, ...], corners: bool, centers: bool) -> list[Taps]:
    if corners and centers:
        raise OpError("if half_pixel_centers is true, align_corners must be false")
    return [_TAPS[op.removesuffix("Grad")](Grid(*sizes, corners, centers)) for sizes in zip(source, target)]


def _sizes(images: Array, size: Array) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return image_size(images), target_size(size, len(images), images.shape[3])


@kernel("ResizeArea", "ResizeBicubic")
def resize(images: Array, size: Array, *, op: str, align_corners: bool, half_pixel_centers: bool = False) -> Array:
    return sampling.resample(images, *_taps(op, *_sizes(images, size), align_corners, half_pixel_centers))


@kernel("ResizeNearestNeighbor")
def resize_nearest(images: Array, size: Array, *, op: str, align_corners: bool, half_pixel_centers: bool) -> Array:
    rows, columns = _taps(op, *_sizes(images, size), align_corners, half_pixel_centers)
    if len(rows.indices) < images.shape[1]:
        return images.take(rows.indices[:, 0], 1).take(columns.indices[:, 0], 2)
    return images.take(columns.indices[:, 0], 2).take(rows.indices[:, 0], 1)


def _interpolate(images: Array, indices: Array, fractions: Array, axis: int) -> Array:
    low, high = (images.take(side, axis).astype(np.float32, copy=False) for side in indices.T)
    result: Array = np.subtract(high, low, out=high)
    result *= fractions
    result += low
    return result


@kernel("ResizeBilinear")
def resize_bilinear(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool = False) -> Array:
    """This rounds exactly as TensorFlow does, so that a flat area stays flat when it is cast back to integers."""
    source, target = _sizes(images, size)
    rows, columns = _taps("ResizeBilinear", source, target, align_corners, half_pixel_centers)
    if source == target:
        return images.astype(np.float32, copy=False)
    row_indices = rows.indices
    if row_indices.size < source[0]:  # Most rows are never read.
        images, row_indices = images.take(row_indices.ravel(), 1), np.arange(row_indices.size).reshape(-1, 2)
    across = _interpolate(images, columns.indices, columns.weights[:, 1:].repeat(images.shape[3], 1), 2)
    return _interpolate(across, row_indices, rows.weights[:, 1:, None], 1)


@shape_rule(*_TAPS, "ResizeNearestNeighborGrad", "ScaleAndTranslate")
def resized_shape(images: Fact, size: Fact, *_others: Fact) -> Dims:
    return sized_shape(images, size)


@kernel("ResizeBicubicGrad", "ResizeBilinearGrad", "ResizeNearestNeighborGrad")
def resize_gradient(
    gradient: Array, original: Array, *, op: str, align_corners: bool, half_pixel_centers: bool
) -> Array:
    """`original` is the images that were resized or, for nearest neighbours, only their size."""
    source = _sizes(gradient, original)[1] if op == "ResizeNearestNeighborGrad" else image_size(original)
    rows, columns = _taps(op, source, image_size(gradient), align_corners, half_pixel_centers)
    return sampling.spread_back(widened(gradient), rows, columns, source)


@shape_rule("ResizeBicubicGrad", "ResizeBilinearGrad", "ScaleAndTranslateGrad")
def resize_gradient_shape(_gradient: Fact, original: Fact, *_others: Fact) -> Dims:
    return with_rank(original.dims, 4, "original_image")


def _filter_taps(
    source: tuple[int, ...], target: tuple[int, ...], scale: Array, translation: Array, name: str, antialias: bool
) -> list[Taps]:
    expect_shape(scale, (2,), "scale")
    expect_shape(translation, (2,), "translation")
    if not (scale > 0).all():
        raise OpError(f"scale must be greater than zero, but is {scale.tolist()}")
    return [
        sampling.filter_taps(Grid(source[at], target[at]), scale[at], translation[at], name, antialias) for at in (0, 1)
    ]


@kernel("ScaleAndTranslate")
def scale_and_translate(
    images: Array, size: Array, scale: Array, translation: Array, *, kernel_type: str, antialias: bool
) -> Array:
    return sampling.resample(images, *_filter_taps(*_sizes(images, size), scale, translation, kernel_type, antialias))


@kernel("ScaleAndTranslateGrad")
def scale_and_translate_gradient(
    gradient: Array, original: Array, scale: Array, translation: Array, *, kernel_type: str, antialias: bool
) -> Array:
    source = image_size(original)
    rows, columns = _filter_taps(source, image_size(gradient), scale, translation, kernel_type, antialias)
    return sampling.spread_back(gradient, rows, columns, source)
