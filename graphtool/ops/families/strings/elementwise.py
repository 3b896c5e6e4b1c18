"""Object arrays from Python values, and string ops that map each element by itself."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import broadcasting, like_first
from graphtool.ops.facts import Fact
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)
_WEB_SAFE_BASE64 = re.compile(rb"(?:[\w-]{4})*(?:[\w-]{2}(?:==)?|[\w-]{3}=?)?")


def strings(items: Iterable[bytes]) -> Array:
    return np.fromiter(items, object)


def mapped(function: Callable[[Any], Any], tensor: Array, dtype: DTypeLike = object) -> Array:
    return np.fromiter(map(function, tensor.ravel().tolist()), dtype, tensor.size).reshape(tensor.shape)


@kernel("StringStrip")
def strip(texts: Array) -> Array:
    return mapped(bytes.strip, texts)


@kernel("StringLower", "StringUpper")
def change_case(texts: Array, *, encoding: str, op: str) -> Array:
    if encoding not in ("", "utf-8"):
        raise OpError(f"only utf-8 or '' (ASCII) is supported as the encoding, but it is {encoding!r}")
    if not encoding:
        return mapped(bytes.lower if op == "StringLower" else bytes.upper, texts)
    change = str.lower if op == "StringLower" else str.upper
    return mapped(lambda text: change(text.decode(errors="replace")).encode(), texts)


@kernel("StringLength")
def length(texts: Array, *, unit: str) -> Array:
    measure = len if unit == "BYTE" else lambda text: len(text.translate(None, _CONTINUATION_BYTES))
    return mapped(measure, texts, np.int32)


def _start(position: int, size: int) -> int:
    if abs(position) > size:
        raise OpError(f"pos {position} is out of range for a string of length {size}")
    return position + size if position < 0 else position


def _byte_range(text: bytes, position: int, count: int) -> bytes:
    start = _start(position, len(text))
    return text[start:] if count < 0 else text[start : start + count]


def _character_range(text: bytes, position: int, count: int) -> bytes:
    characters = _CHARACTER.findall(text)
    start = _start(position, len(characters))
    return b"".join(characters[start : start + max(count, 0)])


@kernel("Substr")
def substring(texts: Array, positions: Array, counts: Array, *, unit: str) -> Array:
    merge(positions.shape, counts.shape, "the shapes of pos and len")
    operands = np.broadcast_arrays(texts, positions, counts)
    cut = _byte_range if unit == "BYTE" else _character_range
    return strings(map(cut, *(operand.ravel().tolist() for operand in operands))).reshape(operands[0].shape)


@shape_rule("Substr")
def substring_shape(texts: Fact, positions: Fact, counts: Fact) -> Shape:
    return broadcasting(texts, Fact(merge(positions.dims, counts.dims, "the shapes of pos and len")))


@kernel("EncodeBase64")
def encode_base64(texts: Array, *, pad: bool) -> Array:
    return mapped(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if pad else b"="), texts)


def _from_base64(text: bytes) -> bytes:
    if not _WEB_SAFE_BASE64.fullmatch(text):
        raise OpError(f"{text[:40]!r} is not web-safe base64", hint="that has - and _ in place of + and /")
    return base64.urlsafe_b64decode(text + b"==")


@kernel("DecodeBase64")
def decode_base64(texts: Array) -> Array:
    return mapped(_from_base64, texts)


shape_rule("DecodeBase64", "EncodeBase64", "StringLength", "StringLower", "StringStrip", "StringUpper")(like_first)
