"""Protobuf's text and JSON encodings, to and from the binary one."""

import io
import json
import math
import re
from collections import Counter
from functools import partial
from itertools import count
from typing import Any

from google.protobuf.message import Message

from graphtool import proto
from graphtool.diagnostics import FileError, Location
from graphtool.formats.limits import too_deep
from graphtool.system.progress import current_listener

_SHOWN_CHARACTERS = 300
_FLOAT32_KEYS = {
    *("f", "value", "float_val", "scomplex_val", "keep_checkpoint_every_n_hours"),
    *("floatVal", "scomplexVal", "keepCheckpointEveryNHours"),
}
_LARGEST_FLOAT32, _FLOAT32_OVERFLOW = 2.0**128 - 2.0**104, 2.0**128 - 2.0**103
_UNKNOWN_FIELD_HINT = (
    "correct or delete the field; if a newer TensorFlow wrote it, use the binary form, whose unknown fields are kept"
)


def decode_text(data: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        location = Location(line=data.count(b"\n", 0, error.start) + 1)
        message = f"the text is not valid {error.encoding.upper()}: {error.reason}"
        raise FileError("syntax-error", message, location, "save the file as UTF-8") from None


def text_to_binary(text: str, kind: type[Message]) -> bytes:
    """Return the bytes that protobuf writes for this text's message. Raises FileError, with the line."""
    from graphtool.formats.text_reader import encode_text

    return encode_text(text, kind.DESCRIPTOR)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_constant=str)  # Protobuf wants NaN in quotes.
    except json.JSONDecodeError as error:
        raise _syntax_error(f"bad JSON: {error.msg}", error.lineno) from None
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise _syntax_error(f"bad JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python's reader would silently keep only the last of two equal keys."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r} more than once")
    return _with_exact_limits(members)


def _with_exact_limits(members: dict[str, Any]) -> dict[str, Any]:
    """Protobuf prints the largest float32 rounded up, as 3.4028235e+38, and then refuses to read that."""
    for key in _FLOAT32_KEYS.intersection(members):
        value = members[key]
        members[key] = list(map(_exact_limit, value)) if type(value) is list else _exact_limit(value)
    return members


def _exact_limit(value: Any) -> Any:
    if type(value) is float and _LARGEST_FLOAT32 < abs(value) < _FLOAT32_OVERFLOW:
        return math.copysign(_LARGEST_FLOAT32, value)
    return value


def json_to_binary(document: Any, kind: type[Message], *, ignore_unknown: bool = False) -> bytes:
    from google.protobuf import json_format

    try:
        message = json_format.ParseDict(document, kind(), ignore_unknown, descriptor_pool=proto.POOL)
    except (json_format.ParseError, ValueError, TypeError) as error:
        if "too deep" in str(error):
            raise too_deep() from None
        # The parser repeats "Failed to parse" once for each level, and ends with the path to the field.
        reason = re.sub(r"Failed to parse \w+ field: |\n.*", "", str(error), flags=re.DOTALL)
        raise _syntax_error(reason.rstrip(".")) from None
    return message.SerializeToString(deterministic=True)


def _syntax_error(reason: str, line: int | None = None) -> FileError:
    hint = _UNKNOWN_FIELD_HINT if "has no field named" in reason else None
    if len(reason) > _SHOWN_CHARACTERS:  # The parser quotes the whole value, which may be a tensor.
        reason = f"{reason[: _SHOWN_CHARACTERS // 2]} ... {reason[-_SHOWN_CHARACTERS // 2 :]}"
    return FileError("syntax-error", reason, Location(line=line), hint)


def print_text(message: Message) -> bytes:
    """Protobuf's printer is slow and a graph repeats a few attr values, so each of those is printed only once."""
    from google.protobuf import text_format

    printed = partial(text_format.MessageToString, as_utf8=False, descriptor_pool=proto.POOL)
    attr_texts: dict[tuple[bytes, int], str | None] = {}
    listener, nodes_done = current_listener(), count()

    def known_text(part: Message, indent: int, _as_one_line: bool) -> str | None:
        if listener is not None and type(part) is proto.NodeDef:
            listener("writing text", next(nodes_done), None)
        if type(part) is not proto.AttrValue:
            return None
        key = part.SerializeToString(), indent
        if key not in attr_texts:
            attr_texts[key] = printed(part, indent=indent).strip() or None
        return attr_texts[key]

    return printed(message, message_formatter=known_text).encode()


def print_json(message: Message) -> bytes:
    from google.protobuf import json_format

    # Maps have no order of their own, so sorting is what makes equal graphs give equal bytes.
    text = json_format.MessageToJson(message, sort_keys=True, descriptor_pool=proto.POOL)
    if "e+38" in text:
        text = json.dumps(json.loads(text, object_hook=_with_exact_limits), indent=2)
    return (text + "\n").encode()
