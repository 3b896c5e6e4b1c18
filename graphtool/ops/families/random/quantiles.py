"""Binomial and bounded normal samples, by inverting their distribution functions.

They have TensorFlow's distributions and are repeatable from a seed, but they are not TensorFlow's own numbers.
"""

from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.random import distributions
from graphtool.ops.families.random.philox import BLOCKS_PER_OUTPUT, Stream
from graphtool.ops.families.random.sources import advance, requested_sizes
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape


def _levels(stream: Stream, sizes: tuple[int, ...]) -> Array:
    """Return uniform samples strictly between 0 and 1."""
    return distributions.uniform(stream, prod(sizes), np.dtype(np.float64)).reshape(sizes) + 2.0**-53


def _spread(parameters: tuple[Array, ...], sizes: tuple[int, ...]) -> list[Array]:
    return [np.broadcast_to(parameter.astype(np.float64), sizes) for parameter in parameters]


def _bounded_normal(stream: Stream, sizes: tuple[int, ...], *parameters: Array) -> Array:
    from scipy.stats import truncnorm

    mean, deviation, low, high = _spread(parameters, sizes)
    if not np.all((deviation > 0) & (low < high)):
        raise OpError("invalid parameters: each stddev must be positive, and each minval below its maxval")
    bounds = (low - mean) / deviation, (high - mean) / deviation
    return np.asarray(truncnorm.ppf(_levels(stream, sizes), *bounds, mean, deviation))


def _binomial(stream: Stream, sizes: tuple[int, ...], counts: Array, probabilities: Array) -> Array:
    from scipy.stats import binom

    trials, chances = _spread((counts, probabilities), sizes)
    return np.asarray(binom.ppf(_levels(stream, sizes), np.floor(trials), chances))


@kernel("ParameterizedTruncatedNormal")
def bounded_normal(
    shape: Array, *parameters: Array, dtype: DType, seed: int, seed2: int, context: KernelContext
) -> Array:
    """Here each parameter has one value per index of the first axis."""
    sizes = requested_sizes(shape, dtype)
    columns = [parameter.reshape(-1, *[1] * (len(sizes) - 1)) for parameter in parameters]
    return _bounded_normal(Stream.reserved(context, seed, seed2, prod(sizes) * BLOCKS_PER_OUTPUT), sizes, *columns)


@kernel("StatelessParameterizedTruncatedNormal")
def stateless_bounded_normal(shape: Array, seed: Array, *parameters: Array, dtype: DType) -> Array:
    return _bounded_normal(Stream.of_seed(seed), requested_sizes(shape, dtype), *parameters)


@kernel("StatelessRandomBinomial")
def stateless_binomial(shape: Array, seed: Array, counts: Array, probabilities: Array, *, dtype: DType) -> Array:
    return _binomial(Stream.of_seed(seed), requested_sizes(shape, dtype), counts, probabilities)


@kernel("StatefulRandomBinomial")
def stateful_binomial(handle: Array, algorithm: Array, shape: Array, *parameters: Array, dtype: DType) -> Array:
    sizes = requested_sizes(shape, dtype)
    return _binomial(advance(handle, algorithm, prod(sizes)), sizes, *parameters)


@shape_rule(
    "ParameterizedTruncatedNormal",
    "StatefulRandomBinomial",
    "StatelessParameterizedTruncatedNormal",
    "StatelessRandomBinomial",
)
def requested_shape(*inputs: Fact, op: str) -> Shape:
    return inputs[2 if op == "StatefulRandomBinomial" else 0].as_shape()
