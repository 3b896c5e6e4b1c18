"""Resizing images."""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.sizes import Size, as_tensor, entry, size_of
from graphtool.export.rules.math.rounding import round_half_up
from graphtool.export.rules.nn._windows import channels_back, channels_first
from graphtool.export.translation import Translator
from graphtool.ops.families.image._sampling import (
    CUBIC_STEPS,
    Grid,
    Taps,
    area_taps,
    cubic_taps,
    cubic_weights,
    filter_taps,
    nearest_taps,
)
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation

_RESIZABLE = (dtypes.float16, dtypes.float32, dtypes.int32, dtypes.int8, dtypes.uint8)


def _lengths(b: Translator, images: Tensor, size: Tensor) -> list[tuple[Size, Size]]:
    """Return the old and the new length of both axes of channels-first images."""
    return [(size_of(b, images, 2 + at), entry(b, size, at)) for at in (0, 1)]


def _grid(source: Size, target: Size, corners: bool = False, centers: bool = False) -> Grid | None:
    if corners and centers:
        raise Refusal("if half_pixel_centers is true, align_corners must be false")
    if isinstance(source, Tensor) or isinstance(target, Tensor):
        return None
    if min(source, target) < 1:
        raise Refusal("its input or its result has no pixels")
    check_allocation((target, 4), 8)
    return Grid(source, target, corners, centers)


def _whole_factors(grids: list[Grid | None]) -> list[int] | None:
    """Return the `scales` of a Resize that enlarges by whole numbers. Unlike `sizes`, they suit any batch."""
    factors = [grid.target // grid.source for grid in grids if grid is not None and grid.target % grid.source == 0]
    return [1, 1, *factors] if len(factors) == 2 else None


@onnx_rule("ResizeBilinear")
def resize_bilinear(
    b: Translator, images: Tensor, size: Tensor, *, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    images = channels_first(images, 4).cast(dtypes.float32)
    lengths = _lengths(b, images, size)
    factors = _whole_factors([_grid(*pair, align_corners, half_pixel_centers) for pair in lengths])
    sizes = None if factors else b.vector(b.shape(images, [0, 1]), *(new for _, new in lengths))
    positions = "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    resized = b.op("Resize", images, None, factors, sizes, mode="linear", coordinate_transformation_mode=positions)
    return channels_back(resized, 4)


def _positions(b: Translator, source: Size, target: Size, corners: bool, centers: bool) -> Tensor:
    """Return how far each new pixel, or its centre, lies from the edge, in old pixels and rounded as in `Grid`."""
    old, new = as_tensor(b, source), as_tensor(b, target)
    spans = (old - 1, b.op("Max", new - 1, 1)) if corners else (old, new)
    steps = counting(b, target).cast(dtypes.float32)
    return (steps + 0.5 if centers else steps) * (spans[0].cast(dtypes.float32) / spans[1].cast(dtypes.float32))


def _nearest_pixels(b: Translator, source: Size, target: Size, corners: bool, centers: bool) -> Array | Tensor:
    if (grid := _grid(source, target, corners, centers)) is not None:
        return nearest_taps(grid).indices[:, 0]
    positions = _positions(b, source, target, corners, centers)
    return b.op("Min", (round_half_up(positions) if corners else positions).cast(dtypes.int64), source - 1)


@onnx_rule("ResizeNearestNeighbor")
def resize_nearest(
    b: Translator, images: Tensor, size: Tensor, *, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    """ONNX's Resize rounds positions otherwise and so reads other pixels, unless each one is plainly repeated."""
    images = channels_first(images, 4)
    lengths = _lengths(b, images, size)
    pixels = [_nearest_pixels(b, *pair, align_corners, half_pixel_centers) for pair in lengths]
    factors = _whole_factors([_grid(*pair) for pair in lengths]) if images.dtype in _RESIZABLE else None
    if factors and all(
        isinstance(read, np.ndarray) and np.array_equal(read, np.arange(len(read)) // factor)
        for read, factor in zip(pixels, factors[2:])
    ):
        images = b.op(
            "Resize", images, None, factors, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
    else:
        images = b.op("Gather", b.op("Gather", images, pixels[1], axis=3), pixels[0], axis=2)
    return channels_back(images, 4)


def _known_grids(b: Translator, images: Tensor, size: Tensor, *modes: bool) -> list[Grid]:
    grids = [_grid(*pair, *modes) for pair in _lengths(b, channels_first(images, 4), size)]
    if None in grids:
        raise Refusal("its weights depend on its sizes, which are unknown; give the model's inputs a shape")
    return list(filter(None, grids))


def _resampled(b: Translator, images: Tensor, *axes: Taps | tuple[Tensor, Tensor]) -> Tensor:
    """Return weighted sums of pixels. Each axis has their indices and weights, both shaped [outputs, taps]."""
    (rows, row_weights), (columns, column_weights) = axes
    images = channels_first(images, 4).cast(dtypes.float32)
    images = b.reduce("ReduceSum", b.op("Gather", images, rows, axis=2) * b.op("Unsqueeze", row_weights, [2]), [3])
    images = b.reduce("ReduceSum", b.op("Gather", images, columns, axis=3) * column_weights, [4])
    return channels_back(images, 4)


def _cubic_taps(
    b: Translator, source: Size, target: Size, corners: bool, centers: bool
) -> Taps | tuple[Tensor, Tensor]:
    if (grid := _grid(source, target, corners, centers)) is not None:
        return cubic_taps(grid)
    positions = _positions(b, source, target, corners, centers)
    positions = positions - 0.5 if centers else positions
    below = b.op("Floor", positions)
    table = cubic_weights(np.arange(CUBIC_STEPS + 1)[:, None] / CUBIC_STEPS, centers).astype(np.float32)
    weights = b.op("Gather", table, b.op("Round", (positions - below) * CUBIC_STEPS).cast(dtypes.int64))
    pixels = b.op("Unsqueeze", below.cast(dtypes.int64), [1]) + np.arange(-1, 3)
    indices = b.op("Min", b.op("Max", pixels, 0), source - 1)
    if centers:
        weights = b.op("Where", indices.equals(pixels), weights, 0)
        weights /= b.reduce("ReduceSum", weights, [1], keep_dims=True)
    return indices, weights


@onnx_rule("ResizeBicubic")
def resize_bicubic(
    b: Translator, images: Tensor, size: Tensor, *, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    """TensorFlow reads its weights from a coarse table, which ONNX's cubic Resize does not."""
    lengths = _lengths(b, channels_first(images, 4), size)
    return _resampled(b, images, *(_cubic_taps(b, *pair, align_corners, half_pixel_centers) for pair in lengths))


@onnx_rule("ResizeArea")
def resize_area(b: Translator, images: Tensor, size: Tensor, *, align_corners: bool) -> Tensor:
    return _resampled(b, images, *map(area_taps, _known_grids(b, images, size, align_corners)))


@onnx_rule("ScaleAndTranslate")
def scale_and_translate(
    b: Translator,
    images: Tensor,
    size: Tensor,
    scale: Tensor,
    translation: Tensor,
    *,
    kernel_type: str,
    antialias: bool,
) -> Tensor:
    scales, shifts = scale.known_value("scale"), translation.known_value("translation")
    if scales.shape != (2,) or shifts.shape != (2,) or not (scales > 0).all():
        raise Refusal("its scale must be two positive numbers, and its translation two numbers")
    axes = zip(_known_grids(b, images, size), scales, shifts)
    return _resampled(b, images, *(filter_taps(*axis, kernel_type, antialias) for axis in axes))
