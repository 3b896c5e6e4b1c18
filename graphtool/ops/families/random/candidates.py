"""Candidate sampling, which sampled softmax and noise-contrastive losses train with."""

from collections.abc import Callable
from math import log1p

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.random import distributions
from graphtool.ops.families.random.philox import Stream
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, merge

_BLOCKS_PER_CANDIDATE = 512


def _uniform_ids(stream: Stream, count: int, range_max: int) -> Array:
    return (distributions.full_integers(stream, count, np.dtype(np.uint64)) % range_max).astype(np.int64)


def _log_uniform_ids(stream: Stream, count: int, range_max: int) -> Array:
    levels = distributions.uniform(stream, count, np.dtype(np.float64))
    ids: Array = (np.exp(levels * log1p(range_max)).astype(np.int64) - 1) % range_max
    return ids


def _distinct(draw: Callable[[int], Array], count: int) -> tuple[Array, int]:
    """Return the first `count` distinct ids of a sequence, and how many draws they took."""
    length = count
    while True:
        check_allocation([length], np.dtype(np.int64).itemsize)
        ids = draw(length)
        firsts = np.sort(np.unique(ids, return_index=True)[1])[:count]
        if len(firsts) == count:
            return ids[firsts], int(firsts[-1]) + 1
        length *= 2


@kernel("UniformCandidateSampler", "LogUniformCandidateSampler")
def sample_candidates(
    true_classes: Array,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    seed2: int,
    op: str,
    context: KernelContext,
) -> tuple[Array, Array, Array]:
    merge(true_classes.shape, (None, num_true), "the shape of true_classes and [?,num_true]")
    if true_classes.size and not 0 <= true_classes.min() <= true_classes.max() < range_max:
        raise OpError(f"true_classes must be in [0, {range_max})")
    if unique and num_sampled > range_max:
        raise OpError(f"the sampler's range of {range_max} is too small for {num_sampled} unique candidates")
    check_allocation([num_sampled], np.dtype(np.int64).itemsize)
    stream = Stream.reserved(context, seed, seed2, num_sampled * _BLOCKS_PER_CANDIDATE)
    is_uniform = op == "UniformCandidateSampler"

    def draw(count: int) -> Array:
        return (_uniform_ids if is_uniform else _log_uniform_ids)(stream, count, range_max)

    sampled, tries = _distinct(draw, num_sampled) if unique else (draw(num_sampled), num_sampled)

    def expected_counts(ids: Array) -> Array:
        chance = np.full(ids.shape, 1 / range_max) if is_uniform else np.log1p(1 / (ids + 1)) / log1p(range_max)
        return np.asarray(chance * tries if tries == num_sampled else -np.expm1(tries * np.log1p(-chance)))

    return sampled, expected_counts(true_classes), expected_counts(sampled)


@shape_rule(
    "AllCandidateSampler",
    "FixedUnigramCandidateSampler",
    "LearnedUnigramCandidateSampler",
    "LogUniformCandidateSampler",
    "ThreadUnsafeUnigramCandidateSampler",
    "UniformCandidateSampler",
)
def candidates_shape(true_classes: Fact, *, num_true: int, num_sampled: int) -> tuple[Shape, Shape, Shape]:
    return (num_sampled,), merge(true_classes.dims, (None, num_true)), (num_sampled,)


@kernel("ComputeAccidentalHits")
def accidental_hits(true_classes: Array, sampled: Array, *, num_true: int) -> tuple[Array, Array, Array]:
    """A candidate that was sampled twice counts at its last position."""
    merge(true_classes.shape, (None, num_true), "the shape of true_classes and [?,num_true]")
    merge(sampled.shape, (None,), "the shape of sampled_candidates and a vector's")
    rows, columns = np.nonzero(np.isin(true_classes, sampled))
    order = np.argsort(sampled, kind="stable")
    positions = order[np.searchsorted(sampled[order], true_classes[rows, columns], side="right") - 1]
    return rows, positions, np.full(len(rows), np.finfo(np.float32).min)


@shape_rule("ComputeAccidentalHits")
def accidental_hits_shape(_true_classes: Fact, _sampled: Fact) -> tuple[Shape, Shape, Shape]:
    return (None,), (None,), (None,)
