"""Protobuf's text and JSON encodings, to and from the binary one."""

import json
import re
from typing import Any

from google.protobuf.message import Message

from graphtool import proto
from graphtool.diagnostics import FileError, Location
from graphtool.formats.limits import MAX_NESTING

_SHOWN_CHARACTERS = 300
_UNKNOWN_FIELD_HINT = (
    "correct or delete the field; if a newer TensorFlow wrote it, use the binary form, whose unknown fields are kept"
)


def decode_text(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        location = Location(line=data.count(b"\n", 0, error.start) + 1)
        message = f"the text is not valid {error.encoding.upper()}: {error.reason}"
        raise FileError("syntax-error", message, location, "save the file as UTF-8") from None


def text_to_binary(text: str, kind: type[Message]) -> bytes:
    return parse_text(text, kind).SerializeToString(deterministic=True)


def parse_text(text: str, kind: type[Message]) -> Message:
    """Parse with protobuf's own parser. Raises FileError, with the line."""
    from google.protobuf import text_format

    try:
        return text_format.Parse(text, kind(), descriptor_pool=proto.POOL)
    except text_format.ParseError as error:
        raise _syntax_error(re.sub(r"^\d+:\d+ : ", "", str(error)), error.GetLine()) from None
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise _syntax_error(str(error)) from None


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise _syntax_error(f"bad JSON: {error.msg}", error.lineno) from None
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise _syntax_error(f"bad JSON: {error}") from None


def json_to_binary(document: Any, kind: type[Message]) -> bytes:
    from google.protobuf import json_format

    try:
        message = json_format.ParseDict(document, kind(), descriptor_pool=proto.POOL)
    except (json_format.ParseError, ValueError, TypeError) as error:
        if "too deep" in str(error):
            raise too_deep() from None
        # The parser repeats "Failed to parse" once for each level, and ends with the path to the field.
        reason = re.sub(r"Failed to parse \w+ field: |\n.*", "", str(error), flags=re.DOTALL)
        raise _syntax_error(reason.rstrip(".")) from None
    return message.SerializeToString(deterministic=True)


def too_deep() -> FileError:
    return FileError("too-deep", f"messages nest more than {MAX_NESTING} deep, which is protobuf's limit")


def _syntax_error(reason: str, line: int | None = None) -> FileError:
    hint = _UNKNOWN_FIELD_HINT if "has no field named" in reason else None
    if len(reason) > _SHOWN_CHARACTERS:  # The parser quotes the whole line, which may be a tensor.
        reason = f"{reason[: _SHOWN_CHARACTERS // 2]} ... {reason[-_SHOWN_CHARACTERS // 2 :]}"
    return FileError("syntax-error", reason, Location(line=line), hint)


def print_text(message: Message) -> bytes:
    from google.protobuf import text_format

    return text_format.MessageToString(message, as_utf8=False, descriptor_pool=proto.POOL).encode()


def print_json(message: Message) -> bytes:
    from google.protobuf import json_format

    # Maps have no order of their own, so sorting is what makes equal graphs give equal bytes.
    return (json_format.MessageToJson(message, sort_keys=True, descriptor_pool=proto.POOL) + "\n").encode()
