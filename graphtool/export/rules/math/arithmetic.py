"""Broadcasting arithmetic on two tensors, and sums of many."""

import math
from functools import reduce

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.math.unary import in_float32, log1p
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_DIRECT = {
    "Mul": "Mul",
    "Sub": "Sub",
    "Maximum": "Max",
    "Minimum": "Min",
    "BitwiseAnd": "BitwiseAnd",
    "BitwiseOr": "BitwiseOr",
    "BitwiseXor": "BitwiseXor",
}


@onnx_rule(*_DIRECT)
def direct(b: Translator, x: Tensor, y: Tensor, *, op: str) -> Tensor:
    return b.op(_DIRECT[op], x, y)


@onnx_rule("Add", "AddV2")
def add(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    return b.op("StringConcat" if x.dtype is dtypes.string else "Add", x, y)


@onnx_rule("AddN", "AccumulateNV2")
def add_n(b: Translator, terms: list[Tensor]) -> Tensor:
    if any(term.dims is None or None in term.dims for term in terms[1:]):
        b.skips_check()  # Add would broadcast.
    return reduce(Tensor.__add__, terms)


def _quotient(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    """Integers round towards zero. What a runtime makes of an integer 0 is its own affair."""
    if x.dtype.is_integer and (y.value is None or not y.value.all()):
        if y.value is not None:
            raise Refusal("it divides integers by zero")
        b.skips_check()
    if x.dtype.is_integer and x.value is not None and x.value.size == 1 and x.value.item() == 1:
        x = b.op("Max", x, b.op("Min", y, x))  # Still 1, but no constant: ONNX Runtime makes z / y of (1 / y) * z.
    return x / y


def _remainder(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    """ONNX Runtime's truncating Mod takes integers through float64."""
    return x - _quotient(b, x, y) * y if x.dtype.is_integer else b.op("Mod", x, y, fmod=1)


def _rounded_up(b: Translator, remainder: Tensor, y: Tensor) -> Tensor:
    """Whether the truncated quotient is above the floored one."""
    if y.value is not None and (y.value > 0).all():
        return remainder < 0
    return ((remainder < 0) & (y > 0)) | ((remainder > 0) & (y < 0))


@onnx_rule("Div", "RealDiv")
def divide(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    return _quotient(b, x, y)


@onnx_rule("TruncateDiv")
def truncated_divide(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    quotient = _quotient(b, x, y)
    return (
        quotient if x.dtype.is_integer else b.op("Where", quotient < 0, b.op("Ceil", quotient), b.op("Floor", quotient))
    )


@onnx_rule("FloorDiv")
def floored_divide(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    quotient = _quotient(b, x, y)
    if not x.dtype.is_integer:
        return b.op("Floor", quotient)
    return quotient if x.dtype.numpy.kind == "u" else quotient - _rounded_up(b, x - quotient * y, y).cast(x.dtype)


@onnx_rule("Mod", "TruncateMod")
def truncated_remainder(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    return _remainder(b, x, y)


@onnx_rule("FloorMod")
def floored_remainder(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    remainder = _remainder(b, x, y)
    return (
        b.op("Mod", x, y)
        if x.dtype.is_integer
        else b.op("Where", _rounded_up(b, remainder, y), remainder + y, remainder)
    )


@onnx_rule("Pow")
def power(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    """ONNX Runtime takes integers through float64, so they are squared and multiplied, bit by bit of the exponent."""
    if not x.dtype.is_integer:
        return b.op("Pow", x, y)
    if y.value is None or (y.value < 0).any():
        b.skips_check()
    bits = 8 * x.dtype.size - 1 if y.value is None else int(y.value.max(initial=1)).bit_length()
    result = None
    for _ in range(bits):
        half = y / 2
        factor = b.op("Where", y.equals(half + half), 1, x)
        result, x, y = factor if result is None else result * factor, x * x, half
    assert result is not None
    return result


@onnx_rule("SquaredDifference")
def squared_difference(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    difference = x - y
    return difference * difference


@onnx_rule("DivNoNan", "MulNoNan")
def zero_with_second(b: Translator, x: Tensor, y: Tensor, *, op: str) -> Tensor:
    return b.op("Where", y.equals(0), 0, x / y if op == "DivNoNan" else x * y)


@onnx_rule("Xdivy", "Xlogy", "Xlog1py")
def zero_with_first(b: Translator, x: Tensor, y: Tensor, *, op: str) -> Tensor:
    x, y = in_float32(x), in_float32(y)
    result = x / y if op == "Xdivy" else x * (b.op("Log", y) if op == "Xlogy" else log1p(b, y))
    return b.op("Where", x.equals(0), 0, result)


def _has_sign_bit(x: Tensor) -> Tensor:
    return (x < 0) | (1 / x < 0)


@onnx_rule("Atan2")
def atan2(b: Translator, y: Tensor, x: Tensor) -> Tensor:
    """The angle of the magnitudes, mirrored by the signs. Those of zeros count."""
    x, y = in_float32(x), in_float32(y)
    across, up = b.op("Abs", x), b.op("Abs", y)
    slope = b.op("Where", across.equals(up), (up > 0).cast(x.dtype), up / across)  # 0 / 0 and inf / inf.
    angle = b.op("Atan", slope)
    angle = b.op("Where", _has_sign_bit(x), math.pi - angle, angle)
    return b.op("Where", _has_sign_bit(y), -angle, angle)


@onnx_rule("LeftShift", "RightShift")
def shift(b: Translator, x: Tensor, y: Tensor, *, op: str) -> Tensor:
    """ONNX shifts only unsigned types. A negative number goes right as its complement does, -1 - x."""
    count = b.op("Min", y if y.dtype.numpy.kind == "u" else b.op("Max", y, 0), 8 * x.dtype.size - 1).cast(dtypes.uint64)

    def shifted(bits: Tensor) -> Tensor:
        direction = "LEFT" if op == "LeftShift" else "RIGHT"
        return b.op("BitShift", bits.cast(dtypes.uint64), count, direction=direction).cast(x.dtype)

    if op == "LeftShift" or x.dtype.numpy.kind == "u":
        return shifted(x)
    return b.op("Where", x < 0, -1 - shifted(-1 - x), shifted(x))
