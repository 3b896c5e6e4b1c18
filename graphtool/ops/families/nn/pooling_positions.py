"""Where each maximum of a pooling came from, and the gradients that follow from that."""

from collections.abc import Callable
from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape, lowest
from graphtool.ops.families.nn.pooling import max_pool_v2_shape, pooled_shape, pooling_window, window_inputs
from graphtool.ops.families.nn.windows import Ints, Sliding, Window, takes_sliding
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, Shape, merge, with_rank

_TIE_3D = 1e-5


def _pooled(images: Array, window: Window) -> Ints:
    return (len(images), *window.outputs, images.shape[-1])


def _maxima(images: Array, window: Window) -> tuple[Array, Array]:
    """Return each window's maximum, and the flat index in the batch of its first occurrence."""
    images = widened(images)
    best = np.full(_pooled(images, window), lowest(images.dtype), images.dtype)
    found = np.full(best.shape, -1)
    indices = np.arange(images.size).reshape(images.shape)
    for _, written, read in window.overlaps():
        better = (images[read] > best[written]) | (found[written] < 0)
        np.copyto(best[written], images[read], where=better)
        np.copyto(found[written], indices[read], where=better)
    return best, found


def _scattered(gradient: Array, indices: Array, shape: Ints) -> Array:
    gradient = widened(gradient)
    result = np.zeros(prod(shape), gradient.dtype)
    np.add.at(result, indices.ravel(), gradient.ravel())
    return result.reshape(shape)


def _image_starts(images: Array) -> Array:
    return np.arange(len(images)).reshape(-1, 1, 1, 1) * prod(images.shape[1:])


@kernel("MaxPoolWithArgmax")
@takes_sliding
def max_pool_with_argmax(
    images: Array, *, ksize: Ints, sliding: Sliding, include_batch_in_index: bool
) -> tuple[Array, Array]:
    images = sliding.to_channels_last(images)
    best, found = _maxima(images, pooling_window(images.shape, ksize, sliding))
    return best, found if include_batch_in_index else found - _image_starts(images)


@shape_rule("MaxPoolWithArgmax")
@takes_sliding
def max_pool_with_argmax_shape(images: Fact, *, ksize: Ints, sliding: Sliding) -> tuple[Dims, Dims]:
    dims = pooled_shape(images, ksize=ksize, sliding=sliding)
    return dims, dims


def _batch_indices(images: Array, argmax: Array, ksize: Ints, sliding: Sliding, include_batch: bool) -> Array:
    images = sliding.to_channels_last(images)
    expect_shape(argmax, _pooled(images, pooling_window(images.shape, ksize, sliding)), "argmax")
    indices = argmax if include_batch else argmax + _image_starts(images)
    if indices.size and not 0 <= indices.min() <= indices.max() < images.size:
        raise OpError(f"argmax must point into the input, but ranges from {argmax.min()} to {argmax.max()}")
    return indices


@kernel("MaxPoolGradWithArgmax")
@takes_sliding
def gradient_with_argmax(
    images: Array, gradient: Array, argmax: Array, *, ksize: Ints, sliding: Sliding, include_batch_in_index: bool
) -> Array:
    expect_shape(gradient, argmax.shape, "grad")
    return _scattered(gradient, _batch_indices(images, argmax, ksize, sliding, include_batch_in_index), images.shape)


@kernel("MaxPoolGradGradWithArgmax")
@takes_sliding
def second_gradient_with_argmax(
    images: Array, gradient: Array, argmax: Array, *, ksize: Ints, sliding: Sliding, include_batch_in_index: bool
) -> Array:
    expect_shape(gradient, images.shape, "grad")
    return gradient.take(_batch_indices(images, argmax, ksize, sliding, include_batch_in_index))


def _operands(
    images: Array, pooled: Array, gradient: Array, ksize: Ints, sliding: Sliding
) -> tuple[Array, Array, Array, Window]:
    images, pooled, gradient = (widened(sliding.to_channels_last(x)) for x in (images, pooled, gradient))
    window = pooling_window(images.shape, ksize, sliding)
    expect_shape(pooled, _pooled(images, window), "orig_output, with its channels last,")
    return images, pooled, gradient, window


@kernel("MaxPoolGrad")
@takes_sliding
def max_pool_gradient(images: Array, pooled: Array, gradient: Array, *, ksize: Ints, sliding: Sliding) -> Array:
    expect_shape(gradient, pooled.shape, "grad")
    images, _, gradient, window = _operands(images, pooled, gradient, ksize, sliding)
    return sliding.from_channels_last(_scattered(gradient, _maxima(images, window)[1], images.shape))


@kernel("MaxPool3DGrad")
@takes_sliding
def max_pool_3d_gradient(images: Array, pooled: Array, gradient: Array, *, ksize: Ints, sliding: Sliding) -> Array:
    """Unlike the 2D op, this gives the whole gradient to every element that ties for the maximum."""
    expect_shape(gradient, pooled.shape, "grad")
    images, pooled, gradient, window = _operands(images, pooled, gradient, ksize, sliding)
    result = np.zeros(images.shape, gradient.dtype)
    for _, written, read in window.overlaps():
        result[read] += gradient[written] * (np.abs(images[read] - pooled[written]) < _TIE_3D)
    return sliding.from_channels_last(result)


@kernel("MaxPoolGradGrad", "MaxPool3DGradGrad")
@takes_sliding
def second_gradient(images: Array, pooled: Array, gradient: Array, *, ksize: Ints, sliding: Sliding) -> Array:
    expect_shape(gradient, images.shape, "grad")
    images, pooled, gradient, window = _operands(images, pooled, gradient, ksize, sliding)
    result = np.zeros(pooled.shape, gradient.dtype)
    for _, written, read in reversed(list(window.overlaps())):  # The first maximum is written last, and stays.
        np.copyto(result[written], gradient[read], where=images[read] == pooled[written])
    return sliding.from_channels_last(result)


def _with_window_inputs(first_version: Callable[..., Array]) -> Callable[..., Array]:
    def second_version(*inputs: Array, op: str, padding: str, data_format: str) -> Array:
        return first_version(*inputs[:3], op=op, padding=padding, data_format=data_format, **window_inputs(*inputs[3:]))

    return second_version


kernel("MaxPoolGradV2")(_with_window_inputs(max_pool_gradient))
kernel("MaxPoolGradGradV2")(_with_window_inputs(second_gradient))


@shape_rule("MaxPoolGrad", "MaxPoolGradV2", "MaxPoolGradWithArgmax", "MaxPool3DGrad")
def gradient_shape(images: Fact, *_others: Fact, op: str) -> Dims:
    return with_rank(images.dims, 5 if "3D" in op else 4, "orig_input")


@shape_rule("MaxPoolGradGrad", "MaxPool3DGradGrad")
@takes_sliding
def second_gradient_shape(images: Fact, pooled: Fact, _gradient: Fact, *, ksize: Ints, sliding: Sliding) -> Shape:
    return merge(pooled_shape(images, ksize=ksize, sliding=sliding), pooled.dims)


@shape_rule("MaxPoolGradGradV2")
def second_gradient_v2_shape(
    images: Fact, pooled: Fact, _gradient: Fact, ksize: Fact, strides: Fact, *, padding: str, data_format: str
) -> Shape:
    return merge(max_pool_v2_shape(images, ksize, strides, padding=padding, data_format=data_format), pooled.dims)


@shape_rule("MaxPoolGradGradWithArgmax")
@takes_sliding
def second_gradient_with_argmax_shape(
    images: Fact, _gradient: Fact, argmax: Fact, *, ksize: Ints, sliding: Sliding
) -> Shape:
    return merge(pooled_shape(images, ksize=ksize, sliding=sliding), argmax.dims)
