"""Numbers to strings and back."""

import re
from collections.abc import Sequence
from math import isfinite

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.families.strings.elementwise import mapped
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation

_HEXADECIMAL = re.compile(rb"\s*[-+]?0[xX]")
_PRINTF_FLAGS = ("", " ", "+", "-", "0", "#")


def _float(text: bytes) -> float:
    return float.fromhex(text.decode()) if _HEXADECIMAL.match(text) else float(text)


def parse_numbers(texts: Sequence[bytes], dtype: DType) -> Array:
    """Return a vector of the numbers that the strings spell, with any white space around them."""
    parse = _float if dtype.is_floating else int
    foreign = re.compile(b"[-_]" if dtype.numpy.kind == "u" else b"_")  # Python alone takes 1_000, and -0 as unsigned.
    numbers = np.empty(len(texts), dtype.numpy)
    for index, text in enumerate(texts):
        try:
            numbers[index] = parse(b"" if foreign.search(text) else text)
        except (ValueError, OverflowError):
            raise OpError(f"could not convert the string {text[:80]!r} to {dtype}") from None
    return numbers


@kernel("StringToNumber")
def string_to_number(texts: Array, *, out_type: DType) -> Array:
    return parse_numbers(texts.ravel().tolist(), out_type).reshape(texts.shape)


@kernel("AsString")
def as_string(
    values: Array, *, T: DType, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Array:
    is_inexact = T.is_floating or T.is_complex
    if not (is_inexact or T.is_object) and (scientific or shortest or precision >= 0):
        raise OpError(f"precision, scientific and shortest are not supported for {T}")
    if scientific and shortest:
        raise OpError("cannot select both scientific and shortest notation")
    if fill not in _PRINTF_FLAGS:
        raise OpError(f"the fill must be one of {_PRINTF_FLAGS}, but is {fill!r}")
    check_allocation(values.shape, max(width, precision))
    if T.kind == "bool":
        return mapped(lambda value: b"true" if value else b"false", values)
    if T.is_object:
        text_format = b"%-*b" if fill == "-" else b"%*b"
        return mapped(lambda value: text_format % (max(width, 0), _as_text(value)), values)
    conversion = "d" if not is_inexact else "g" if shortest else "e" if scientific else "f"
    form = f"%{fill}{width if width >= 0 else ''}{f'.{precision}' if precision >= 0 else ''}{conversion}".encode()
    if T.is_complex:
        return mapped(lambda value: b"(%b,%b)" % (_printed(form, value.real), _printed(form, value.imag)), values)
    return mapped(lambda value: _printed(form, value), values)


def _as_text(value: object) -> bytes:
    return value if isinstance(value, bytes) else repr(value).encode()


def _printed(form: bytes, value: float) -> bytes:
    """Format as C does, which pads only digits with zeros."""
    return (form if isfinite(value) else form.replace(b"%0", b"%")) % value


shape_rule("AsString", "StringToNumber")(like_first)
