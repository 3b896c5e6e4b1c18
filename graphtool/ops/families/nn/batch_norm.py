"""Batch normalization and its gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import channel_axis, channel_sums, expect_shape, per_channel
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Dims, Shape, merge, merge_dim, with_rank


def _check_vectors(x: Array, axis: int, **vectors: Array) -> None:
    if x.ndim not in (4, 5):
        raise OpError(f"input must be rank 4 or 5 but is rank {x.ndim}")
    for name, vector in vectors.items():
        expect_shape(vector, (x.shape[axis],), f"{name}, with one value per channel,")


def normalize(x: Array, scale: Array, offset: Array, mean: Array, variance: Array, epsilon: float, axis: int) -> Array:
    """Return a new array. The mean goes first: folded into the offset, a large one would cost precision."""
    _check_vectors(x, axis, scale=scale, offset=offset, mean=mean, variance=variance)
    result: Array = widened(x) - per_channel(widened(mean), x, axis)
    result *= per_channel(widened(scale) / np.sqrt(widened(variance) + epsilon), x, axis)
    result += per_channel(widened(offset), x, axis)
    return result


def _count_per_channel(x: Array, axis: int) -> int:
    return x.size // max(x.shape[axis], 1)


def _moments(x: Array, axis: int) -> tuple[Array, Array]:
    count = _count_per_channel(x, axis)
    mean = channel_sums(x, axis) / count
    return mean, channel_sums(np.square(x - per_channel(mean, x, axis)), axis) / count


@kernel("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    op: str,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> tuple[Any, ...]:
    axis, running = channel_axis(data_format), (mean, variance)
    if is_training:
        _check_vectors(x, axis)
        x = widened(x)
        mean, variance = _moments(x, axis)
        count = _count_per_channel(x, axis)
        latest = (mean, variance * (count / max(count - 1, 1)))
        if (factor := exponential_avg_factor) == 1:  # The old statistics may be empty.
            running = latest
        else:
            _check_vectors(x, axis, mean=running[0], variance=running[1])
            running = ((1 - factor) * running[0] + factor * latest[0], (1 - factor) * running[1] + factor * latest[1])
    outputs = (normalize(x, scale, offset, mean, variance, epsilon, axis), *running, mean, variance)
    return outputs if op in ("FusedBatchNorm", "FusedBatchNormV2") else (*outputs, np.float32(0))


def _with_channels(x: Shape, vectors: Sequence[Fact], data_format: str) -> tuple[Dims, Dim]:
    """Return the input's shape and channel count, refined by vectors with one value per channel."""
    dims, axis = list(with_rank(x, len(data_format), "input")), channel_axis(data_format)
    for vector in vectors:
        length = with_rank(vector.dims, 1, "each per-channel parameter")[0]
        dims[axis] = merge_dim(dims[axis], length, "the channel dimensions of input and parameters")
    return tuple(dims), dims[axis]


@shape_rule("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm_shape(
    x: Fact, *vectors: Fact, op: str, exponential_avg_factor: float, data_format: str, is_training: bool
) -> tuple[Shape, ...]:
    ignores_statistics = is_training and exponential_avg_factor == 1
    dims, channels = _with_channels(x.dims, vectors[:2] if ignores_statistics else vectors, data_format)
    shapes = (dims, *[(channels,)] * 4)
    return shapes if op in ("FusedBatchNorm", "FusedBatchNormV2") else (*shapes, None)


@kernel("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def batch_norm_gradient(
    gradient: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    *_reserved: Array,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Array, ...]:
    axis = channel_axis(data_format)
    expect_shape(gradient, x.shape, "y_backprop")
    _check_vectors(x, axis, scale=scale, reserve_space_1=mean, reserve_space_2=variance)
    gradient, centered = widened(gradient), widened(x) - per_channel(mean, x, axis)
    inverse = 1 / np.sqrt(variance + epsilon)
    offset_gradient = channel_sums(gradient, axis)
    scale_gradient = channel_sums(gradient * centered, axis) * inverse
    if is_training:  # The statistics depend on the input too.
        count = _count_per_channel(x, axis)
        through_variance = centered * per_channel(scale_gradient * inverse / count, x, axis)
        gradient = gradient - per_channel(offset_gradient / count, x, axis) - through_variance
    unused = np.zeros(0, np.float32)
    return gradient * per_channel(scale * inverse, x, axis), scale_gradient, offset_gradient, unused, unused


@shape_rule("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def batch_norm_gradient_shape(gradient: Fact, x: Fact, *vectors: Fact, data_format: str) -> tuple[Dims, ...]:
    dims, channels = _with_channels(merge(gradient.dims, x.dims), vectors[:3], data_format)
    return dims, (channels,), (channels,), (0,), (0,)


@kernel("BatchNormWithGlobalNormalization")
def global_norm(
    x: Array,
    mean: Array,
    variance: Array,
    beta: Array,
    gamma: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Array:
    with_rank(x.shape, 4, "input")
    scale = gamma if scale_after_normalization else np.ones_like(mean)
    return normalize(x, scale, beta, mean, variance, variance_epsilon, -1)


@shape_rule("BatchNormWithGlobalNormalization")
def global_norm_shape(x: Fact, *vectors: Fact) -> Dims:
    return _with_channels(x.dims, vectors, "NHWC")[0]


@kernel("BatchNormWithGlobalNormalizationGrad")
def global_norm_gradient(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array,
    gradient: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> tuple[Array, ...]:
    with_rank(x.shape, 4, "input")
    mean, variance = widened(mean), widened(variance)
    scale = widened(gamma) if scale_after_normalization else np.ones_like(mean)
    x_gradient, scale_gradient, beta_gradient, _, _ = batch_norm_gradient(
        gradient, x, scale, mean, variance, epsilon=variance_epsilon, data_format="NHWC", is_training=False
    )
    spread = variance + variance_epsilon
    mean_gradient = -beta_gradient * scale / np.sqrt(spread)
    variance_gradient = -0.5 * scale_gradient * scale / spread
    gamma_gradient = scale_gradient if scale_after_normalization else np.zeros_like(scale)
    return x_gradient, mean_gradient, variance_gradient, beta_gradient, gamma_gradient


@shape_rule("BatchNormWithGlobalNormalizationGrad")
def global_norm_gradient_shape(x: Fact, mean: Fact, variance: Fact, gamma: Fact, gradient: Fact) -> tuple[Dims, ...]:
    dims, channels = _with_channels(merge(x.dims, gradient.dims), (mean, variance, gamma), "NHWC")
    return dims, *[(channels,)] * 4
