"""Elementary functions of one tensor, and their gradient ops."""

import numpy as np

from graphtool.ops.common_rules import like_first
from graphtool.ops.families.math._operands import Binary, Unary, conjugated, is_integer, unary_kernel, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import merge


def _sigmoid(x: Array) -> Array:
    result = np.asarray(np.negative(x))
    np.exp(result, out=result)
    result += 1
    np.divide(1, result, out=result)
    return result


def _rounding(function: Unary) -> Unary:
    return lambda x: x if is_integer(x) else function(x)


_FUNCTIONS: dict[str, Unary] = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Angle": np.angle,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "ComplexAbs": np.abs,
    "Conj": conjugated,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Imag": np.imag,
    "Inv": np.reciprocal,
    "Invert": np.invert,
    "IsFinite": np.isfinite,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "Log": np.log,
    "Log1p": np.log1p,
    "LogicalNot": np.logical_not,
    "Neg": np.negative,
    "PopulationCount": lambda x: np.bitwise_count(x.view(f"u{x.itemsize}")),
    "Real": np.real,
    "Reciprocal": np.reciprocal,
    "Rint": np.rint,
    "Round": _rounding(np.rint),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Sigmoid": _sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Tan": np.tan,
    "Tanh": np.tanh,
}


def _zero_with(dy: Array, dx: Array) -> Array:
    """No gradient flows where none comes in, even if the slope there is infinite."""
    return np.where(dy == 0, 0, dx)


def _reciprocal_gradient(y: Array, dy: Array) -> Array:
    return _zero_with(dy, -dy * conjugated(y * y))


# Each takes the function's result, and the gradient of that result.
_GRADIENTS: dict[str, Binary] = {
    "InvGrad": _reciprocal_gradient,
    "ReciprocalGrad": _reciprocal_gradient,
    "RsqrtGrad": lambda y, dy: _zero_with(dy, -0.5 * (dy * conjugated(y)) * conjugated(y * y)),
    "SigmoidGrad": lambda y, dy: dy * y * (1 - y),
    "SqrtGrad": lambda y, dy: _zero_with(dy, 0.5 * dy / conjugated(y)),
    "TanhGrad": lambda y, dy: dy * (1 - y * y),
}

for _op, _function in _FUNCTIONS.items():
    kernel(_op)(unary_kernel(_function))
shape_rule(*_FUNCTIONS, *_GRADIENTS)(like_first)


@kernel(*_GRADIENTS)
def gradient(y: Array, dy: Array, *, op: str) -> Array:
    merge(y.shape, dy.shape, "the shapes of the result and its gradient")
    return _GRADIENTS[op](widened(y), widened(dy))
