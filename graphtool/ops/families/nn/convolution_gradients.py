"""The gradients of convolutions. The one for the input also serves as the transposed convolution."""

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._correlation import filter_gradient, input_gradient
from graphtool.ops.families.nn._operands import sizes_in
from graphtool.ops.families.nn.convolution import check_groups
from graphtool.ops.families.nn.windows import Ints, Sliding, Window, takes_sliding
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, format_shape, merge_dim, with_rank


def _checked_window(images: Ints, filters: Ints, gradient: Ints, sliding: Sliding) -> Window:
    """Return the forward window, given channels-last shapes."""
    with_rank(filters, sliding.rank, "filter")
    check_groups(images[-1], *filters[-2:])
    window = sliding.over(images[1:-1], filters[:-2])
    computed = (images[0], *window.outputs, filters[-1])
    if gradient != computed:
        actual, expected = (format_shape(sliding.join(dims[0], dims[1:-1], dims[-1])) for dims in (gradient, computed))
        raise OpError(f"size of out_backprop doesn't match computed: actual = {actual}, computed = {expected}")
    return window


def _as_grouped(depthwise: Ints, channels: int) -> Ints:
    """A depthwise filter is that of a convolution with one group per channel."""
    merge_dim(channels, with_rank(depthwise, 4, "filter")[2], "the depths of input and filter")
    return (*depthwise[:2], 1, channels * depthwise[3])


def _channels_last(shape: Ints, sliding: Sliding) -> Ints:
    with_rank(shape, sliding.rank, "input")
    return (shape[0], *shape[2:], shape[1]) if sliding.channels_first else shape


def _backprop_input(shape: Ints, filters: Array, gradient: Array, sliding: Sliding) -> Array:
    shape, gradient = _channels_last(shape, sliding), sliding.to_channels_last(gradient, "out_backprop")
    window = _checked_window(shape, filters.shape, gradient.shape, sliding)
    return sliding.from_channels_last(input_gradient(shape, widened(filters), widened(gradient), window))


def _backprop_filter(images: Array, shape: Ints, gradient: Array, sliding: Sliding) -> Array:
    images, gradient = sliding.to_channels_last(images), sliding.to_channels_last(gradient, "out_backprop")
    window = _checked_window(images.shape, shape, gradient.shape, sliding)
    return filter_gradient(widened(images), shape, widened(gradient), window)


@kernel("Conv2DBackpropInput", "Conv3DBackpropInputV2")
@takes_sliding
def backprop_input(sizes: Array, filters: Array, gradient: Array, *, sliding: Sliding) -> Array:
    shape = sizes_in(sizes, (4, 2) if sliding.rank == 4 else (5,), "input_sizes")
    if len(shape) == 2:  # Only the height and width are given.
        batch, depth = gradient.shape[0], filters.shape[2]
        shape = (batch, depth, *shape) if sliding.channels_first else (batch, *shape, depth)
    return _backprop_input(shape, filters, gradient, sliding)


@shape_rule("Conv2DBackpropInput")
@takes_sliding
def backprop_input_shape(sizes: Fact, filters: Fact, gradient: Fact, *, sliding: Sliding) -> Dims:
    batch, _, count = sliding.split(gradient.dims, "out_backprop")
    *_, depth, filter_count = with_rank(filters.dims, 4, "filter")
    merge_dim(count, filter_count, "the output depths of filter and out_backprop")
    shape = sizes.as_shape()
    if shape is not None and len(shape) == 2:
        return sliding.join(batch, shape, depth)
    stated_batch, spatial, channels = sliding.split(shape, "the shape in input_sizes")
    batch = merge_dim(stated_batch, batch, "the batch sizes of input_sizes and out_backprop")
    # Like TensorFlow, take a depth that is not stated to mean one group.
    return sliding.join(batch, spatial, depth if channels is None else channels)


@kernel("Conv2DBackpropInputV2", "Conv3DBackpropInput")
@takes_sliding
def backprop_like_input(images: Array, filters: Array, gradient: Array, *, sliding: Sliding) -> Array:
    return _backprop_input(images.shape, filters, gradient, sliding)


@kernel("DepthwiseConv2dNativeBackpropInput")
@takes_sliding
def backprop_depthwise_input(sizes: Array, filters: Array, gradient: Array, *, sliding: Sliding) -> Array:
    shape = sizes_in(sizes, (4,), "input_sizes")
    grouped = _as_grouped(filters.shape, _channels_last(shape, sliding)[-1])
    return _backprop_input(shape, filters.reshape(grouped), gradient, sliding)


@kernel("Conv2DBackpropFilter", "Conv3DBackpropFilterV2")
@takes_sliding
def backprop_filter(images: Array, sizes: Array, gradient: Array, *, sliding: Sliding) -> Array:
    return _backprop_filter(images, sizes_in(sizes, (sliding.rank,), "filter_sizes"), gradient, sliding)


@kernel("Conv2DBackpropFilterV2", "Conv3DBackpropFilter")
@takes_sliding
def backprop_like_filter(images: Array, filters: Array, gradient: Array, *, sliding: Sliding) -> Array:
    return _backprop_filter(images, filters.shape, gradient, sliding)


@kernel("DepthwiseConv2dNativeBackpropFilter")
@takes_sliding
def backprop_depthwise_filter(images: Array, sizes: Array, gradient: Array, *, sliding: Sliding) -> Array:
    shape = sizes_in(sizes, (4,), "filter_sizes")
    grouped = _as_grouped(shape, _channels_last(images.shape, sliding)[-1])
    return _backprop_filter(images, grouped, gradient, sliding).reshape(shape)


@shape_rule("Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
@takes_sliding
def stated_input_shape(sizes: Fact, _filters: Fact, _gradient: Fact, *, sliding: Sliding) -> Dims:
    return with_rank(sizes.as_shape(), sliding.rank, "the shape in input_sizes")


@shape_rule("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter")
@takes_sliding
def stated_filter_shape(_images: Fact, sizes: Fact, _gradient: Fact, *, sliding: Sliding) -> Dims:
    return with_rank(sizes.as_shape(), sliding.rank, "the shape in filter_sizes")


@shape_rule("Conv2DBackpropInputV2", "Conv3DBackpropInput")
@takes_sliding
def like_input_shape(images: Fact, _filters: Fact, _gradient: Fact, *, sliding: Sliding) -> Dims:
    return with_rank(images.dims, sliding.rank, "input")


@shape_rule("Conv2DBackpropFilterV2", "Conv3DBackpropFilter")
@takes_sliding
def like_filter_shape(_images: Fact, filters: Fact, _gradient: Fact, *, sliding: Sliding) -> Dims:
    return with_rank(filters.dims, sliding.rank, "filter")
