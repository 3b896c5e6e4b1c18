"""Maximum and average pooling, and the gradient of the average."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import channel_axis, expect_shape, lowest, sizes_in
from graphtool.ops.families.nn.windows import (
    GPU_LAYOUT,
    Axis,
    Ints,
    Sliding,
    Window,
    sliding_of,
    spatial_entries,
    takes_sliding,
)
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, merge, with_rank


def _taps(ksize: Ints, sliding: Sliding) -> Ints:
    return spatial_entries(ksize, sliding.rank, sliding.channels_first, "ksize")


def pooling_window(images: Ints, ksize: Ints, sliding: Sliding) -> Window:
    """Return the window over images of this channels-last shape."""
    window = sliding.over(images[1:-1], _taps(ksize, sliding))
    if any(max(pair) >= axis.taps for pair, axis in zip(sliding.explicit, window.axes)):
        raise OpError(f"padding must be smaller than the window, but is {sliding.explicit} for ksize {list(ksize)}")
    check_allocation((images[0], *window.outputs, images[-1]), 1)
    return window


def _pool_axis(images: Array, at: int, axis: Axis, combine: np.ufunc, initial: Any) -> Array:
    if axis.outputs == 1 and axis.taps - axis.before >= axis.size:
        whole: Array = combine.reduce(images, at, keepdims=True, initial=initial)
        return whole
    result = np.full((*images.shape[:at], axis.outputs, *images.shape[at + 1 :]), initial, images.dtype)
    leading = (slice(None),) * at
    for _, written, read in axis.overlaps():
        part = result[*leading, written]
        combine(part, images[*leading, read], out=part)
    return result


def _pool(images: Array, window: Window, combine: np.ufunc, initial: Any) -> Array:
    """Pool one axis at a time, which takes the sum of the window's sizes in passes, not their product."""
    for at, axis in enumerate(window.axes, 1):
        images = _pool_axis(images, at, axis, combine, initial)
    return images


def _counts(window: Window, dtype: np.dtype[Any]) -> Array:
    """Return how many elements each output covers, padding aside, shaped [*outputs, 1]."""
    counts = np.ones((), dtype)
    for axis in window.axes:
        starts = np.arange(axis.outputs) * axis.stride - axis.before
        covered = np.minimum(starts + axis.taps, axis.size) - np.maximum(starts, 0)
        counts = counts[..., None] * covered.astype(dtype)
    return counts[..., None]


def pooled_shape(images: Fact, *, ksize: Ints, sliding: Sliding) -> Dims:
    batch, sizes, channels = sliding.split(images.dims)
    return sliding.join(batch, sliding.output_sizes(sizes, _taps(ksize, sliding)), channels)


shape_rule("AvgPool", "AvgPool3D", "MaxPool3D")(takes_sliding(pooled_shape))


@kernel("AvgPool", "AvgPool3D")
@takes_sliding
def average_pool(images: Array, *, ksize: Ints, sliding: Sliding) -> Array:
    images = widened(sliding.to_channels_last(images))
    window = pooling_window(images.shape, ksize, sliding)
    sums = _pool(images, window, np.add, 0)
    sums /= _counts(window, sums.dtype)
    return sliding.from_channels_last(sums)


@kernel("AvgPoolGrad", "AvgPool3DGrad")
@takes_sliding
def average_pool_gradient(sizes: Array, gradient: Array, *, ksize: Ints, sliding: Sliding) -> Array:
    shape = sizes_in(sizes, (sliding.rank,), "orig_input_shape")
    gradient = widened(sliding.to_channels_last(gradient, "grad"))
    check_allocation(shape, gradient.itemsize)
    result = sliding.to_channels_last(np.zeros(shape, gradient.dtype))
    window = pooling_window(result.shape, ksize, sliding)
    expect_shape(gradient, (len(result), *window.outputs, result.shape[-1]), "grad, with its channels last,")
    shares = gradient / _counts(window, gradient.dtype)
    for _, written, read in window.overlaps():
        result[read] += shares[written]
    return sliding.from_channels_last(result)


@shape_rule("AvgPoolGrad", "AvgPool3DGrad")
@takes_sliding
def average_pool_gradient_shape(sizes: Fact, _gradient: Fact, *, sliding: Sliding) -> Dims:
    return with_rank(sizes.as_shape(), sliding.rank, "the shape in orig_input_shape")


def _depth_window(ksize: Ints, strides: Ints, data_format: str) -> int:
    """MaxPool alone can pool runs of channels instead of pixels. Return their length, which is 1 if it does not."""
    depth = ksize[channel_axis(data_format)] if len(ksize) == 4 else 1
    if depth > 1 and (sorted(ksize)[:3] != [1, 1, 1] or strides != ksize):
        raise OpError(f"pooling across depth needs strides equal to ksize and no spatial window, not {list(ksize)}")
    return max(depth, 1)


def _pooled_in_depth(shape: Dims, depth: int, axis: int) -> list[Any]:
    dims = list(with_rank(shape, 4, "input"))
    if (channels := dims[axis]) is not None:
        if channels % depth:
            raise OpError(f"the depth window ({depth}) must evenly divide the input depth ({channels})")
        dims[axis] = channels // depth
    return dims


@kernel("MaxPool", "MaxPool3D")
def max_pool(
    images: Array, *, op: str, ksize: Ints, strides: Ints, padding: str, data_format: str, explicit_paddings: Ints = ()
) -> Array:
    """As in TensorFlow, a NaN never wins a window of pixels."""
    images = widened(images)
    if (depth := _depth_window(ksize, strides, data_format)) > 1:
        axis = channel_axis(data_format) % 4
        dims = _pooled_in_depth(images.shape, depth, axis)
        return np.asarray(images.reshape(*dims[: axis + 1], depth, *dims[axis + 1 :]).max(axis + 1))
    sliding = sliding_of(op, strides, padding, (), explicit_paddings, data_format)
    images = sliding.to_channels_last(images)
    window = pooling_window(images.shape, ksize, sliding)
    return sliding.from_channels_last(_pool(images, window, np.fmax, lowest(images.dtype)))


@shape_rule("MaxPool")
def max_pool_shape(
    images: Fact, *, ksize: Ints, strides: Ints, padding: str, data_format: str, explicit_paddings: Ints = ()
) -> Dims:
    if data_format == GPU_LAYOUT:
        return (None,) * 5
    if (depth := _depth_window(ksize, strides, data_format)) > 1:
        return tuple(_pooled_in_depth(with_rank(images.dims, 4, "input"), depth, channel_axis(data_format)))
    sliding = sliding_of("MaxPool", strides, padding, (), explicit_paddings, data_format)
    return pooled_shape(images, ksize=ksize, sliding=sliding)


def window_inputs(ksize: Array, strides: Array) -> dict[str, Any]:
    """Return the inputs of a V2 op as the attrs of its first version."""
    return {"ksize": sizes_in(ksize, (4,), "ksize"), "strides": sizes_in(strides, (4,), "strides")}


@kernel("MaxPoolV2")
def max_pool_v2(images: Array, ksize: Array, strides: Array, *, op: str, padding: str, data_format: str) -> Array:
    return max_pool(images, op=op, padding=padding, data_format=data_format, **window_inputs(ksize, strides))


@shape_rule("MaxPoolV2")
def max_pool_v2_shape(images: Fact, ksize: Fact, strides: Fact, *, padding: str, data_format: str) -> Dims:
    for vector, what in ((ksize, "ksize"), (strides, "strides")):
        merge(vector.dims, (4,), f"the shape of {what} and its required shape")
    if data_format == GPU_LAYOUT:
        return (None,) * 5
    if ksize.value is None or strides.value is None:
        return (with_rank(images.dims, 4, "input")[0], None, None, None)
    return max_pool_shape(images, padding=padding, data_format=data_format, **window_inputs(ksize.value, strides.value))
