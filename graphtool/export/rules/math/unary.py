"""Functions of one tensor, and their gradient ops."""

import math
from collections.abc import Callable
from itertools import islice

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.ops.traits import ADDITIONS, DIVISIONS, MOVERS, REDUCTIONS, SAME_ELEMENTS, SELECTS, SQUARE_ROOTS
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

_SAME_NAME = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Sin Sinh Sqrt Tan Tanh".split()  # noqa: SIM905
_RENAMED = {"IsNan": "IsNaN", "IsInf": "IsInf", "LogicalNot": "Not", "Invert": "BitwiseNot"}
_ROUNDING = {"Ceil": "Ceil", "Floor": "Floor", "Rint": "Round", "Round": "Round"}
_MAGNIFYING = {  # With the slot of the input whose small values count.
    **dict.fromkeys(("ArgMax", "ArgMin", "Inv", "Log", "Pow", "Reciprocal", "TopKV2", *SQUARE_ROOTS), 0),
    **dict.fromkeys(("Xdivy", "Xlogy", *DIVISIONS), 1),
}
_PASSING = SAME_ELEMENTS | MOVERS | ADDITIONS | SELECTS | REDUCTIONS | {"ClipByValue", "Maximum", "Minimum", "Mul"}
_MOST_PASSED = 8
_ERFC_TAIL, _ERFC_TERMS = 2.0, 14


@onnx_rule(*_SAME_NAME, *_RENAMED)
def function(b: Translator, x: Tensor, *, op: str) -> Tensor:
    return b.op(_RENAMED.get(op, op), x)


@onnx_rule("Sigmoid")
def sigmoid(b: Translator, x: Tensor) -> Tensor:
    """ONNX Runtime's is only good to 1e-7, and 0 below -17. A logarithm, a quotient or a ranking would show that."""
    return b.op("Reciprocal", b.op("Exp", -in_float32(x)) + 1) if _is_magnified(b) else b.op("Sigmoid", x)


def _is_magnified(b: Translator) -> bool:
    reached = [b.node]
    for source in islice(reached, _MOST_PASSED):  # It grows while it is read.
        if source in b.precise:
            return True
        for _, _, reader, slot in source.graph.out_edges(source):
            if _MAGNIFYING.get(reader.op) == slot:
                return True
            if reader.op in _PASSING and reader not in reached:
                reached.append(reader)
    return False


@onnx_rule(*_ROUNDING)
def rounded(b: Translator, x: Tensor, *, op: str) -> Tensor:
    return x if x.dtype.is_integer else b.op(_ROUNDING[op], x)


@onnx_rule("Abs")
def absolute(b: Translator, x: Tensor) -> Tensor:
    return b.op("Abs", x)


@onnx_rule("Neg")
def negative(b: Translator, x: Tensor) -> Tensor:
    return -x


@onnx_rule("Sign")
def sign(b: Translator, x: Tensor) -> Tensor:
    result = b.op("Sign", x)
    return b.op("Where", b.op("IsNaN", x), x, result) if x.dtype.is_floating else result  # Runtimes differ on NaN.


@onnx_rule("Square")
def square(b: Translator, x: Tensor) -> Tensor:
    return x * x


@onnx_rule("Reciprocal", "Inv")
def reciprocal(b: Translator, x: Tensor) -> Tensor:
    return b.op("Reciprocal", x)


@onnx_rule("Rsqrt")
def rsqrt(b: Translator, x: Tensor) -> Tensor:
    return b.op("Reciprocal", b.op("Sqrt", x))


@onnx_rule("IsFinite")
def is_finite(b: Translator, x: Tensor) -> Tensor:
    return b.op("Abs", x) < math.inf


def in_float32(x: Tensor) -> Tensor:
    """Return a half-precision tensor widened, for a formula whose steps must not round."""
    return x.cast(dtypes.float32) if x.dtype.is_floating and x.dtype.size < 4 else x


@onnx_rule("Log1p")
def log1p(b: Translator, x: Tensor) -> Tensor:
    """Near 0, the quotient undoes the rounding of 1 + x."""
    x = in_float32(x)
    plain = b.op("Log", whole := x + 1)
    corrected = b.op("Where", whole.equals(1), x, plain * (x / (whole - 1)))
    return b.op("Where", b.op("Abs", x) < 0.5, corrected, plain)


@onnx_rule("Expm1")
def expm1(b: Translator, x: Tensor) -> Tensor:
    """Near 0, where exp(x) - 1 cancels, it is 2t / (1 - t) with t = tanh(x / 2)."""
    x = in_float32(x)
    half = b.op("Tanh", x * 0.5)
    return b.op("Where", b.op("Abs", x) < 0.5, (half + half) / (1 - half), b.op("Exp", x) - 1)


@onnx_rule("Erfc")
def erfc(b: Translator, x: Tensor) -> Tensor:
    """In the tail, where 1 - erf(x) cancels, it is a continued fraction."""
    x = fraction = in_float32(x)
    for term in range(_ERFC_TERMS, 0, -1):
        fraction = x + (term / 2) / fraction
    tail = b.op("Exp", -(x * x)) / (fraction * math.sqrt(math.pi))
    return b.op("Where", x > _ERFC_TAIL, tail, 1 - b.op("Erf", x))


@onnx_rule("Cast", "_HostCast")
def cast(b: Translator, x: Tensor, *, DstT: DType, Truncate: bool) -> Tensor:
    if x.dtype is not DstT and (x.dtype.is_object or DstT.is_object):
        raise Refusal(f"TensorFlow cannot cast {x.dtype} to {DstT}")
    if Truncate and x.dtype.is_floating and DstT.is_floating and DstT.size < x.dtype.size:
        raise Refusal("ONNX rounds where this cast truncates")
    return x.cast(DstT)


@onnx_rule("Bitcast")
def bitcast(b: Translator, x: Tensor, *, type_: DType) -> Tensor:
    """It is how quantized levels become plain integers. Between integers of one width, a cast keeps the bits."""
    are_integers = x.dtype.numpy.kind in "iu" and type_.numpy.kind in "iu"
    if x.dtype is not type_ and not (are_integers and x.dtype.size == type_.size):
        raise Refusal("ONNX reinterprets bits only between integers of one width")
    return x.cast(type_)


def _unless_zero(dy: Tensor, dx: Tensor) -> Tensor:
    return dy.builder.op("Where", dy.equals(0), 0, dx)


_GRADIENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "InvGrad": lambda y, dy: _unless_zero(dy, -dy * y * y),
    "ReciprocalGrad": lambda y, dy: _unless_zero(dy, -dy * y * y),
    "RsqrtGrad": lambda y, dy: _unless_zero(dy, -0.5 * (dy * y) * (y * y)),
    "SigmoidGrad": lambda y, dy: dy * y * (1 - y),
    "SqrtGrad": lambda y, dy: _unless_zero(dy, 0.5 * dy / y),
    "TanhGrad": lambda y, dy: dy * (1 - y * y),
}


@onnx_rule(*_GRADIENTS)
def gradient(b: Translator, y: Tensor, dy: Tensor, *, op: str) -> Tensor:
    return _GRADIENTS[op](in_float32(y), in_float32(dy))
