"""Windows cut from images at given places, with noise where they leave the image."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.image._operands import image_size, sized_shape, target_size
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, merge_dim, with_rank


def _starts(offsets: Array, sides: Array, size: Array, op: str, centered: bool, normalized: bool) -> Array:
    if normalized:
        offsets = offsets * sides
    if op == "ExtractGlimpseV2" and not normalized:
        return offsets + sides / 2 if centered else offsets
    if centered:
        offsets = offsets / 2 + sides / 2
    return offsets if op == "ExtractGlimpseV2" and not centered else offsets - size / 2


def _noise(kind: str, images: Array, shape: tuple[int, ...]) -> Any:
    if kind == "zero":
        return np.zeros(shape, images.dtype)
    rng, low, high = np.random.default_rng(), images.min((1, 2), keepdims=True), images.max((1, 2), keepdims=True)
    if kind == "uniform":
        return low + (high - low) * rng.random(shape, np.float32)
    if kind == "gaussian":
        return rng.normal(images.mean((1, 2), keepdims=True), images.std((1, 2), keepdims=True), shape).clip(low, high)
    raise OpError(f"noise must be uniform, gaussian or zero, but is {kind!r}")


@kernel("ExtractGlimpse", "ExtractGlimpseV2")
def glimpse(
    images: Array,
    size: Array,
    offsets: Array,
    *,
    op: str,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
) -> Any:
    sides = image_size(images)
    height, width = target_size(size, len(images), images.shape[3])
    expect_shape(offsets, (len(images), 2), "offsets")
    starts = _starts(offsets, np.array(sides, np.float32), size.astype(np.float32), op, centered, normalized)
    top, left = starts.astype(np.int64).T[..., None, None]
    rows, columns = top + np.arange(height)[:, None], left + np.arange(width)
    inside = (rows >= 0) & (rows < sides[0]) & (columns >= 0) & (columns < sides[1])
    seen = images[np.arange(len(images))[:, None, None], rows.clip(0, sides[0] - 1), columns.clip(0, sides[1] - 1)]
    kind = "uniform" if uniform_noise else noise or "gaussian"
    return np.where(inside[..., None], seen, _noise(kind, images, seen.shape))


@shape_rule("ExtractGlimpse", "ExtractGlimpseV2")
def glimpse_shape(images: Fact, size: Fact, offsets: Fact) -> Dims:
    batch, *rest = sized_shape(images, size)
    return merge_dim(batch, with_rank(offsets.dims, 2, "offsets")[0], "the batch sizes of input and offsets"), *rest
