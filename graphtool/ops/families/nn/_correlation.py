"""The arithmetic of convolutions and their gradients, on channels-last images whose shapes have been checked."""

from collections.abc import Iterator
from math import prod

import numpy as np

from graphtool.ops.families.nn.windows import Axis, Region, Window
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation

# Patches are copied out in bands of about this size, which a processor's cache still holds when they are multiplied.
BAND_BYTES = 2**21
_MIN_BAND_PATCHES = 512  # Each product repacks the filter, which fewer patches would not repay.


def _bands(patches: Array, window: Window) -> Iterator[Region]:
    """Cut the patches into runs of whole images or, where one image is too much, of rows."""
    batch, rows = patches.shape[:2]
    row_bytes = prod(patches.shape[2:]) * patches.itemsize
    check_allocation(patches.shape[2:], patches.itemsize)
    wanted = min(-(-_MIN_BAND_PATCHES // prod(window.outputs[1:])), 16 * BAND_BYTES // row_bytes)
    height = max(1, wanted, BAND_BYTES // row_bytes)
    if height >= rows:
        count = height // rows
        yield from ((slice(start, start + count),) for start in range(0, batch, count))
        return
    height = -(-rows // -(-rows // height))  # Even bands, with no sliver at the end.
    for image in range(batch):
        yield from ((slice(image, image + 1), slice(top, top + height)) for top in range(0, rows, height))


def _by_group(matrix: Array, groups: int) -> Array:
    """View [rows, groups * n] as [groups, rows, n]."""
    return matrix.reshape(len(matrix), groups, -1).swapaxes(0, 1)


def _patch_matrices(patches: Array, filters: Array) -> Array:
    """Return [groups, patches, taps * depth], where depth is the channels that one filter reads."""
    *taps, depth, _ = filters.shape
    groups = patches.shape[-1] // depth
    if groups > 1:
        patches = np.moveaxis(patches.reshape(*patches.shape[:-1], groups, depth), -2, 0)
    return np.ascontiguousarray(patches).reshape(groups, -1, prod(taps) * depth)


def _allocate(shape: tuple[int, ...], like: Array) -> Array:
    check_allocation(shape, like.itemsize)
    return np.empty(shape, like.dtype)


def correlate(images: Array, filters: Array, window: Window, out: Array | None = None) -> Array:
    """Correlate images with filters shaped [*taps, channels / groups, outputs], into a new or a contiguous array."""
    depth, count = filters.shape[-2:]
    groups = images.shape[-1] // depth
    if depth == 1 and groups > 1 and images.ndim == 4:
        return correlate_depthwise(images, filters.reshape(*filters.shape[:2], groups, count // groups), window, out)
    result = _allocate((len(images), *window.outputs, count), images) if out is None else out
    if not result.size or not images.size:
        result.fill(0)
    elif groups == 1 and filters.size == depth * count and all(_is_pointwise(axis) for axis in window.axes):
        np.matmul(images.reshape(-1, depth), filters.reshape(depth, count), out=result.reshape(-1, count))
    elif groups == 1 and filters.size <= depth * depth and all(axis.stride == 1 for axis in window.axes):
        result[...] = _sum_shifted_products(images, filters, window)
    else:
        patches, weights = window.patches(images), _by_group(filters.reshape(-1, count), groups)
        for band in _bands(patches, window):
            products = _by_group(result[band].reshape(-1, count), groups)
            np.matmul(_patch_matrices(patches[band], filters), weights, out=products)
    return result


def _sum_shifted_products(images: Array, filters: Array, window: Window) -> Array:
    """With few filters, copying patches costs more than multiplying: multiply first, and move the small products."""
    *taps, depth, count = filters.shape
    products = filters.swapaxes(-1, -2).reshape(-1, depth) @ images.reshape(-1, depth).T
    planes = products.reshape(*taps, -1, *images.shape[1:-1])
    sums = np.zeros((count * len(images), *window.outputs), images.dtype)
    for tap, written, read in window.overlaps():
        sums[written] += planes[tap][read]
    return np.moveaxis(sums.reshape(count, -1, *window.outputs), 0, -1)


def _is_pointwise(axis: Axis) -> bool:
    return axis.stride == 1 and axis.outputs == axis.size


def correlate_depthwise(images: Array, filters: Array, window: Window, out: Array | None = None) -> Array:
    """As `correlate`, but each channel has its own filters, shaped [height, width, channels, multiplier]."""
    height, width, channels, multiplier = filters.shape
    result = _allocate((len(images), *window.outputs, channels * multiplier), images) if out is None else out
    if not result.size or not images.size:
        result.fill(0)
        return result
    if multiplier > 1:
        check_allocation((images.size, multiplier), images.itemsize)
        images = images.repeat(multiplier, -1)
    patches, weights = window.patches(images), filters.reshape(height, width, -1)
    if window.axes[1].stride == 1 and weights.nbytes * window.outputs[1] <= BAND_BYTES:
        # With the filter repeated along a row, the width and channel axes merge into one long inner loop.
        rows = patches.transpose(0, 1, 3, 4, 2, 5).reshape(*result.shape[:2], height, width, -1)
        repeated = weights[:, :, None].repeat(window.outputs[1], 2).reshape(height, width, -1)
        np.einsum("nhijx,ijx->nhx", rows, repeated, out=result.reshape(*result.shape[:2], -1))
    else:
        np.einsum("nhwijc,ijc->nhwc", patches, weights, out=result)
    return result


def input_gradient(shape: tuple[int, ...], filters: Array, gradient: Array, window: Window) -> Array:
    """Return the gradient of `correlate` for images of this shape; that is, a transposed convolution."""
    result = _allocate(shape, gradient)
    result.fill(0)
    if not result.size or not gradient.size:
        return result
    depth, count = filters.shape[-2:]
    groups = shape[-1] // depth
    rows = gradient.reshape(-1, count)
    shares = _allocate((len(rows), shape[-1]), gradient)
    for tap, written, read in window.overlaps():
        if count == groups and depth == 1:
            np.multiply(rows, filters[tap], out=shares)
        else:
            weights = _by_group(filters[tap], groups).swapaxes(1, 2)
            np.matmul(_by_group(rows, groups), weights, out=_by_group(shares, groups))
        result[read] += shares.reshape(*gradient.shape[:-1], -1)[written]
    return result


def filter_gradient(images: Array, shape: tuple[int, ...], gradient: Array, window: Window) -> Array:
    """Return the gradient of `correlate` for filters of this shape."""
    result = _allocate(shape, gradient)
    result.fill(0)
    if not images.size or not gradient.size:
        return result
    depth, count = shape[-2:]
    groups = images.shape[-1] // depth
    patches, totals = window.patches(images), _by_group(result.reshape(-1, count), groups)
    for band in _bands(patches, window):
        rows = _by_group(gradient[band].reshape(-1, count), groups)
        totals += _patch_matrices(patches[band], result).swapaxes(1, 2) @ rows
    return result
