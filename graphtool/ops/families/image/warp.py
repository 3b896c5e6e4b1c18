"""Projective transforms, behind rotations, shears and the other geometric augmentations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.image._operands import image_size, sized_shape, target_size
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.operands import round_half_away
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims


def _reflected(x: Array, length: int) -> Any:
    x = np.fmod(x, 2 * length)
    return np.select([x < -length, x < 0, x >= length], [x + 2 * length, -x - 1, 2 * length - x - 1], x)


def _wrapped(x: Array, length: int) -> Any:
    """TensorFlow counts turns by `length - 1`, but steps by `length`."""
    turns = np.trunc(np.abs(x) / max(length - 1, 1))
    return np.select([x < 0, x > length - 1], [x + length * (turns + 1), x - length * turns], x)


_FILL_MODES: dict[str, Callable[[Array, int], Array]] = {
    "CONSTANT": lambda x, _: x,
    "NEAREST": lambda x, length: x.clip(0, length - 1),
    "REFLECT": lambda x, length: _reflected(x, length).clip(0, length - 1),
    "WRAP": lambda x, length: _wrapped(x, length).clip(0, length - 1),
}


def _read(images: Array, rows: Array, columns: Array, fill: Array) -> Any:
    inside = (rows >= 0) & (rows < images.shape[1]) & (columns >= 0) & (columns < images.shape[2])
    rows, columns = (np.where(inside, pixels, 0).astype(np.intp) for pixels in (rows, columns))
    result = images[np.arange(len(images))[:, None, None], rows, columns]
    result[~inside] = fill
    return result


def _read_between(images: Array, y: Array, x: Array, fill: Array) -> Any:
    def weighted(rows: Array, columns: Array, weights: Array) -> Any:
        return weights[..., None] * _read(images, rows, columns, fill).astype(np.float32, copy=False)

    top, left = np.floor(y), np.floor(x)
    upper, lower = (weighted(row, left, left + 1 - x) + weighted(row, left + 1, x - left) for row in (top, top + 1))
    return (top + 1 - y)[..., None] * upper + (y - top)[..., None] * lower


@kernel("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def transform(
    images: Array, transforms: Array, size: Array, fill: Array | None = None, *, interpolation: str, fill_mode: str
) -> Any:
    source_height, source_width = image_size(images)
    if interpolation not in ("NEAREST", "BILINEAR"):
        raise OpError(f"interpolation must be NEAREST or BILINEAR, but is {interpolation!r}")
    if fill_mode not in _FILL_MODES:
        raise OpError(f"fill_mode must be one of {', '.join(_FILL_MODES)}, but is {fill_mode!r}")
    if transforms.shape != (1, 8):
        expect_shape(transforms, (len(images), 8), "transforms")
    fill = np.zeros((), images.dtype) if fill is None else fill.astype(images.dtype)
    expect_shape(fill, (), "fill_value")
    rows, columns = np.indices(target_size(size, len(images), images.shape[3]), np.float32, sparse=True)
    a0, a1, a2, b0, b1, b2, c0, c1 = np.broadcast_to(transforms, (len(images), 8)).T[..., None, None]
    projection = c0 * columns + c1 * rows + 1
    x = _FILL_MODES[fill_mode]((a0 * columns + a1 * rows + a2) / projection, source_width)
    y = _FILL_MODES[fill_mode]((b0 * columns + b1 * rows + b2) / projection, source_height)
    if interpolation == "NEAREST":
        result = _read(images, round_half_away(y), round_half_away(x), fill)
    else:
        result = _read_between(images, y, x, fill)
    result[projection == 0] = fill
    return result


@shape_rule("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def transform_shape(images: Fact, _transforms: Fact, size: Fact, *_fill: Fact) -> Dims:
    return sized_shape(images, size)
