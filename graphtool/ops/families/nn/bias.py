"""Adding one value per channel."""

from typing import Any

from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import channel_axis, channel_sums, expect_shape, per_channel
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, Shape, merge_dim, with_rank, with_rank_at_least


def bias_for(x: Array, bias: Array, axis: int) -> Array:
    """Check a bias, and return it ready to be added to `x`."""
    with_rank_at_least(x.shape, 2, "input")
    expect_shape(bias, (x.shape[axis],), "the bias, with one value per channel,")
    return per_channel(bias, x, axis)


@kernel("BiasAdd", "BiasAddV1")
def bias_add(x: Array, bias: Array, *, data_format: str = "NHWC") -> Any:
    return x + bias_for(x, bias, channel_axis(data_format))


@shape_rule("BiasAdd", "BiasAddV1")
def bias_add_shape(x: Fact, bias: Fact, *, data_format: str = "NHWC") -> Shape:
    (length,) = with_rank(bias.dims, 1, "bias")
    if x.dims is None:
        return None
    with_rank_at_least(x.dims, 2, "input")
    dims, axis = list(x.dims), channel_axis(data_format)
    dims[axis] = merge_dim(dims[axis], length, "the channel dimensions of input and bias")
    return tuple(dims)


@kernel("BiasAddGrad")
def bias_gradient(gradient: Array, *, data_format: str) -> Array:
    with_rank_at_least(gradient.shape, 2, "out_backprop")
    return channel_sums(widened(gradient), channel_axis(data_format))


@shape_rule("BiasAddGrad")
def bias_gradient_shape(gradient: Fact, *, data_format: str) -> Dims:
    dims = with_rank_at_least(gradient.dims, 2, "out_backprop")
    return (None if dims is None else dims[channel_axis(data_format)],)
