"""Integers and vectors of floats in a function that is being written. Their operators emit instructions."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from graphtool.runtime.fast.native.machine import LANES

I32, I64, FLOAT, POINTER = ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.PointerType()
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(I32, LANES)
_FLOAT_MANTISSA_BITS = 23


def intrinsic(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call one of LLVM's own functions."""
    function = builder.module.globals.get(f"llvm.{name}")
    if function is None:
        function = ir.Function(
            builder.module, ir.FunctionType(result, [item.type for item in operands]), f"llvm.{name}"
        )
    return builder.call(function, operands)


def in_every_lane(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, I32(0)), empty, INTS(None))


class Integer:
    """A signed 64-bit integer. A comparison gives LLVM's own boolean."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = I64(value) if isinstance(value, int) else value

    def _like(self, other: Integer | int) -> Any:
        return other.value if isinstance(other, Integer) else I64(other)

    def __add__(self, other: Integer | int) -> Integer:
        return Integer(self.builder, self.builder.add(self.value, self._like(other)))

    def __sub__(self, other: Integer | int) -> Integer:
        return Integer(self.builder, self.builder.sub(self.value, self._like(other)))

    def __mul__(self, other: Integer | int) -> Integer:
        return Integer(self.builder, self.builder.mul(self.value, self._like(other)))

    def __divmod__(self, other: Integer | int) -> tuple[Integer, Integer]:
        quotient = Integer(self.builder, self.builder.udiv(self.value, self._like(other)))
        return quotient, self - quotient * other

    def __lt__(self, other: Integer | int) -> Any:
        return self.builder.icmp_signed("<", self.value, self._like(other))

    def __gt__(self, other: Integer | int) -> Any:
        return self.builder.icmp_signed(">", self.value, self._like(other))

    def at_most(self, other: Integer | int) -> Integer:
        return Integer(self.builder, self.builder.select(self < other, self.value, self._like(other)))

    def first_lanes(self) -> Any:
        """Return the mask of this many lanes: all of them, some, or none if the number is not positive."""
        count = in_every_lane(self.builder, self.builder.trunc(self.at_most(LANES).value, I32))
        return self.builder.icmp_signed("<", INTS([I32(lane) for lane in range(LANES)]), count)


class Vector:
    """`LANES` single-precision floats."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = FLOATS([FLOAT(value)] * LANES) if isinstance(value, int | float) else value

    def _like(self, other: Vector | float) -> Any:
        return (other if isinstance(other, Vector) else Vector(self.builder, other)).value

    def __add__(self, other: Vector | float) -> Vector:
        return Vector(self.builder, self.builder.fadd(self.value, self._like(other)))

    def __sub__(self, other: Vector | float) -> Vector:
        return Vector(self.builder, self.builder.fsub(self.value, self._like(other)))

    def __mul__(self, other: Vector | float) -> Vector:
        return Vector(self.builder, self.builder.fmul(self.value, self._like(other)))

    def __truediv__(self, other: Vector | float) -> Vector:
        return Vector(self.builder, self.builder.fdiv(self.value, self._like(other)))

    def __rtruediv__(self, other: float) -> Vector:
        return Vector(self.builder, other) / self

    def __neg__(self) -> Vector:
        return Vector(self.builder, self.builder.fneg(self.value))

    def apply(self, name: str, *others: Vector | float) -> Vector:
        """Return one of LLVM's functions of this and other vectors, such as "sqrt"."""
        operands = map(self._like, (self, *others))
        return Vector(self.builder, intrinsic(self.builder, f"{name}.v{LANES}f32", FLOATS, *operands))

    def times_plus(self, factor: Vector | float, term: Vector | float) -> Vector:
        return self.apply("fmuladd", factor, term)

    def at_least(self, low: Vector | float) -> Vector:
        """A NaN stays one, as in `at_most`."""
        return self._replaced_if("<", self._like(low))

    def at_most(self, high: Vector | float) -> Vector:
        return self._replaced_if(">", self._like(high))

    def power_of_two(self) -> Vector:
        """Return 2 to the power of whole numbers from -126 to 127, by moving them into the exponent's bits."""
        low_bits = self.builder.bitcast((self + (2**_FLOAT_MANTISSA_BITS + 127)).value, INTS)
        exponent = self.builder.shl(low_bits, INTS([I32(_FLOAT_MANTISSA_BITS)] * LANES))
        return Vector(self.builder, self.builder.bitcast(exponent, FLOATS))

    def _replaced_if(self, comparison: str, bound: Any) -> Vector:
        is_past = self.builder.fcmp_ordered(comparison, self.value, bound)
        return Vector(self.builder, self.builder.select(is_past, bound, self.value))
