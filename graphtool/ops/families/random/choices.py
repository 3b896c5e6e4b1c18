"""Ops that choose among given things: shuffles and multinomial draws."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.random import distributions
from graphtool.ops.families.random.philox import BLOCKS_PER_OUTPUT, WORDS_PER_BLOCK, Stream
from graphtool.ops.families.random.sources import check_seed
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, with_rank


def _swap_count(value: Array) -> int:
    return len(value) - 1 if value.size > 1 else 0


def _shuffled(value: Array, stream: Stream) -> Array:
    if not (swaps := _swap_count(value)):
        return value
    places = np.arange(swaps)
    order = list(range(len(value)))
    for place, other in enumerate((places + stream.words(swaps) % (len(value) - places)).tolist()):
        order[place], order[other] = order[other], order[place]
    return value[order]


@kernel("RandomShuffle")
def shuffle(value: Array, *, seed: int, seed2: int, context: KernelContext) -> Array:
    return _shuffled(value, Stream.reserved(context, seed, seed2, -(-_swap_count(value) // WORDS_PER_BLOCK)))


@kernel("StatelessShuffle")
def stateless_shuffle(value: Array, key: Array, counter: Array, algorithm: Array) -> Array:
    return _shuffled(value, Stream.of_key(key, counter, algorithm))


def _draw_shape(logits: Array, num_samples: Array) -> tuple[int, int]:
    with_rank(logits.shape, 2, "the logits")
    draws = scalar_of(num_samples, "num_samples")
    if draws < 0 or not logits.shape[1]:
        raise OpError(f"cannot draw {draws} samples from {logits.shape[1]} classes")
    check_allocation((len(logits), draws), np.dtype(np.float64).itemsize)
    return len(logits), draws


def _drawn_classes(logits: Array, shape: tuple[int, int], stream: Stream) -> Array:
    """TensorFlow's draws as one thread makes them; it splits a large batch in a way that depends on the machine."""
    finite = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    cumulative = np.nan_to_num(np.exp(finite - finite.max(axis=1, keepdims=True))).cumsum(axis=1)
    targets = distributions.uniform(stream, shape[0] * shape[1], cumulative.dtype).reshape(shape) * cumulative[:, -1:]
    # Complex numbers sort by their real part first, so one search serves every row.
    rows = np.arange(len(logits))[:, None]
    found = np.searchsorted((rows + 1j * cumulative).ravel(), rows + 1j * targets, side="right")
    classes: Array = found - rows * logits.shape[1]
    return classes


@kernel("Multinomial")
def multinomial(logits: Array, num_samples: Array, *, seed: int, seed2: int, context: KernelContext) -> Array:
    rows, draws = shape = _draw_shape(logits, num_samples)
    words_per_row = 2 * (draws + -draws % WORDS_PER_BLOCK)
    stream = Stream.reserved(context, seed, seed2, rows * words_per_row * BLOCKS_PER_OUTPUT)
    return _drawn_classes(logits, shape, stream)


@kernel("StatelessMultinomial")
def stateless_multinomial(logits: Array, num_samples: Array, seed: Array) -> Array:
    return _drawn_classes(logits, _draw_shape(logits, num_samples), Stream.of_seed(seed))


@shape_rule("Multinomial", "StatelessMultinomial")
def multinomial_shape(logits: Fact, num_samples: Fact, seed: Fact | None = None) -> Shape:
    if seed is not None:
        check_seed(seed)
    with_rank(num_samples.dims, 0, "num_samples")
    draws = num_samples.integer()
    if draws is not None and draws < 0:
        raise OpError(f"num_samples must not be negative, but is {draws}")
    return with_rank(logits.dims, 2, "the logits")[0], draws


shape_rule("RandomShuffle", "StatelessShuffle")(like_first)
