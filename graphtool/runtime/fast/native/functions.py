"""Element-wise ops on vectors. Each is within a few units in the last place of NumPy's, and keeps NaN a NaN."""

import operator
from collections.abc import Callable, Sequence
from math import factorial, log

from graphtool.ops.families.math.error_functions import ERF_POLYNOMIAL
from graphtool.runtime.fast.native.expressions import Vector

_LOG_2_ROUNDED = 355 / 512  # Its products with small whole numbers are exact.
_EXPM1_SERIES = [1 / factorial(power) for power in range(7, 0, -1)]
_EXP_RANGE = (-104, 89)  # Beyond it the result is zero or infinite.
_TANH_IS_ONE = 10


def _polynomial(coefficients: Sequence[float], x: Vector) -> Vector:
    result = Vector(x.builder, coefficients[0])
    for coefficient in coefficients[1:]:
        result = result.times_plus(x, coefficient)
    return result


def _reduced(x: Vector) -> tuple[Vector, Vector]:
    """Return a whole n and a small r with exp(x) = 2**n * (1 + r)."""
    whole = (x * (1 / log(2))).apply("rint")
    rest = whole.times_plus(_LOG_2_ROUNDED - log(2), whole.times_plus(-_LOG_2_ROUNDED, x))
    return whole, rest * _polynomial(_EXPM1_SERIES, rest)


def _exp(x: Vector) -> Vector:
    whole, rest = _reduced(x.at_least(_EXP_RANGE[0]).at_most(_EXP_RANGE[1]))
    half = (whole * 0.5).apply("rint")  # In two factors, the power reaches both the denormals and infinity.
    return (rest + 1) * half.power_of_two() * (whole - half).power_of_two()


def _tanh(x: Vector) -> Vector:
    whole, rest = _reduced(x.at_least(-_TANH_IS_ONE).at_most(_TANH_IS_ONE) * 2)
    power = whole.power_of_two()
    expm1 = rest.times_plus(power, power - 1)
    return expm1 / (expm1 + 2)


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "Abs": lambda x: x.apply("fabs"),
    "Add": operator.add,
    "AddV2": operator.add,
    "BiasAdd": operator.add,
    "Erf": lambda x: _tanh(x * _polynomial(ERF_POLYNOMIAL, x * x)),
    "Exp": _exp,
    "Maximum": lambda x, y: x.apply("maximum", y),
    "Minimum": lambda x, y: x.apply("minimum", y),
    "Mul": operator.mul,
    "Neg": operator.neg,
    "RealDiv": operator.truediv,
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: x.at_least(0),
    "Relu6": lambda x: x.at_least(0).at_most(6),
    "Rsqrt": lambda x: 1 / x.apply("sqrt"),
    "Sigmoid": lambda x: 1 / (_exp(-x) + 1),
    "Sqrt": lambda x: x.apply("sqrt"),
    "Square": lambda x: x * x,
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
    "Sub": operator.sub,
    "Tanh": _tanh,
}
