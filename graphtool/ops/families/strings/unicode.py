"""Ops between encoded strings and code points."""

import codecs
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.strings.elementwise import mapped, strings
from graphtool.ops.families.strings.joining import ragged_rows
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, element_count, with_rank

_SURROGATES = range(0xD800, 0xE000)
_FIRST_PRINTABLE = 0x20
_MARK_MALFORMED = "graphtool.mark_malformed"


def _mark_malformed(error: UnicodeError) -> tuple[str, int]:
    """Decode n malformed bytes as the nth surrogate, which no good text contains, so that offsets can be told."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(_SURROGATES[error.end - error.start]), error.end


codecs.register_error(_MARK_MALFORMED, _mark_malformed)


class _Decoder(NamedTuple):
    encoding: str
    errors: str
    replacement: int
    replaces_controls: bool
    controls_are_faults: bool = False

    def characters(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Yield each code point with the offset of its first byte."""
        try:
            text, mark_size = data.decode(self.encoding, _MARK_MALFORMED), len("".encode(self.encoding))
        except LookupError:
            raise OpError(f"unknown input encoding {self.encoding!r}") from None
        offset = 0
        for character in text:
            code = ord(character)
            is_malformed = code in _SURROGATES
            is_control = self.replaces_controls and code < _FIRST_PRINTABLE
            if self.errors == "strict" and (is_malformed or (is_control and self.controls_are_faults)):
                raise OpError(f"invalid formatting on input string: byte {offset} is not valid {self.encoding}")
            if not is_malformed and not is_control:
                yield code, offset
            elif self.errors != "ignore":
                yield self.replacement, offset
            offset += code - _SURROGATES.start if is_malformed else len(character.encode(self.encoding)) - mark_size


@kernel("UnicodeDecode", "UnicodeDecodeWithOffsets")
def decode(
    texts: Array, *, input_encoding: str, errors: str, replacement_char: int, replace_control_characters: bool, op: str
) -> tuple[Array, ...]:
    decoder = _Decoder(input_encoding, errors, replacement_char, replace_control_characters)
    rows = [list(decoder.characters(text)) for text in texts.flat]
    codes, offsets = np.array([pair for row in rows for pair in row], np.int64).reshape(-1, 2).T
    splits = np.cumsum([0, *map(len, rows)])
    return (splits, codes) if op == "UnicodeDecode" else (splits, codes, offsets)


@shape_rule("UnicodeDecode", "UnicodeDecodeWithOffsets")
def decode_shape(texts: Fact, *, op: str) -> tuple[Shape, ...]:
    count = element_count(texts.dims)
    return ((None if count is None else count + 1,), (None,), (None,))[: 2 if op == "UnicodeDecode" else 3]


@kernel("UnicodeTranscode")
def transcode(
    texts: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> Array:
    decoder = _Decoder(input_encoding, errors, replacement_char, replace_control_characters, controls_are_faults=True)
    return mapped(
        lambda text: "".join(chr(code) for code, _ in decoder.characters(text)).encode(output_encoding), texts
    )


@kernel("UnicodeEncode")
def encode(codes: Array, splits: Array, *, errors: str, output_encoding: str, replacement_char: int) -> Array:
    def character(code: int) -> str:
        if 0 <= code <= sys.maxunicode and code not in _SURROGATES:
            return chr(code)
        if errors == "strict":
            raise OpError(f"code point {code} is out of range for Unicode, or a surrogate")
        return "" if errors == "ignore" else chr(replacement_char)

    return strings("".join(map(character, row)).encode(output_encoding) for row in ragged_rows(codes, splits))


@shape_rule("UnicodeEncode")
def encode_shape(codes: Fact, splits: Fact) -> Shape:
    with_rank(codes.dims, 1, "the values")
    (length,) = with_rank(splits.dims, 1, "the splits")
    return (length - 1 if length else None,)


shape_rule("UnicodeTranscode", "UnicodeScript")(like_first)
