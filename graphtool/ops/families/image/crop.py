"""Cutting boxes out of images at one size, and the gradients of that."""

from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.image._operands import image_size, sized_shape, target_size
from graphtool.ops.families.nn._operands import expect_shape, sizes_in
from graphtool.ops.operands import round_half_away
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, merge, merge_dim, with_rank


class _Samples(NamedTuple):
    """Where each box samples one axis: between the pixels `low` and `high`, `fraction` of the way."""

    low: Array
    high: Array
    fraction: Array
    inside: Array


def _samples(starts: Array, ends: Array, length: int, count: int, method: str) -> _Samples:
    if count > 1:
        positions = starts * (length - 1) + np.arange(count, dtype=np.float32) * (
            (ends - starts) * (length - 1) / (count - 1)
        )
    else:
        positions = 0.5 * (starts + ends) * (length - 1)
    inside = (positions >= 0) & (positions <= length - 1)
    positions = np.where(inside, round_half_away(positions) if method == "nearest" else positions, 0)
    low = np.floor(positions)
    return _Samples(low.astype(np.intp), np.ceil(positions).astype(np.intp), positions - low, inside)


class _Crops:
    """The samples of all boxes, as arrays that broadcast to [boxes, height, width]."""

    def __init__(
        self, images: tuple[int, ...], boxes: Array, owners: Array, size: tuple[int, ...], method: str
    ) -> None:
        if boxes.size or owners.size:
            with_rank(owners.shape, 1, "box_index")
            expect_shape(boxes, (len(owners), 4), "boxes")
        if (wrong := owners[(owners < 0) | (owners >= images[0])]).size:
            raise OpError(f"box_index has values outside [0, batch_size): found {wrong[0]} for a batch of {images[0]}")
        if not np.isfinite(boxes).all():
            raise OpError("boxes contains at least one element that is not finite")
        top, left, bottom, right = boxes.reshape(-1, 4).T[..., None]
        self.owners = owners.reshape(-1, 1, 1)
        self.rows = _Samples(*(part[:, :, None] for part in _samples(top, bottom, images[1], size[0], method)))
        self.columns = _Samples(*(part[:, None] for part in _samples(left, right, images[2], size[1], method)))
        self.inside = self.rows.inside & self.columns.inside

    def read(self, images: Array, rows: Array, columns: Array) -> Any:
        return images[self.owners, rows, columns].astype(np.float32, copy=False)

    def across(self, images: Array, rows: Array) -> Any:
        """Return these rows, interpolated at the boxes' columns."""
        left, right = self.read(images, rows, self.columns.low), self.read(images, rows, self.columns.high)
        return left + (right - left) * self.columns.fraction[..., None]


@kernel("CropAndResize")
def crop_and_resize(
    images: Array, boxes: Array, owners: Array, size: Array, *, method: str, extrapolation_value: float
) -> Any:
    image_size(images)
    crops = _Crops(images.shape, boxes, owners, target_size(size, owners.size, images.shape[3]), method)
    if method == "nearest":
        result = crops.read(images, crops.rows.low, crops.columns.low)
    else:
        result = crops.across(images, crops.rows.low)
        result += (crops.across(images, crops.rows.high) - result) * crops.rows.fraction[..., None]
    result[~crops.inside] = extrapolation_value
    return result


@shape_rule("CropAndResize")
def crop_and_resize_shape(images: Fact, boxes: Fact, owners: Fact, size: Fact) -> Dims:
    count, coordinates = with_rank(boxes.dims, 2, "boxes")
    merge_dim(coordinates, 4, "the columns of boxes and the coordinates of a box")
    count = merge_dim(count, with_rank(owners.dims, 1, "box_index")[0], "the lengths of boxes and box_index")
    return (count, *sized_shape(images, size)[1:])


def _crops_of_gradient(gradient: Array, images: tuple[int, ...], boxes: Array, owners: Array, method: str) -> _Crops:
    size = image_size(gradient)
    expect_shape(gradient, (owners.size, *size, images[3]), "grads")
    return _Crops(images, boxes, owners, size, method)


@kernel("CropAndResizeGradImage")
def image_gradient(gradient: Array, boxes: Array, owners: Array, sizes: Array, *, method: str) -> Array:
    shape = sizes_in(sizes, (4,), "image_size")
    check_allocation(shape, 4)
    result = np.zeros(shape, np.float32)
    image_size(result)
    crops = _crops_of_gradient(gradient, shape, boxes, owners, method)
    rows, columns = crops.rows, crops.columns
    gradient = np.where(crops.inside[..., None], gradient, 0)
    for row, down in ((rows.low, 1 - rows.fraction), (rows.high, rows.fraction)):
        for column, along in ((columns.low, 1 - columns.fraction), (columns.high, columns.fraction)):
            np.add.at(result, (crops.owners, row, column), gradient * (down * along)[..., None])
    return result


@shape_rule("CropAndResizeGradImage")
def image_gradient_shape(_gradient: Fact, _boxes: Fact, _owners: Fact, sizes: Fact) -> Dims:
    return with_rank(sizes.as_shape(), 4, "the shape in image_size")


def _edge_gradients(slopes: Array, length: int) -> tuple[Array, Array]:
    """Share the gradients for the samples' positions, [boxes, samples], between the two edges of each box."""
    count = slopes.shape[1]
    toward_end = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    return slopes @ (1 - toward_end) * (length - 1), slopes @ toward_end * (length - 1)


@kernel("CropAndResizeGradBoxes")
def boxes_gradient(gradient: Array, images: Array, boxes: Array, owners: Array) -> Array:
    height, width = image_size(images)
    crops = _crops_of_gradient(gradient, images.shape, boxes, owners, "bilinear")
    rows, columns = crops.rows, crops.columns
    gradient = np.where(crops.inside[..., None], gradient, 0)
    down = crops.across(images, rows.high) - crops.across(images, rows.low)
    upper, lower = (crops.read(images, row, columns.high) - crops.read(images, row, columns.low) for row in rows[:2])
    along = upper + (lower - upper) * rows.fraction[..., None]
    top, bottom = _edge_gradients((gradient * down).sum((2, 3)), height)
    left, right = _edge_gradients((gradient * along).sum((1, 3)), width)
    return np.stack([top, left, bottom, right], 1)


@shape_rule("CropAndResizeGradBoxes")
def boxes_gradient_shape(_gradient: Fact, _images: Fact, boxes: Fact, _owners: Fact) -> Shape:
    return merge(boxes.dims, (None, 4), "the shape of boxes and its required shape")
