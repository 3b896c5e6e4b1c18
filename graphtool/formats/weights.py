"""Reading a binary file so that its weights stay where they were read, since protobuf copies all that it parses.

The file is read, not mapped: a mapped file that is overwritten would change the graph, or end the process by a signal.
"""

import io
import os
from itertools import islice
from typing import BinaryIO, NamedTuple, cast

import numpy as np
from google.protobuf.message import DecodeError

from graphtool import proto
from graphtool.formats import sniffing
from graphtool.formats.source import readable_size
from graphtool.graph.origin import Format
from graphtool.opdefs.attrs import Attr, WeightsAttr
from graphtool.proto.fields import DELIMITED, Piece, delimited, fields
from graphtool.tensors.codec import MIN_VIEWED_BYTES, StoredTensor

# The numbers of the fields that lead to an entry of a node's attrs.
_PATHS: dict[Format, tuple[int, ...]] = {"graphdef": (1, 5), "metagraph": (2, 1, 5), "savedmodel": (2, 2, 1, 5)}
_LAST_TENSOR_FIELD = 4  # The content, after the dtype, the shape and a version.
_ALIGNMENT = 16  # NumPy keeps a misaligned array from BLAS. The fields around weights are longer than this.
_BYTES_PER_NODE = 1024  # In memory. Where a file has fewer for each, its nodes outweigh its weights.


class Lifted(NamedTuple):
    """A file's bytes with a marker in place of each attr that holds weights, and those attrs by their markers."""

    format: Format
    data: bytes
    weights: dict[bytes, Attr]


def read_lifted(file: BinaryIO) -> Lifted:
    """Read a file that may be a binary graph. Whatever is wrong with it stays in the bytes, for protobuf to find."""
    buffer = np.empty(readable_size(file), np.uint8).data
    content = buffer[: cast(io.BufferedIOBase, file).readinto(buffer)]
    format = sniffing.binary_format(content)
    if format == "savedmodel" and sum(field.number == _PATHS[format][0] for field in fields(content)) > 1:
        return Lifted(format, bytes(content), {})  # The other meta graphs are kept as messages.
    lifter = _Lifter(content)
    data = b"".join(lifter.without_weights(0, len(content), _PATHS[format]))
    return Lifted(format, data, lifter.aligned_weights())


class _Lifter:
    def __init__(self, content: memoryview) -> None:
        self._content = content
        self._found: dict[bytes, tuple[str, StoredTensor, int]] = {}  # With the position where each one ends.
        self._fields_left = len(content) // _BYTES_PER_NODE

    def without_weights(self, start: int, end: int, path: tuple[int, ...]) -> list[Piece]:
        """Return the pieces of the message between two positions."""
        if not path:
            return [self._marker(start, end) or self._content[start:end]]
        pieces: list[Piece] = []
        kept = position = start
        for field in fields(self._content[start:end]):
            if not self._fields_left:
                break
            self._fields_left -= 1
            field_start, position, size = position, start + field.end, len(field.payload)
            if size >= MIN_VIEWED_BYTES and (field.number, field.wire_type, field.missing) == (path[0], DELIMITED, 0):
                count = len(self._found)
                inside = self.without_weights(position - size, position, path[1:])
                if len(self._found) > count:
                    pieces += [self._content[kept:field_start], *delimited(field.number, inside)]
                    kept = position
        return [*pieces, self._content[kept:end]]

    def _marker(self, start: int, end: int) -> bytes | None:
        if (attr := _weights_attr(self._content[start:end])) is None:
            return None
        marker = os.urandom(16)  # So that no file holds it.
        self._found[marker] = attr.name, attr.value, end
        return marker

    def aligned_weights(self) -> dict[bytes, Attr]:
        """Shift each tensor back to an aligned address. That overwrites the fields before it, so it comes last."""
        address = np.frombuffer(self._content, np.uint8).ctypes.data
        weights: dict[bytes, Attr] = {}
        for marker, (name, tensor, end) in self._found.items():
            size = len(tensor.content)
            start = end - size - (address + end - size) % _ALIGNMENT
            place = self._content[start : start + size]
            place[:] = tensor.content
            weights[marker] = WeightsAttr(name, StoredTensor(tensor.header, place.toreadonly()))
        return weights


def _weights_attr(entry: memoryview) -> WeightsAttr | None:
    """Return the attr, if it is a tensor with large content that is encoded just as it would be written."""
    try:
        key, value = islice(fields(entry), 2)
        (tensor,) = islice(fields(value.payload), 1)
        *_, before, content = islice(fields(tensor.payload), _LAST_TENSOR_FIELD)
        if len(content.payload) < MIN_VIEWED_BYTES:
            return None
        header = proto.TensorProto.FromString(bytes(tensor.payload[: before.end]))
        attr = WeightsAttr(str(key.payload, "utf-8"), StoredTensor(header, content.payload))
    except (ValueError, DecodeError):
        return None
    is_header = all(field.number < _LAST_TENSOR_FIELD for field in fields(tensor.payload[: before.end]))
    return attr if is_header and b"".join(attr.pieces()[:-1]) == entry[: -len(content.payload)] else None
