"""Protobuf's text syntax, translated straight into its binary encoding.

Protobuf's own Python parser takes most of a minute for a large graph. A graph says the same few things again and
again, so this reader works out once what each statement means in each kind of message, and then looks it up.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from graphtool import proto
from graphtool.diagnostics import FileError, Location, did_you_mean
from graphtool.formats.limits import MAX_NESTING, too_deep
from graphtool.formats.sniffing import BLANK
from graphtool.formats.text_values import STRING, encode_value, expectation, tag
from graphtool.proto.fields import DELIMITED, delimited, varint
from graphtool.system.progress import current_listener

_NAME = r"[A-Za-z_]\w*+"
_VALUE = rf"(?:{STRING}(?:{BLANK}{STRING})*+|(?:-\s*+)?[\w.+-]++)"
_TYPE_URL = rf"\[{BLANK}(?:[\w./~%-]++{BLANK})++\]"
# A statement is a field with its value or opening bracket, or else one token. The empty one ends the text.
_STATEMENT = re.compile(
    rf"{BLANK}([}}>]|{_NAME}{BLANK}(?:[{{<\[]|:{BLANK}(?:[{{<\[]|{_VALUE}))"
    rf"|{_TYPE_URL}{BLANK}:?{BLANK}[{{<]|{_VALUE}|\S|\Z)"
)
_PARTS = re.compile(rf"({_NAME}|{_TYPE_URL}){BLANK}(?::{BLANK}|(?=[{{<\[]))(.*)", re.DOTALL)
_IS_VALUE = re.compile(_VALUE).match
_CLOSERS = {"{": "}", "<": ">", "[": "]"}
_SHORT_SIZES = [varint(size) for size in range(0x80)]
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 100_000, 400
_STATEMENTS_PER_REPORT = 2000
_SHOWN_CHARACTERS = 60
_NEWER_FIELD_HINT = (
    "correct or delete the field; if a newer TensorFlow wrote it, use the binary form, whose unknown fields are kept"
)


class _Step(NamedTuple):
    """What a statement does. A field that may occur only once has a bit, which the members of a oneof share."""

    data: bytes  # A whole field, or what goes before the length of the message that it opens.
    needs: int = 0
    takes: int = 0
    inner: _Context | None = None
    closer: str = ""


class _Context(dict[str, _Step]):
    """A kind of message, or the list of one field's values, with the statements that have been seen in it."""

    def __init__(self, message: Any, listed: Any = None, *, is_in_any: bool = False) -> None:
        self.message = message
        self.listed = listed
        self.is_in_any = is_in_any


def encode_text(text: str, descriptor: Any) -> bytes:
    """Return the bytes that protobuf writes for a text's message. Raises FileError, with the line."""
    reader = _Reader(text)
    context, out, taken, closer = reader.context(descriptor), bytearray(), 0, ""
    stack: list[tuple[_Context, bytearray, int, str]] = []
    statement = "{"
    for match in _STATEMENT.finditer(text):
        previous, statement = statement, match[1]
        if statement == closer:
            if closer == "]" and previous == ",":
                raise reader.unexpected(match)
            if not stack:
                break
            body = _in_usual_order(out, context.message) if context.is_in_any else out
            is_message = closer != "]"
            context, out, taken, closer = stack.pop()
            if is_message:
                size = len(body)
                out += _SHORT_SIZES[size] if size < 0x80 else varint(size)
            out += body
            continue
        data, needs, takes, inner, inner_closer = context.get(statement) or reader.step(context, match, previous)
        if taken & needs:
            raise reader.repeated(context, match)
        taken |= takes
        out += data
        if inner is not None:
            stack.append((context, out, taken, closer))
            if len(stack) > 2 * MAX_NESTING:  # Each message may be in a list.
                raise too_deep().at(reader.location(match))
            context, out, taken, closer = inner, bytearray(), 0, inner_closer
    return _in_usual_order(out, descriptor)


def _in_usual_order(encoded: bytearray, descriptor: Any) -> bytes:
    """Sort the fields and pack the lists. That does not reach into an Any, whose content needs its own call."""
    try:
        return GetMessageClass(descriptor).FromString(bytes(encoded)).SerializeToString(deterministic=True)
    except DecodeError:
        raise too_deep() from None


class _Reader:
    """The slow part: the meaning of a statement that is new, and the words for one that is wrong."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._contexts: dict[Any, _Context] = {}
        self._listener = current_listener()
        self._steps = 0

    def context(self, message: Any) -> _Context:
        if message not in self._contexts:
            self._contexts[message] = _Context(message)
        return self._contexts[message]

    def step(self, context: _Context, match: re.Match[str], previous: str) -> _Step:
        statement = match[1]
        self._steps += 1
        if self._listener is not None and self._steps % _STATEMENTS_PER_REPORT == 0:
            self._listener("reading text", match.start(), len(self._text))
        follows_value = previous[-1] not in "{<[,;"
        if follows_value and (statement == "," or (statement == ";" and context.listed is None)):
            return _Step(b"")
        if context.listed is not None:
            if follows_value:
                raise self.unexpected(match)
            return self._value(context.listed, statement, match)
        step = self._field(context.message, match)
        if len(statement) < _LONGEST_REMEMBERED and len(context) < _MOST_REMEMBERED:
            context[statement] = step
        return step

    def _field(self, message: Any, match: re.Match[str]) -> _Step:
        parts = _PARTS.match(match[1])
        if parts is None or not parts[2]:
            raise self.unexpected(match)
        name, value = parts.groups()
        if name.startswith("[") and message.full_name == "google.protobuf.Any":
            return self._expanded_any(re.sub(r"#.*|\s", "", name)[1:-1], value, match)
        field = message.fields_by_name.get(name)
        if field is None:
            hint = did_you_mean(name, message.fields_by_name) or _NEWER_FIELD_HINT
            raise self._error(f"{message.name} has no field named {_shown(name)}", match, hint)
        if value != "[":
            return self._value(field, value, match)
        if not _is_repeated(field):
            raise self._error(f"{name!r} takes one value, not a list", match)
        if field.message_type is None and ":" not in match[1]:
            raise self.unexpected(match)
        return _Step(b"", inner=_Context(message, field), closer="]")

    def _value(self, field: Any, value: str, match: re.Match[str]) -> _Step:
        opens_message = value in ("{", "<")
        if not (opens_message or _IS_VALUE(value)):
            raise self.unexpected(match)
        oneof = field.containing_oneof
        bit = 0 if _is_repeated(field) else 1 << (oneof.fields[0] if oneof else field).index
        try:
            if field.message_type is None:
                data, is_default = encode_value(field, value)
                return _Step(data, bit, 0 if is_default and not field.has_presence else bit)
            if opens_message:
                return _Step(tag(field, DELIMITED), bit, bit, self.context(field.message_type), _CLOSERS[value])
        except ValueError:
            pass
        expected, hint = expectation(field, value[:_SHOWN_CHARACTERS])
        raise self._error(f"{field.name!r} takes {expected}, not {_shown(value)}", match, hint)

    def _expanded_any(self, url: str, opener: str, match: re.Match[str]) -> _Step:
        try:
            content = proto.POOL.FindMessageTypeByName(url.rpartition("/")[2] if "/" in url else "")
        except KeyError:
            hint = "use the binary form, which keeps messages of any type"
            raise self._error(f"the message type {_shown(url)} is unknown here", match, hint) from None
        type_url, value_tag = b"".join(delimited(1, [url.encode()])), varint(2 << 3 | DELIMITED)
        return _Step(type_url + value_tag, inner=_Context(content, is_in_any=True), closer=_CLOSERS[opener])

    def repeated(self, context: _Context, match: re.Match[str]) -> FileError:
        field = context.message.fields_by_name[re.split(r"\W", match[1], maxsplit=1)[0]]
        which = "value" if field.containing_oneof else repr(field.name)
        return self._error(
            f"{context.message.name} has room for one {which}, and {_shown(match[1])} is a second", match
        )

    def unexpected(self, match: re.Match[str]) -> FileError:
        end = self._text.find("\n", match.start(1))
        rest = self._text[match.start(1) : end if end >= 0 else None].rstrip()
        if not rest:
            hint = "add the missing closing bracket, or copy the file again"
            return self._error("the text ends inside a message: it may be cut short (truncated)", match, hint)
        if end < 0 and rest[-1] not in "}>":
            return self._error(f"the text ends with {_shown(rest)}: it may be cut short (truncated)", match)
        hint = 'a field is written as name: "text", name: 1 or name { ... }, and a comment starts with #'
        if re.match(r"<{7}|={7}|>{7}", rest):
            hint = "this is the mark of a merge conflict: resolve it"
        return self._error(f"unexpected {_shown(rest)}", match, hint)

    def location(self, match: re.Match[str]) -> Location:
        return Location(line=self._text.count("\n", 0, match.start(1) if match[1] else match.start()) + 1)

    def _error(self, message: str, match: re.Match[str], hint: str | None = None) -> FileError:
        return FileError("syntax-error", message, self.location(match), hint)


def _is_repeated(field: Any) -> bool:
    """Protobuf 7 has only `is_repeated`, and protobuf 4 and 5 have only `label`."""
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


def _shown(text: str) -> str:
    return repr(text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}...")
