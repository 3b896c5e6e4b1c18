"""How TensorFlow turns a stream's words into uniform and normal samples. Each sampler returns a flat array."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.families.random.philox import BLOCKS_PER_OUTPUT, WORDS_PER_BLOCK, Stream
from graphtool.ops.operands import scalar_of
from graphtool.tensors.arrays import Array

NumpyType = np.dtype[Any]

_MANTISSA_BITS = {"bfloat16": 7, "float16": 10, "float32": 23}
_SMALLEST_UNIFORM = 1e-7
_TRUNCATION = 2


def _words_each(dtype: NumpyType) -> int:
    return 2 if dtype.itemsize == 8 else 1


def unit_floats(words: Array, dtype: NumpyType) -> Array:
    """Return floats in [0, 1) whose mantissas are the low bits of one word each, or two for float64."""
    if dtype == np.float64:
        return np.asarray((words[..., ::2] & 0xFFFFF) * 2.0**-20 + words[..., 1::2] * 2.0**-52)
    bits = _MANTISSA_BITS[dtype.name]
    return np.asarray((words & (2**bits - 1)).astype(np.float32) * 2.0**-bits, dtype)


def normal_floats(words: Array, dtype: NumpyType) -> Array:
    """Return two normal samples for each two uniform ones, by Box and Muller's transform, as float32 or float64."""
    uniforms = unit_floats(words, dtype if dtype == np.float64 else np.dtype(np.float32))
    radius = np.sqrt(-2 * np.log(np.maximum(uniforms[..., ::2], _SMALLEST_UNIFORM)))
    angle = (2 * np.pi * uniforms[..., 1::2].astype(np.float64)).astype(uniforms.dtype)
    uniforms[..., ::2], uniforms[..., 1::2] = radius * np.sin(angle), radius * np.cos(angle)
    return uniforms


def uniform(stream: Stream, count: int, dtype: NumpyType) -> Array:
    return unit_floats(stream.words(count * _words_each(dtype)), dtype)


def normal(stream: Stream, count: int, dtype: NumpyType) -> Array:
    return normal_floats(stream.words((count + count % 2) * _words_each(dtype)), dtype)[:count]


def truncated_normal(stream: Stream, count: int, dtype: NumpyType) -> Array:
    """Each block's worth of outputs has its own part of the stream, and keeps the first samples that are in range."""
    width = WORDS_PER_BLOCK // _words_each(dtype)
    starts = np.arange(-(-count // width)) * (width * BLOCKS_PER_OUTPUT // WORDS_PER_BLOCK)
    samples = normal_floats(stream.blocks(starts), dtype)
    pending = np.flatnonzero((np.abs(samples) >= _TRUNCATION).any(axis=1))
    while pending.size:
        starts[pending] += 1
        drawn = np.hstack([samples[pending], normal_floats(stream.blocks(starts[pending]), dtype)])
        accepted_first = np.argsort(np.abs(drawn) >= _TRUNCATION, axis=1, kind="stable")
        samples[pending] = np.take_along_axis(drawn, accepted_first[:, :width], axis=1)
        pending = pending[np.abs(samples[pending, -1]) >= _TRUNCATION]
    return samples.reshape(-1)[:count]


def full_integers(stream: Stream, count: int, dtype: NumpyType) -> Array:
    return stream.words(count * _words_each(dtype)).view(dtype)


def integers(stream: Stream, count: int, dtype: NumpyType, minval: Array, maxval: Array) -> Array:
    low, high = scalar_of(minval, "minval"), scalar_of(maxval, "maxval")
    if not count:
        return np.empty(0, dtype)
    if low >= high:
        raise OpError(f"need minval < maxval, but they are {low} and {high}")
    offsets: Array = full_integers(stream, count, np.dtype(f"u{dtype.itemsize}")) % (high - low)
    return offsets.view(dtype) + minval
