"""Erf and Erfc. GELU puts them on a transformer's hot path, so single precision does without SciPy."""

from collections.abc import Sequence

import numpy as np

from graphtool.ops.common_rules import like_first
from graphtool.ops.families.math._operands import widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array

# erf(x) = tanh(x * P(x * x)). These are P's coefficients, highest first, from a minimax fit of the relative error on
# [0, 4]. In float32 that error stays below 3e-7 everywhere, since P only grows once tanh has reached 1.
ERF_POLYNOMIAL = (
    1.41855268e-07,
    -5.66852171e-06,
    8.7637558e-05,
    -0.000619785113,
    -0.000191830487,
    0.102769056,
    1.12837927,
)
# For x >= 0, erfc(x) = exp(-x * x) * t * Q(t) with t = 2.5 / (2.5 + x). Q is fitted likewise on [0, 10.1], past which
# float32 underflows.
_ERFC_POLYNOMIAL = (
    0.0414358784,
    -0.141215785,
    0.0858562393,
    0.085806729,
    0.0812610152,
    0.192746169,
    0.202054721,
    0.226419465,
    0.225635632,
)
_ERFC_SCALE = 2.5
_CACHED_ELEMENTS = 2**15  # The many passes over a block of this size stay in the processor's cache.


def _polynomial(coefficients: Sequence[float], x: Array, out: Array) -> None:
    np.multiply(x, coefficients[0], out=out)
    for coefficient in coefficients[1:-1]:
        out += coefficient
        out *= x
    out += coefficients[-1]


def _erf(x: Array, out: Array) -> None:
    _polynomial(ERF_POLYNOMIAL, x * x, out)
    out *= x
    np.tanh(out, out=out)


def _erfc(x: Array, out: Array) -> None:
    t = _ERFC_SCALE / (_ERFC_SCALE + np.abs(x))
    _polynomial(_ERFC_POLYNOMIAL, t, out)
    out *= t
    out *= np.exp(-x * x)
    out += (x < 0) * (2 - 2 * out)  # erfc(-x) = 2 - erfc(x), without a slow masked assignment.


_SINGLE_PRECISION = {"Erf": _erf, "Erfc": _erfc}

shape_rule(*_SINGLE_PRECISION)(like_first)


@kernel(*_SINGLE_PRECISION)
def error_function(x: Array, *, op: str) -> Array:
    if x.dtype == np.float64:
        import scipy.special

        return np.asarray(scipy.special.erf(x) if op == "Erf" else scipy.special.erfc(x))
    flat = widened(x).ravel()
    result = np.empty_like(flat)
    for start in range(0, flat.size, _CACHED_ELEMENTS):
        block = slice(start, start + _CACHED_ELEMENTS)
        _SINGLE_PRECISION[op](flat[block], result[block])
    return result.reshape(x.shape)
