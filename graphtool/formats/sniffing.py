"""Telling the encoding and the kind of a graph file from its first bytes. Its name plays no part."""

import io
import json
import re
from itertools import islice

from graphtool.graph.origin import Encoding, Format
from graphtool.proto.fields import DELIMITED, VARINT, Field, fields

HEAD_BYTES = 1 << 16
_FIELDS_TO_SEE = 16
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
BLANK = r"\s*+(?:#[^\n]*+\s*+)*+"  # White space and comments.
_FIRST_FIELD = re.compile(rf"{BLANK}([A-Za-z_]\w*)?")
_CERTAIN_TEXT = re.compile(rf"{BLANK}(node|versions|library|meta_info_def|saved_model_schema_version)\s*[:{{<]")
_TEXT_START = BLANK + r'(?i:(?:\{\s*")?(?:%s)"?\s*[:{<])'  # Of a first field's name, in text or JSON.
_GRAPH_TEXT = re.compile(_TEXT_START % "node|library|versions|meta_?info_?def|graph_?def")
_SAVED_MODEL_TEXT = re.compile(_TEXT_START % "saved_?model_?schema_?version|meta_?graphs")
_JSON_START = re.compile(r"\s*[{\[]")
_GRAPHML_START = re.compile(r"\s*+(?:(?:<\?.*?\?>|<!--.*?-->)\s*+)*+<(?:!DOCTYPE\s+)?(?:\w+:)?graphml\b", re.DOTALL)
_TFJS = re.compile(r'"(modelTopology|weightsManifest)"\s*:\s*[{\[]|"format"\s*:\s*"graph-model"')
_OP_NAME = re.compile(rb"[\x21-\x7e]+")


def head_text(data: bytes) -> str:
    """Return the start of a file, read as text."""
    return io.TextIOWrapper(io.BytesIO(data[:HEAD_BYTES]), json.detect_encoding(data), errors="replace").read()


def encoding_of(data: bytes) -> Encoding:
    """Binary messages have control bytes from the start, since their tags are small numbers."""
    head = head_text(data)
    has_mark = json.detect_encoding(data) in ("utf-8-sig", "utf-16", "utf-32")
    if not has_mark and _CONTROL_BYTE.search(data, 0, HEAD_BYTES) and not _CERTAIN_TEXT.match(head):
        return "binary"
    if _GRAPHML_START.match(head):
        return "graphml"
    return "json" if _JSON_START.match(head) else "text"


def first_field(text: str) -> str | None:
    """Return the name that a text message starts with: "" if it starts with something else, None if it is blank."""
    match = _FIRST_FIELD.match(text)
    assert match is not None
    return match[1] or (None if match.end() == len(text) else "")


def binary_format(data: bytes | memoryview) -> Format:
    """Return the only kind that these bytes can be.

    All three kinds parse as one another, since protobuf skips what it does not expect. Where the nodes lie tells
    them apart: at the top, in field 2, or in field 2 of field 2.
    """
    top = _first_fields(data)
    if any(field.number == 1 and field.wire_type == VARINT for field in top):
        return "savedmodel"
    if sum(field.number == 1 for field in top) > 1 or _is_node(_inside(data, 1)):
        return "graphdef"
    if _starts_with_name(_inside(data, 2, 1, 1)):  # A library, whose first function's signature starts with a name.
        return "graphdef"
    if _is_node(_inside(data, 2, 2, 1)):
        return "savedmodel"
    has_meta_info = holds_op_list(_inside(data, 1, 2)) or _inside(data, 1, 4)
    return "metagraph" if _inside(data, 2, 1) or _inside(data, 2, 4) or has_meta_info else "graphdef"


def is_saved_model(head: bytes) -> bool:
    """Whether a file that starts like this is a SavedModel, in any encoding."""
    if encoding_of(head) == "binary":
        return binary_format(head) == "savedmodel"
    return _SAVED_MODEL_TEXT.match(head_text(head)) is not None


def is_graph(head: bytes) -> bool:
    """Whether a file that starts like this is one of the three kinds, in any encoding."""
    if encoding_of(head) == "binary":
        return starts_with_node(head) or binary_format(head) == "metagraph" or bool(_inside(head, 2, 1, 2))
    return encoding_of(head) == "graphml" or _GRAPH_TEXT.match(head_text(head)) is not None or is_saved_model(head)


def is_tfjs(head: bytes) -> bool:
    """Whether a file that starts like this is the model.json of a TensorFlow.js model."""
    return encoding_of(head) == "json" and _TFJS.search(head_text(head)) is not None


def holds_op_list(data: bytes | memoryview) -> bool:
    """Whether these bytes begin an OpList.

    An OpList reads as a GraphDef whose ops are not names but messages: the ops' arguments.
    """
    entries = [field.payload for field in _first_fields(data) if field.number == 1 and field.wire_type == DELIMITED]
    has_arguments = any(_starts_with_name(_inside(entry, number)) for entry in entries for number in (2, 3, 4))
    return has_arguments and all(_OP_NAME.fullmatch(_inside(entry, 1)) and not _is_node(entry) for entry in entries)


def starts_with_node(data: bytes) -> bool:
    """Whether a message of any of the three kinds has a node where its first one belongs."""
    return any(_is_node(_inside(data, *path)) for path in ((1,), (2, 1), (2, 2, 1)))


def _starts_with_name(data: memoryview) -> bool:
    return bytes(data[:1]) == b"\n"  # The tag of field 1.


def _is_node(data: memoryview) -> bool:
    return _OP_NAME.fullmatch(_inside(data, 2)) is not None


def _first_fields(data: bytes | memoryview) -> list[Field]:
    return list(islice(fields(data), _FIELDS_TO_SEE))


def _inside(data: bytes | memoryview, *numbers: int) -> memoryview:
    """Return the content of the first field with each number in turn, or nothing."""
    view = memoryview(data)
    for number in numbers:
        found = (field for field in _first_fields(view) if (field.number, field.wire_type) == (number, DELIMITED))
        view = next((field.payload for field in found), view[:0])
    return view
