"""One value of protobuf's text syntax, as the bytes of its binary field."""

import re
from array import array
from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor as Field

from graphtool.diagnostics import did_you_mean
from graphtool.formats.sniffing import BLANK
from graphtool.proto.fields import DELIMITED, FIXED32, FIXED64, VARINT, varint

STRING = r"""(?:"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+')"""

_PIECE = re.compile(rf"{BLANK}({STRING})")
_PRINTED_STRING = re.compile(rb"""[^\\]*+(?:\\[0-3nrt"'\\][^\\]*+)*+""")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|(.))", re.DOTALL)
_ESCAPED = dict(zip(b"""abfnrtv?'"\\""", b"""\a\b\f\n\r\t\v?'"\\"""))
_FLOATS = {Field.TYPE_FLOAT: (FIXED32, "f"), Field.TYPE_DOUBLE: (FIXED64, "d")}
_FIXED_INTEGERS = {Field.TYPE_FIXED32: (FIXED32, 4), Field.TYPE_FIXED64: (FIXED64, 8)}
_RANGES = {
    Field.CPPTYPE_INT32: range(-(2**31), 2**31),
    Field.CPPTYPE_ENUM: range(-(2**31), 2**31),
    Field.CPPTYPE_INT64: range(-(2**63), 2**63),
    Field.CPPTYPE_UINT32: range(2**32),
    Field.CPPTYPE_UINT64: range(2**64),
}
_EXPECTED = {
    Field.CPPTYPE_BOOL: "true or false",
    Field.CPPTYPE_DOUBLE: "a number",
    Field.CPPTYPE_FLOAT: "a number",
    Field.CPPTYPE_INT32: "a 32-bit integer",
    Field.CPPTYPE_INT64: "a 64-bit integer",
    Field.CPPTYPE_MESSAGE: "a message in braces",
    Field.CPPTYPE_UINT32: "an unsigned 32-bit integer",
    Field.CPPTYPE_UINT64: "an unsigned 64-bit integer",
}


def tag(field: Any, wire_type: int) -> bytes:
    return varint(field.number << 3 | wire_type)


def encode_value(field: Any, literal: str) -> tuple[bytes, bool]:
    """Return the encoded field, and whether its value is the default. Raises ValueError if it does not fit."""
    if field.cpp_type == Field.CPPTYPE_STRING:
        content = string_bytes(literal)
        if field.type == Field.TYPE_STRING:
            content.decode()
        return tag(field, DELIMITED) + varint(len(content)) + content, not content
    word = "".join(literal.split())  # A minus sign may stand apart.
    if field.type in _FLOATS:
        wire_type, code = _FLOATS[field.type]
        content = array(code, [text_format.ParseFloat(word.lower())]).tobytes()
        return tag(field, wire_type) + content, not any(content)
    number = _integer(field, word)
    if field.type in _FIXED_INTEGERS:
        wire_type, size = _FIXED_INTEGERS[field.type]
        return tag(field, wire_type) + number.to_bytes(size, "little"), not number
    if field.type in (Field.TYPE_SINT32, Field.TYPE_SINT64):
        number = number << 1 ^ number >> 63
    return tag(field, VARINT) + varint(number % 2**64), not number


def expectation(field: Any, literal: str) -> tuple[str, str | None]:
    """Return what a field takes, and a hint for someone who gave it `literal`."""
    if field.enum_type is not None:
        return f"a {field.enum_type.name}", did_you_mean(literal.strip("\"'"), field.enum_type.values_by_name)
    if field.cpp_type == Field.CPPTYPE_STRING:
        return "a quoted string" + (" of UTF-8 text" if field.type == Field.TYPE_STRING else ""), None
    return _EXPECTED[field.cpp_type], None


def _integer(field: Any, word: str) -> int:
    if field.cpp_type == Field.CPPTYPE_BOOL:
        return int(text_format.ParseBool(word))
    if field.enum_type is not None and word in field.enum_type.values_by_name:
        return int(field.enum_type.values_by_name[word].number)
    number = int(word, 8 if re.fullmatch(r"-?0\d+", word) else 0)
    if number not in _RANGES.get(field.cpp_type, ()):
        raise ValueError(word)
    return number


def string_bytes(literal: str) -> bytes:
    """Return the content of a quoted string. Adjacent ones are joined, as in C."""
    if literal[0] not in "\"'":
        raise ValueError(literal)
    return b"".join(_unescaped(piece[1:-1].encode()) for piece in _PIECE.findall(literal))


def _unescaped(body: bytes) -> bytes:
    if b"\\" not in body:
        return body
    if _PRINTED_STRING.fullmatch(body):  # Weights are megabytes of these few escapes, which Python shares with C.
        return body.decode("unicode_escape").encode("latin-1")
    return _ESCAPE.sub(_escaped_bytes, body)


def _escaped_bytes(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, character = escape.groups()
    if octal or hexadecimal:
        return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])
    if character is None:
        return escape[0].decode("unicode_escape").encode()
    if character in b"xuU":
        raise ValueError(escape[0])
    return bytes([_ESCAPED[character[0]]]) if character[0] in _ESCAPED else escape[0]
