"""Arithmetic on sizes that may be unknown, and integer vectors of which only some elements are known.

A rule carries such a vector by running its op on an object array that has None for each unknown element.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Dims, Shape, with_rank

# Until this version, a scalar could stand for a vector of one element, and the reverse.
FIRST_PRODUCER_WITH_STRICT_SCALARS = 6


def total(sizes: Iterable[Dim]) -> Dim:
    result = 0
    for size in sizes:
        if size is None:
            return None
        result += size
    return result


def times(first: Dim, second: Dim) -> Dim:
    if first == 0 or second == 0:
        return 0
    return None if first is None or second is None else first * second


def divided(size: Dim, divisor: Dim, what: str) -> Dim:
    if size is None or divisor is None:
        return None
    if divisor <= 0 or size % divisor:
        raise OpError(f"{what} must be evenly divisible by {divisor} but is {size}")
    return size // divisor


def unknown_sizes(rank: int | None) -> Shape:
    return None if rank is None else (None,) * rank


def replaced(dims: Sequence[Dim], axis: int, *sizes: Dim) -> Dims:
    """Return the sizes with any number of others in place of one."""
    return (*dims[:axis], *sizes, *dims[axis + 1 :])


def vector_entries(vector: Fact, what: str) -> Dims | None:
    with_rank(vector.dims, 1, what)
    return vector.entries()


def scalar_entry(scalar: Fact, what: str) -> int | None:
    with_rank(scalar.dims, 0, what)
    return scalar.integer()


def sizes_in(vector: Fact, producer: int) -> Shape:
    """Return the shape that a vector holds, or that a scalar holds in the oldest graphs."""
    if vector.dims == () and producer < FIRST_PRODUCER_WITH_STRICT_SCALARS:
        vector = Fact.of_vector([vector.integer()])
    with_rank(vector.dims, 1)
    return vector.as_shape()


def carried(source: Fact, dims: Shape, move: Callable[[Array], Array]) -> Fact:
    """Return a tensor of shape `dims` whose elements `move` picks from the source."""
    if source.partial is None or dims is None or len(dims) > 1 or None in dims:
        return Fact(dims, handle=source.handle)
    entries = np.ravel(move(np.array(source.partial, object))).tolist()
    if dims:
        return Fact.of_vector(entries)
    return Fact((), value=None if entries[0] is None else np.array(entries[0]))
