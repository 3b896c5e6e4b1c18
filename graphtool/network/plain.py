"""Messages and attr values as data that JSON can hold, and back.

An attr is a bare value where its op's signature or its Python type tells its kind. Any other is `{KIND: VALUE}`. What
neither form would give back bit for bit is `{"encoded": BASE64}`.
"""

import base64
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from graphtool import proto
from graphtool.diagnostics import GraphError, Location
from graphtool.graph.library import FunctionLibrary
from graphtool.opdefs.attrs import Attr, Attrs
from graphtool.opdefs.registry import bundled_ops
from graphtool.opdefs.values import FIELD_OF_KIND, FunctionRef, encode_value
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array, to_text
from graphtool.tensors.codec import StoredTensor, encode_tensor
from graphtool.tensors.shapes import element_count, shape_to_proto

M = TypeVar("M", bound=Message)

FORMAT_VERSION = 1
# What Python raises when data has another shape than the code that reads it expects.
MALFORMED = (TypeError, ValueError, LookupError, AttributeError, OverflowError, RecursionError, DecodeError)

_KINDS = {*FIELD_OF_KIND, *(f"list({kind})" for kind in FIELD_OF_KIND)}
_MOST_LISTED_ELEMENTS = 64
_SHARED_CHARACTERS = 4096


def bad_network(message: str, node: str | None = None, hint: str | None = None) -> GraphError:
    return GraphError("bad-network", message, Location(node), hint)


def packed(message: Message) -> str:
    """Return a message in base64, with its unknown fields."""
    return base64.b64encode(message.SerializeToString(deterministic=True)).decode()


def unpacked(kind: type[M], text: str) -> M:
    return kind.FromString(base64.b64decode(text, validate=True))


def copied(value: Any) -> Any:
    """Return plain data that shares no list or dict with the original."""
    if type(value) is dict:
        return {key: item if type(item) is str else copied(item) for key, item in value.items()}
    return [*map(copied, value)] if type(value) is list else value


class AttrCodec:
    """Converts the attrs of one model. Equal attrs are converted once, and come back as one object."""

    def __init__(self, library: FunctionLibrary) -> None:
        self._library = library
        self._plain: dict[tuple[str, Attrs], dict[str, Any]] = {}
        self._values: dict[tuple[str, Attr], Any] = {}
        self._attrs: dict[tuple[str, str], Attrs] = {}

    def to_plain(self, op: str, attrs: Attrs) -> dict[str, Any]:
        if (op, attrs) not in self._plain:
            self._plain[op, attrs] = {name: self._value(op, attrs.entries[name]) for name in sorted(attrs)}
        plain: dict[str, Any] = copied(self._plain[op, attrs])
        return plain

    def from_plain(self, op: str, plain: Mapping[str, Any]) -> Attrs:
        """Also takes what `Graph.add_node` does, such as arrays and dtypes. Raises GraphError for a bad value."""
        try:
            key = op, json.dumps(plain)
        except MALFORMED:
            return self._decoded(op, plain)
        if len(key[1]) > _SHARED_CHARACTERS:
            return self._decoded(op, plain)
        if key not in self._attrs:
            self._attrs[key] = self._decoded(op, plain)
        return self._attrs[key]

    def _kinds(self, op: str) -> Mapping[str, str]:
        spec = self._library.find_spec(op)
        return {} if spec is None else spec.attr_kinds

    def _value(self, op: str, attr: Attr) -> Any:
        if (op, attr) not in self._values:
            # The reader may lack a custom op's signature, so only a bundled one may be left to tell the kind.
            declared = self._kinds(op).get(attr.name)
            kinds = [declared] if op in bundled_ops("current") and op not in self._library else [declared, None]
            exact = (form for form in _forms(attr) if all(_gives(form, kind, attr.message) for kind in kinds))
            self._values[op, attr] = next(exact, attr)
            if self._values[op, attr] is attr:
                self._values[op, attr] = {"encoded": packed(attr.message)}
        return self._values[op, attr]

    def _decoded(self, op: str, plain: Mapping[str, Any]) -> Attrs:
        entries, kinds = [], self._kinds(op)
        for name, value in plain.items():
            try:
                name.encode()
                entries.append(Attr(name, _message(value, kinds.get(name))))
            except MALFORMED as error:
                reason = str(error)[:200] if isinstance(error, GraphError) else "its value is malformed"
                raise bad_network(f"attr {name!r}: {reason}") from None
        return Attrs(entries)


def _forms(attr: Attr) -> Iterator[Any]:
    """Yield the readable forms of an attr, the plainest first."""
    kind = "list(int)" if attr.kind == "list" else attr.kind
    if kind in _KINDS:
        is_list = kind.startswith("list")
        try:
            value = [_plain_item(item) for item in attr.value] if is_list else _plain_item(attr.value)
        except ValueError:
            return
        yield from [] if "tensor" in kind else [value]
        yield {kind: value}


def _plain_item(value: Any) -> Any:
    """Return one attr value as plain data. Raises ValueError for what strict JSON cannot hold."""
    if isinstance(value, StoredTensor):
        return _plain_tensor(value)
    if isinstance(value, dtypes.DType | FunctionRef):
        return value.name
    if isinstance(value, str):
        value.encode()
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError
    return list(value) if isinstance(value, tuple) else value


def _plain_tensor(tensor: StoredTensor) -> dict[str, Any]:
    plain = {"dtype": tensor.dtype.name, "shape": _plain_item(tensor.shape)}
    count = element_count(tensor.shape)
    if count is not None and count <= _MOST_LISTED_ELEMENTS and tensor.dtype.kind in ("float", "int", "bool", "string"):
        try:
            items = tensor.array.ravel().tolist()
            listed = plain | {"values": [_plain_item(to_text(i) if isinstance(i, bytes) else i) for i in items]}
            if _tensor(listed).SerializeToString() == tensor.proto.SerializeToString():
                return listed
        except MALFORMED:
            pass
    rest = proto.TensorProto()
    rest.CopyFrom(tensor.proto)
    rest.ClearField("dtype")
    rest.ClearField("tensor_shape")
    return plain | {"encoded": packed(rest)}


def _gives(form: Any, kind: str | None, message: proto.AttrValue) -> bool:
    try:
        return _message(form, kind).SerializeToString() == message.SerializeToString()
    except MALFORMED:
        return False


def _message(value: Any, kind: str | None) -> proto.AttrValue:
    if isinstance(value, Mapping):
        if len(value) != 1 or not (value.keys() <= _KINDS or "encoded" in value):
            raise bad_network("a dict must have one key, which names the kind, as in {'type': 'float32'}")
        [(kind, value)] = value.items()
        if kind == "encoded":
            return unpacked(proto.AttrValue, value)
        if kind == "tensor":
            value = _tensor(value)
        elif kind == "list(tensor)":
            value = [*map(_tensor, value)]
    if kind == "type":
        value = _dtype(value)
    return encode_value(value, kind)


def _dtype(name: Any) -> dtypes.DType:
    is_ref = isinstance(name, str) and name.endswith("_ref")
    return dtypes.as_dtype(name.removesuffix("_ref")).ref if is_ref else dtypes.as_dtype(name)


def _tensor(plain: Any) -> Any:
    if not isinstance(plain, Mapping):
        return plain
    dtype = dtypes.as_dtype(plain["dtype"])
    if "values" in plain:
        return encode_tensor(as_array(plain["values"], dtype).reshape(plain["shape"]), dtype)
    tensor = unpacked(proto.TensorProto, plain["encoded"])
    tensor.MergeFrom(proto.TensorProto(dtype=dtype.enum, tensor_shape=shape_to_proto(plain["shape"])))
    return tensor
