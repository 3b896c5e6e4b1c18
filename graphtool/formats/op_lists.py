"""Reading the signatures of custom ops, or of another runtime's."""

import os
from pathlib import Path

from google.protobuf.message import DecodeError

from graphtool import proto
from graphtool.diagnostics import FileError, GraphToolError, Location
from graphtool.formats import sniffing, textual
from graphtool.formats.source import read_bytes


def read_op_list(path: str | os.PathLike[str]) -> proto.OpList:
    """Return the OpList in a binary, text or JSON file. Raises FileError if it holds none."""
    try:
        return _decode(read_bytes(Path(path)))
    except GraphToolError as error:
        raise error.at(Location(file=os.fspath(path))) from None


def _decode(data: bytes) -> proto.OpList:
    refusal = FileError("not-an-op-list", "this is not an OpList", hint='one lists ops, as in: op { name: "MyOp" }')
    encoding = sniffing.encoding_of(data)
    if encoding == "json":
        data = textual.json_to_binary(textual.parse_json(textual.decode_text(data)), proto.OpList)
    elif encoding == "text":
        text = textual.decode_text(data)
        if sniffing.first_field(text) not in ("op", None):
            raise refusal
        data = textual.text_to_binary(text, proto.OpList)
    elif sniffing.starts_with_node(data):
        raise refusal
    try:
        ops = proto.OpList.FromString(data)
    except DecodeError:
        raise refusal from None
    if (data and not ops.op) or not all(op.name.isprintable() for op in ops.op):
        raise refusal
    return ops
