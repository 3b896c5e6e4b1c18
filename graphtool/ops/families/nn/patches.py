"""Extracting patches, and grayscale dilation."""

from math import prod

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape, lowest
from graphtool.ops.families.nn.windows import Ints, Sliding, Window, spatial_entries, takes_sliding
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, element_count, merge_dim, with_rank


@kernel("ExtractImagePatches", "ExtractVolumePatches")
@takes_sliding
def extract_patches(images: Array, *, ksizes: Ints, sliding: Sliding) -> Array:
    images, taps = sliding.to_channels_last(images), spatial_entries(ksizes, sliding.rank, False, "ksizes")
    window = sliding.over(images.shape[1:-1], taps)
    shape = (len(images), *window.outputs, prod(taps) * images.shape[-1])
    check_allocation(shape, images.itemsize)
    return np.ascontiguousarray(window.patches(images)).reshape(shape)


@shape_rule("ExtractImagePatches", "ExtractVolumePatches")
@takes_sliding
def extract_patches_shape(images: Fact, *, ksizes: Ints, sliding: Sliding) -> Dims:
    batch, sizes, channels = sliding.split(images.dims)
    taps = spatial_entries(ksizes, sliding.rank, False, "ksizes")
    return sliding.join(batch, sliding.output_sizes(sizes, taps, must_fit=False), element_count((*taps, channels)))


def _dilation_window(images: Array, filters: Array, sliding: Sliding) -> tuple[Window, Ints]:
    depths = with_rank(images.shape, 4, "input")[3], with_rank(filters.shape, 3, "filter")[2]
    merge_dim(*depths, "the depths of input and filter")
    window = sliding.over(images.shape[1:3], filters.shape[:2])
    return window, (len(images), *window.outputs, images.shape[3])


@kernel("Dilation2D")
@takes_sliding
def dilate(images: Array, filters: Array, *, sliding: Sliding) -> Array:
    window, shape = _dilation_window(images, filters, sliding)
    images, filters = widened(images), widened(filters)
    result = np.full(shape, lowest(images.dtype), images.dtype)
    for tap, written, read in window.overlaps():
        np.fmax(result[written], images[read] + filters[tap], out=result[written])
    return result


@shape_rule("Dilation2D")
@takes_sliding
def dilate_shape(images: Fact, filters: Fact, *, sliding: Sliding) -> Dims:
    batch, sizes, channels = sliding.split(images.dims)
    height, width, depth = with_rank(filters.dims, 3, "filter")
    channels = merge_dim(channels, depth, "the depths of input and filter")
    return sliding.join(batch, sliding.output_sizes(sizes, (height, width), must_fit=False), channels)


def _dilation_gradient(images: Array, filters: Array, gradient: Array, sliding: Sliding, *, of_filter: bool) -> Array:
    """Give each output's gradient to the element of the image, or of the filter, that first reached its maximum."""
    window, shape = _dilation_window(images, filters, sliding)
    expect_shape(gradient, shape, "out_backprop")
    images, filters, gradient = widened(images), widened(filters), widened(gradient)
    result = np.zeros((filters if of_filter else images).shape, gradient.dtype)
    indices = np.arange(result.size).reshape(result.shape)
    best, winners = np.full(shape, lowest(images.dtype), images.dtype), np.full(shape, -1)
    for tap, written, read in window.overlaps():
        sums = images[read] + filters[tap]
        better = (sums > best[written]) | (winners[written] < 0)
        np.copyto(best[written], sums, where=better)
        np.copyto(winners[written], indices[tap] if of_filter else indices[read], where=better)
    np.add.at(result.reshape(-1), winners[winners >= 0], gradient[winners >= 0])
    return result


@kernel("Dilation2DBackpropInput")
@takes_sliding
def dilation_input_gradient(images: Array, filters: Array, gradient: Array, *, sliding: Sliding) -> Array:
    return _dilation_gradient(images, filters, gradient, sliding, of_filter=False)


@kernel("Dilation2DBackpropFilter")
@takes_sliding
def dilation_filter_gradient(images: Array, filters: Array, gradient: Array, *, sliding: Sliding) -> Array:
    return _dilation_gradient(images, filters, gradient, sliding, of_filter=True)


@shape_rule("Dilation2DBackpropInput")
def dilation_input_gradient_shape(images: Fact, _filters: Fact, _gradient: Fact) -> Dims:
    return with_rank(images.dims, 4, "input")


@shape_rule("Dilation2DBackpropFilter")
def dilation_filter_gradient_shape(_images: Fact, filters: Fact, _gradient: Fact) -> Dims:
    return with_rank(filters.dims, 3, "filter")
