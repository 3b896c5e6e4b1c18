"""Gamma and Poisson samples. Each output has its own part of the stream, so all can retry side by side."""

from collections.abc import Callable
from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.random.distributions import NumpyType, normal_floats, unit_floats
from graphtool.ops.families.random.philox import BLOCKS_PER_OUTPUT, Stream
from graphtool.ops.families.random.sources import requested_sizes
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.shapes import Shape, format_shape

_FLOAT64 = np.dtype(np.float64)
_SMALLEST_RATE_TO_TRANSFORM = 10


class _Draws:
    """Samples for each output ("lane"), two to a block and the second one first. Lanes' `positions` may be shared."""

    def __init__(self, stream: Stream, positions: Array, convert: Callable[[Array, NumpyType], Array]) -> None:
        self._stream = stream
        self._positions = positions
        self._convert = convert
        self._buffers = np.empty((len(positions), 2))
        self._left = np.zeros(len(positions), np.intp)

    def next(self, lanes: Array) -> Array:
        empty = lanes[self._left[lanes] == 0]
        self._buffers[empty] = self._convert(self._stream.blocks(self._positions[empty]), _FLOAT64)
        self._positions[empty] += 1
        self._left[empty] = 2
        self._left[lanes] -= 1
        samples: Array = self._buffers[lanes, self._left[lanes]]
        return samples


def _gamma(stream: Stream, alpha: Array) -> Array:
    """Marsaglia and Tsang's method. An alpha that is not positive gives NaN."""
    positions = np.arange(len(alpha)) * BLOCKS_PER_OUTPUT
    normals, uniforms = _Draws(stream, positions, normal_floats), _Draws(stream, positions, unit_floats)
    samples = np.where(alpha > 0, alpha, np.nan)
    exponential = np.flatnonzero(alpha == 1)
    samples[exponential] = -np.log1p(-uniforms.next(exponential))
    pending = np.flatnonzero(np.isfinite(samples) & (alpha != 1))
    while pending.size:
        d = alpha[pending] + np.where(alpha[pending] < 1, 2 / 3, -1 / 3)
        x = normals.next(pending)
        v = (1 + x / (3 * np.sqrt(d))) ** 3
        u = np.full(len(pending), np.nan)
        u[v > 0] = uniforms.next(pending[v > 0])
        samples[pending] = d * v
        pending = pending[~((u < 1 - 0.0331 * x**4) | (np.log(u) < x * x / 2 + d * (1 - v + np.log(v))))]
    boosted = np.flatnonzero((alpha > 0) & (alpha < 1))
    samples[boosted] *= uniforms.next(boosted) ** (1 / alpha[boosted])
    return samples


def _poisson(stream: Stream, rate: Array) -> Array:
    """Knuth's method for small rates, and Hörmann's transformed rejection for the others."""
    uniforms = _Draws(stream, np.arange(len(rate)) * BLOCKS_PER_OUTPUT, unit_floats)
    samples = np.where(rate < _SMALLEST_RATE_TO_TRANSFORM, 0, rate)
    products = np.ones(len(rate))
    pending = np.flatnonzero(rate < _SMALLEST_RATE_TO_TRANSFORM)
    while pending.size:
        products[pending] *= uniforms.next(pending)
        pending = pending[products[pending] > np.exp(-rate[pending])]
        samples[pending] += 1
    pending = np.flatnonzero(np.isfinite(rate) & (rate >= _SMALLEST_RATE_TO_TRANSFORM))
    while pending.size:
        samples[pending], accepted = _hormann_trial(rate[pending], uniforms.next(pending) - 0.5, uniforms.next(pending))
        pending = pending[~accepted]
    return samples


def _hormann_trial(rate: Array, u: Array, v: Array) -> tuple[Array, Array]:
    from scipy.special import gammaln

    b = 0.931 + 2.53 * np.sqrt(rate)
    a = -0.059 + 0.02483 * b
    margin = 0.5 - np.abs(u)
    k = np.floor((2 * a / margin + b) * u + rate + 0.43)
    surely_inside = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
    surely_outside = (k < 0) | ((margin < 0.013) & (v > margin))
    height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
    return k, surely_inside | (~surely_outside & (height <= k * np.log(rate) - rate - gammaln(k + 1)))


def _sampled(op: str, stream: Stream, sizes: tuple[int, ...], parameters: Array) -> Array:
    """The stream serves all of the first parameter's samples first, but the result has the parameters last."""
    if parameters.ndim and sizes[-parameters.ndim :] != parameters.shape:
        shapes = f"{format_shape(sizes)} must end with the parameters' shape {format_shape(parameters.shape)}"
        raise OpError(f"the shape {shapes}")
    if not prod(sizes):
        return np.empty(sizes)
    lanes = np.repeat(parameters.astype(np.float64).ravel(), prod(sizes) // parameters.size)
    samples = (_gamma if "Gamma" in op else _poisson)(stream, lanes)
    return samples.reshape(parameters.size, -1).T.reshape(sizes)


@kernel("RandomGamma", "RandomPoisson", "RandomPoissonV2")
def seeded(shape: Array, parameters: Array, *, seed: int, seed2: int, op: str, context: KernelContext) -> Array:
    sizes = requested_sizes(shape, as_dtype(_FLOAT64), parameters.shape)
    return _sampled(op, Stream.reserved(context, seed, seed2, prod(sizes) * BLOCKS_PER_OUTPUT), sizes, parameters)


@shape_rule("RandomGamma", "RandomPoisson", "RandomPoissonV2")
def seeded_shape(shape: Fact, parameters: Fact) -> Shape:
    dims = shape.as_shape()
    return None if dims is None or parameters.dims is None else dims + parameters.dims


@kernel("StatelessRandomGammaV2", "StatelessRandomPoisson")
def stateless(shape: Array, seed: Array, parameters: Array, *, dtype: DType, op: str) -> Array:
    return _sampled(op, Stream.of_seed(seed), requested_sizes(shape, dtype), parameters)


@kernel("StatelessRandomGammaV3")
def keyed(shape: Array, key: Array, counter: Array, algorithm: Array, alpha: Array, *, dtype: DType, op: str) -> Array:
    return _sampled(op, Stream.of_key(key, counter, algorithm), requested_sizes(shape, dtype), alpha)


@shape_rule("StatelessRandomGammaV2", "StatelessRandomGammaV3", "StatelessRandomPoisson")
def stateless_shape(shape: Fact, *_others: Fact) -> Shape:
    return shape.as_shape()
