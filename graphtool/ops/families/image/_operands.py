"""Checks on the images and sizes that image ops take."""

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, merge, with_rank


def image_size(images: Array) -> tuple[int, ...]:
    """Return the height and width of a batch of images, which must have pixels."""
    with_rank(images.shape, 4, "images")
    if 0 in images.shape[1:3]:
        raise OpError(f"input image must be of non-zero size, but has shape {list(images.shape)}")
    return images.shape[1:3]


def target_size(size: Array, count: int, channels: int) -> tuple[int, ...]:
    """Return the height and width in `size`, for `count` images that are about to be made."""
    if size.shape != (2,) or size.min() < 1:
        raise OpError(f"output dimensions must be a positive height and width, but are {size.ravel()[:8].tolist()}")
    check_allocation((max(count, 1), *size, max(channels, 1)), 4)
    return tuple(size.tolist())


def sized_shape(images: Fact, size: Fact) -> Dims:
    """Return the shape of the images with the height and width in `size`."""
    batch, _, _, channels = with_rank(images.dims, 4, "images")
    merge(size.dims, (2,), "the shape of the size and its required shape")
    return (batch, *(size.as_shape() or (None, None)), channels)
