"""Special functions from SciPy, with TensorFlow's answers at their poles and outside their domains."""

from types import ModuleType

import numpy as np

from graphtool.ops.common_rules import broadcasting, like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import Binary, Unary, binary_kernel, unary_kernel
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge


def _scipy() -> ModuleType:
    import scipy.special

    return scipy.special


def _from_scipy(name: str) -> Unary:
    return lambda x: getattr(_scipy(), name)(x)


def _incomplete_gamma(a: Array, x: Array) -> Array:
    return np.where((a > 0) & (x >= 0), _scipy().gammainc(a, x), np.where(x == 0, 0, np.nan))


def _upper_incomplete_gamma(a: Array, x: Array) -> Array:
    return np.where(a > 0, _scipy().gammaincc(a, x), np.nan)


def _incomplete_gamma_slope(a: Array, x: Array) -> Array:
    """The derivative by `a`, as a five-point difference of whichever tail is the smaller, and so the more exact."""
    a, x = a.astype(np.float64), x.astype(np.float64)
    step = 1e-3 * np.minimum(a, np.sqrt(a)) / (1 + np.abs(np.log(x / a)))

    def tail(steps: int) -> Array:
        at = a + steps * step
        return np.asarray(np.where(x > a, -_scipy().gammaincc(at, x), _scipy().gammainc(at, x)))

    slope = (8 * (tail(1) - tail(-1)) - (tail(2) - tail(-2))) / (12 * step)
    return np.where(x == 0, 0, slope)


def _gamma_sample_slope(alpha: Array, sample: Array) -> Array:
    """How a gamma sample moves with its shape parameter, while its quantile stays."""
    alpha, sample = alpha.astype(np.float64), sample.astype(np.float64)
    density = np.exp((alpha - 1) * np.log(sample) - sample - _scipy().gammaln(alpha))
    return np.where(sample == 0, 0, -_incomplete_gamma_slope(alpha, sample) / density)


def _zeta(x: Array, q: Array) -> Array:
    """At a pole in `q`, only an even power tends to the same infinity from both sides."""
    is_undefined = (q <= 0) & (q == np.floor(q)) & (x != 1) & (x % 2 != 0)
    return np.where(is_undefined, np.nan, _scipy().zeta(x, q))


def _polygamma(order: Array, x: Array) -> Array:
    is_pole = (x <= 0) & (x == np.floor(x)) & (order % 2 == 0)
    return np.where((order != np.floor(order)) | is_pole, np.nan, _scipy().polygamma(order, x))


def _second_kind_bessel(name: str, at_zero: float) -> Unary:
    """Below zero, where these functions are not real, TensorFlow gives their limit at zero."""
    return lambda x: np.where(x < 0, at_zero, getattr(_scipy(), name)(x))


_UNARY: dict[str, Unary] = {
    **{f"Bessel{kind}": _from_scipy(kind.lower()) for kind in ("I0", "I0e", "I1", "I1e", "J0", "J1")},
    **{f"Bessel{kind}": _second_kind_bessel(kind.lower(), np.inf) for kind in ("K0", "K0e", "K1", "K1e")},
    **{f"Bessel{kind}": _second_kind_bessel(kind.lower(), -np.inf) for kind in ("Y0", "Y1")},
    "Dawsn": _from_scipy("dawsn"),
    "Digamma": lambda x: np.where(x == 0, -np.inf, _scipy().digamma(x)),
    "Erfinv": _from_scipy("erfinv"),
    "Expint": lambda x: np.where(x < 0, np.nan, _scipy().expi(x)),
    "FresnelCos": lambda x: _scipy().fresnel(x)[1],
    "FresnelSin": lambda x: _scipy().fresnel(x)[0],
    "Lgamma": lambda x: np.where(np.isinf(x), np.inf, _scipy().gammaln(x)),
    "Ndtri": _from_scipy("ndtri"),
    "Spence": _from_scipy("spence"),
}
_BINARY: dict[str, Binary] = {
    "Igamma": _incomplete_gamma,
    "IgammaGradA": _incomplete_gamma_slope,
    "Igammac": _upper_incomplete_gamma,
    "Polygamma": _polygamma,
    "RandomGammaGrad": _gamma_sample_slope,
    "Zeta": _zeta,
}

for _op, _unary in _UNARY.items():
    kernel(_op)(unary_kernel(_unary))
for _op, _binary in _BINARY.items():
    kernel(_op)(binary_kernel(_binary))
shape_rule(*_UNARY)(like_first)
shape_rule(*_BINARY)(broadcasting)


def _betainc_shape(*shapes: Shape) -> Shape:
    """Each operand is a scalar or has the result's shape."""
    result: Shape = None
    for shape in filter(None, shapes):
        result = merge(result, shape)
    return () if result is None and None not in shapes else result


@kernel("Betainc")
def betainc(a: Array, b: Array, x: Array) -> Array:
    _betainc_shape(a.shape, b.shape, x.shape)
    is_defined = (a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1)
    return np.select([~is_defined, a == 0, b == 0], [np.nan, 1, 0], _scipy().betainc(a, b, x))


@shape_rule("Betainc")
def betainc_shape(a: Fact, b: Fact, x: Fact) -> Shape:
    return _betainc_shape(a.dims, b.dims, x.dims)
