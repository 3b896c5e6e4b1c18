"""The four ways in which an op names its stream, and the ops that fill a shape from one.

Seeded ops keep a stream per node. Stateless ops take a seed, or (V2) a key and a counter. Stateful ops keep counter and
key in a variable.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import scalar
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.random import distributions
from graphtool.ops.families.random.philox import BLOCKS_PER_OUTPUT, PHILOX, Stream
from graphtool.ops.families.state.handles import no_outputs
from graphtool.ops.families.state.variables import cell_of, read_as, store
from graphtool.ops.operands import scalar_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, merge, with_rank

Sampler = Callable[..., Array]
_STATE_SIZE = 3

_SEEDED: dict[str, Sampler] = {
    "NonDeterministicInts": distributions.full_integers,
    "RandomStandardNormal": distributions.normal,
    "RandomUniform": distributions.uniform,
    "RandomUniformInt": distributions.integers,
    "TruncatedNormal": distributions.truncated_normal,
}
_STATELESS: dict[str, Sampler] = {
    "StatelessRandomNormal": distributions.normal,
    "StatelessRandomUniform": distributions.uniform,
    "StatelessRandomUniformFullInt": distributions.full_integers,
    "StatelessRandomUniformInt": distributions.integers,
    "StatelessTruncatedNormal": distributions.truncated_normal,
}
_KEYED = {f"{op}V2": sampler for op, sampler in _STATELESS.items()}
_STATEFUL: dict[str, Sampler] = {
    "StatefulStandardNormalV2": distributions.normal,
    "StatefulTruncatedNormal": distributions.truncated_normal,
    "StatefulUniform": distributions.uniform,
    "StatefulUniformFullInt": distributions.full_integers,
    "StatefulUniformInt": distributions.integers,
}


def requested_sizes(shape: Array, dtype: DType, trailing: tuple[int, ...] = ()) -> tuple[int, ...]:
    """Return the shape of a random op's result, which must be one that can be allocated."""
    sizes = (*vector_of(shape, "the shape"), *trailing)
    if min(sizes, default=0) < 0:
        raise OpError(f"the sizes in a shape must not be negative, but are {list(sizes)}")
    check_allocation(sizes, dtype.size)
    return sizes


def _filled(sampler: Sampler, stream: Stream, sizes: tuple[int, ...], dtype: DType, *bounds: Array) -> Array:
    return sampler(stream, prod(sizes), dtype.numpy, *bounds).reshape(sizes)


@kernel(*_SEEDED)
def seeded(
    shape: Array,
    *bounds: Array,
    dtype: DType | None = None,
    Tout: DType | None = None,
    seed: int = 0,
    seed2: int = 0,
    op: str,
    context: KernelContext,
) -> Array:
    dtype = dtype or Tout
    assert dtype is not None
    sizes = requested_sizes(shape, dtype)
    stream = Stream.reserved(context, seed, seed2, prod(sizes) * BLOCKS_PER_OUTPUT)
    return _filled(_SEEDED[op], stream, sizes, dtype, *bounds)


@shape_rule(*_SEEDED)
def seeded_shape(shape: Fact, *bounds: Fact) -> Shape:
    for bound in bounds:
        with_rank(bound.dims, 0, "each of minval and maxval")
    with_rank(shape.dims, 1, "the shape")
    return shape.as_shape()


@kernel(*_STATELESS)
def stateless(shape: Array, seed: Array, *bounds: Array, dtype: DType, op: str) -> Array:
    return _filled(_STATELESS[op], Stream.of_seed(seed), requested_sizes(shape, dtype), dtype, *bounds)


def check_seed(seed: Fact) -> None:
    merge(seed.dims, (2,), "the seed's shape and the required one")


@shape_rule(*_STATELESS)
def stateless_shape(shape: Fact, seed: Fact, *bounds: Fact) -> Shape:
    check_seed(seed)
    return seeded_shape(shape, *bounds)


@kernel(*_KEYED)
def keyed(shape: Array, key: Array, counter: Array, algorithm: Array, *bounds: Array, dtype: DType, op: str) -> Array:
    return _filled(_KEYED[op], Stream.of_key(key, counter, algorithm), requested_sizes(shape, dtype), dtype, *bounds)


@shape_rule(*_KEYED)
def keyed_shape(shape: Fact, key: Fact, counter: Fact, algorithm: Fact, *bounds: Fact) -> Shape:
    merge(key.dims, (1,), "the key's shape and the required one")
    with_rank(counter.dims, 1, "the counter")
    with_rank(algorithm.dims, 0, "the algorithm")
    return seeded_shape(shape, *bounds)


@kernel("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
def key_and_counter(seed: Array, *, op: str) -> tuple[Array | int, ...]:
    stream = Stream.of_seed(seed)
    parts = np.array([stream.key], np.uint64), stream.counter_halves()
    return (*parts, PHILOX) if op.endswith("Alg") else parts


@shape_rule("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
def key_and_counter_shape(seed: Fact, *, op: str) -> tuple[Shape, ...]:
    check_seed(seed)
    return ((1,), (2,), ()) if op.endswith("Alg") else ((1,), (2,))


@kernel("StatelessRandomGetAlg")
def default_algorithm() -> int:
    return PHILOX


def advance(handle: Array, algorithm: Array, outputs: int) -> Stream:
    """Return the stream in a generator's variable, and move the variable past this many outputs."""
    cell = cell_of(handle)
    state = read_as(cell, np.dtype(np.int64))
    if state.ndim != 1 or len(state) < _STATE_SIZE:
        raise OpError(f"a generator's state must be a vector of at least {_STATE_SIZE} numbers, not {state.tolist()}")
    stream = Stream.of_key(state[2:3], state, algorithm)
    counter = stream.skipped(outputs * BLOCKS_PER_OUTPUT % 2**64).counter_halves()
    store(cell, np.concatenate([counter.view(np.int64), state[2:]]))
    return stream


@kernel("RngReadAndSkip", "RngSkip")
def read_and_skip(handle: Array, algorithm: Array, delta: Array) -> Array:
    before = cell_of(handle).read()
    advance(handle, algorithm, scalar_of(delta, "delta"))
    return before[:_STATE_SIZE]


@shape_rule("RngReadAndSkip")
def read_and_skip_shape(*_inputs: Fact) -> Shape:
    return (_STATE_SIZE,)


@kernel(*_STATEFUL)
def stateful(handle: Array, algorithm: Array, shape: Array, *bounds: Array, dtype: DType, op: str) -> Array:
    sizes = requested_sizes(shape, dtype)
    return _filled(_STATEFUL[op], advance(handle, algorithm, prod(sizes)), sizes, dtype, *bounds)


@shape_rule(*_STATEFUL)
def stateful_shape(_handle: Fact, _algorithm: Fact, shape: Fact, *bounds: Fact) -> Shape:
    return seeded_shape(shape, *bounds)


shape_rule("StatelessRandomGetAlg")(scalar)
shape_rule("RngSkip")(no_outputs)
