"""Plain, grouped and depthwise convolutions in two and three dimensions."""

from math import prod

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._correlation import correlate, correlate_depthwise
from graphtool.ops.families.nn.windows import Sliding, takes_sliding
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Dims, Shape, element_count, merge_dim, with_rank, with_rank_at_least


def check_groups(channels: Dim, depth: Dim, count: Dim) -> None:
    """Check that `count` filters, each `depth` deep, divide the input's channels among them."""
    if channels is None or depth is None:
        return
    if not depth or not channels or channels % depth:
        raise OpError(f"depth of input ({channels}) is not a multiple of input depth of filter ({depth})")
    if count is not None and count % (groups := channels // depth):
        raise OpError(f"depth of output ({count}) is not a multiple of the number of groups ({groups})")


def convolve(images: Array, filters: Array, *, sliding: Sliding) -> Array:
    """Return a new array, which the caller may change in place. Half and bfloat16 give float32."""
    images = sliding.to_channels_last(images)
    with_rank(filters.shape, sliding.rank, "filter")
    check_groups(images.shape[-1], *filters.shape[-2:])
    window = sliding.over(images.shape[1:-1], filters.shape[:-2])
    return sliding.from_channels_last(correlate(widened(images), widened(filters), window))


def convolve_shape(images: Fact, filters: Fact, *, sliding: Sliding) -> Dims:
    batch, sizes, channels = sliding.split(images.dims)
    *taps, depth, count = with_rank(filters.dims, sliding.rank, "filter")
    check_groups(channels, depth, count)
    return sliding.join(batch, sliding.output_sizes(sizes, tuple(taps)), count)


def convolve_depthwise(images: Array, filters: Array, *, sliding: Sliding) -> Array:
    """As `convolve`, with filters shaped [height, width, channels, multiplier]."""
    images = sliding.to_channels_last(images)
    merge_dim(images.shape[-1], with_rank(filters.shape, 4, "filter")[2], "the depths of input and filter")
    window = sliding.over(images.shape[1:-1], filters.shape[:2])
    return sliding.from_channels_last(correlate_depthwise(widened(images), widened(filters), window))


def convolve_depthwise_shape(images: Fact, filters: Fact, *, sliding: Sliding) -> Dims:
    batch, sizes, channels = sliding.split(images.dims)
    height, width, depth, multiplier = with_rank(filters.dims, 4, "filter")
    channels = merge_dim(channels, depth, "the depths of input and filter")
    return sliding.join(batch, sliding.output_sizes(sizes, (height, width)), element_count((channels, multiplier)))


kernel("Conv2D", "Conv3D")(takes_sliding(convolve))
shape_rule("Conv2D", "Conv3D")(takes_sliding(convolve_shape))
kernel("DepthwiseConv2dNative")(takes_sliding(convolve_depthwise))
shape_rule("DepthwiseConv2dNative")(takes_sliding(convolve_depthwise_shape))


def _check_batch_dims(shape: Shape, batch_dims: int, sliding: Sliding) -> Dims:
    if batch_dims < 0:
        raise OpError(f"batch_dims must not be negative, but is {batch_dims}")
    with_rank_at_least(shape, batch_dims, "input")
    return with_rank(shape, batch_dims + sliding.rank - 1, "input")


@kernel("Conv")
@takes_sliding
def convolve_batches(images: Array, filters: Array, *, sliding: Sliding, batch_dims: int) -> Array:
    _check_batch_dims(images.shape, batch_dims, sliding)
    batches = images.shape[:batch_dims]
    result = convolve(images.reshape(prod(batches), *images.shape[batch_dims:]), filters, sliding=sliding)
    return result.reshape(batches + result.shape[1:])


@shape_rule("Conv")
@takes_sliding
def convolve_batches_shape(images: Fact, filters: Fact, *, sliding: Sliding, batch_dims: int) -> Shape:
    if images.dims is None:
        return None
    dims = _check_batch_dims(images.dims, batch_dims, sliding)
    return dims[:batch_dims] + convolve_shape(Fact((None, *dims[batch_dims:])), filters, sliding=sliding)[1:]
