"""Local response normalization, across neighbouring channels."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge, with_rank


def _neighbour_sums(x: Array, radius: int) -> Array:
    with_rank(x.shape, 4, "input")
    if radius < 0:
        raise OpError(f"depth_radius must not be negative, but is {radius}")
    sums = x.copy()
    for distance in range(1, min(radius + 1, x.shape[-1])):
        sums[..., distance:] += x[..., :-distance]
        sums[..., :-distance] += x[..., distance:]
    return sums


@kernel("LRN")
def local_response(x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Any:
    x = widened(x)
    return x * (bias + alpha * _neighbour_sums(np.square(x), depth_radius)) ** -beta


@kernel("LRNGrad")
def local_response_gradient(
    gradient: Array, x: Array, y: Array, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Any:
    expect_shape(gradient, x.shape, "input_grads")
    expect_shape(y, x.shape, "output_image")
    gradient, x, y = widened(gradient), widened(x), widened(y)
    norm = bias + alpha * _neighbour_sums(np.square(x), depth_radius)
    return gradient * norm**-beta - 2 * alpha * beta * x * _neighbour_sums(gradient * y / norm, depth_radius)


@shape_rule("LRN", "LRNGrad")
def local_response_shape(first: Fact, *others: Fact) -> Shape:
    shape: Shape = with_rank(first.dims, 4, "input")
    for other in others:
        shape = merge(shape, other.dims)
    return shape
