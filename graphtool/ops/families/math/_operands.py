"""Preparing the operands of numeric kernels."""

from collections.abc import Callable

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import format_shape, with_rank

Unary = Callable[[Array], Array]
Binary = Callable[[Array, Array], Array]

_HALF_PRECISION_CODES = "eE"  # float16 and bfloat16, told without importing ml_dtypes.
# Results of up to this many elements are made unchecked, because the check would cost as much as the op.
SMALL_RESULT = 2**18


def widened(x: Array) -> Array:
    """Return half-precision values as float32, in which TensorFlow computes them, and others as they are."""
    return x.astype(np.float32) if x.dtype.char in _HALF_PRECISION_CODES else x


def is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def conjugated(x: Array) -> Array:
    return x.conj() if x.dtype.kind == "c" else x


def adjoint_of(matrices: Array) -> Array:
    return conjugated(matrices).swapaxes(-1, -2)


def broadcast_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise OpError(f"incompatible shapes: {' vs. '.join(map(format_shape, shapes))}") from None


def unary_kernel(function: Unary) -> Unary:
    """Return a kernel that applies a function, in float32 for half precision."""

    def apply(x: Array) -> Array:
        return function(widened(x))

    return apply


def binary_kernel(function: Binary) -> Binary:
    """Return a kernel that applies a broadcasting function, and refuses operands whose result is too large."""

    def apply(x: Array, y: Array) -> Array:
        if x.size * y.size > SMALL_RESULT and x.shape[x.ndim - y.ndim :] != y.shape:
            check_allocation(broadcast_shape(x.shape, y.shape), x.itemsize)
        try:
            if x.dtype.char in _HALF_PRECISION_CODES:
                return function(widened(x), widened(y))
            return function(x, y)
        except ValueError:
            broadcast_shape(x.shape, y.shape)
            raise

    return apply


def scalar_integer(value: Array, name: str) -> int:
    with_rank(value.shape, 0, name)
    return int(value)


def size_from(value: Array, name: str) -> int:
    """Return a scalar that says how many of something there are."""
    size = scalar_integer(value, name)
    if size < 0:
        raise OpError(f"{name} must be non-negative, but is {size}")
    return size


def known_size_from(fact: Fact, name: str) -> int | None:
    with_rank(fact.dims, 0, name)
    return None if fact.value is None else size_from(fact.value, name)
