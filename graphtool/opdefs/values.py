"""Attr values as Python values.

| kind | Python value |
| --- | --- |
| string | `str`; `to_bytes` restores bytes that are not UTF-8 |
| int, float, bool | the same |
| type | `DType` |
| shape | a tuple with None for unknown sizes, or None |
| tensor | `StoredTensor` |
| func | `FunctionRef` |
| list(...) | a tuple of those |
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array, to_bytes, to_text
from graphtool.tensors.codec import StoredTensor, encode_tensor
from graphtool.tensors.shapes import shape_from_proto, shape_to_proto


class FunctionRef(NamedTuple):
    """A library function's name, with the attrs that instantiate it."""

    name: str
    attrs: Mapping[str, proto.AttrValue] = {}


class AttrPlaceholder(NamedTuple):
    """In a function body, stands for the function's attr of this name."""

    name: str


FIELD_OF_KIND = {
    "string": "s",
    "int": "i",
    "float": "f",
    "bool": "b",
    "type": "type",
    "shape": "shape",
    "tensor": "tensor",
    "func": "func",
}
_KIND_OF_FIELD = {field: kind for kind, field in FIELD_OF_KIND.items()}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "s": to_text,
    "i": int,
    "f": float,
    "b": bool,
    "type": dtypes.from_enum,
    "shape": shape_from_proto,
    "tensor": StoredTensor,
    "func": lambda function: FunctionRef(function.name, dict(function.attr)),
    "placeholder": AttrPlaceholder,
}


def kind_of(message: proto.AttrValue) -> str:
    """Return the kind as an OpDef spells it; "list" for an empty list, "placeholder", or "" for no value."""
    field = message.WhichOneof("value") or ""
    if field != "list":
        return _KIND_OF_FIELD.get(field, field)
    kinds = [_KIND_OF_FIELD[descriptor.name] for descriptor, _ in message.list.ListFields()]
    return f"list({', '.join(kinds)})" if kinds else "list"


def decode_value(message: proto.AttrValue) -> Any:
    field = message.WhichOneof("value")
    if field is None or field == "list":  # The oldest files write an empty list as no value at all.
        return tuple([_DECODERS[part.name](item) for part, items in message.list.ListFields() for item in items])
    return _DECODERS[field](getattr(message, field))


def encode_value(value: Any, kind: str | None = None) -> proto.AttrValue:
    """Return the message for a Python value. Without `kind` its type decides, and a tuple is a list, not a shape.

    Raises GraphError if the value is not of that kind.
    """
    if isinstance(value, proto.AttrValue):
        return value
    kind = kind or _natural_kind(value)
    try:
        if not kind.startswith("list("):
            return proto.AttrValue(**{FIELD_OF_KIND[kind]: _encode_item(value, kind)})
        if isinstance(value, str | bytes) or not isinstance(value, Iterable):
            raise TypeError
        item_kind = kind[5:-1]
        items = [_encode_item(item, item_kind) for item in value]
        return proto.AttrValue(list=proto.AttrValue.ListValue(**{FIELD_OF_KIND[item_kind]: items}))
    except (TypeError, ValueError) as error:
        hint = str(error) if isinstance(error, GraphError) else None
        raise GraphError("bad-attr", f"expected a value of kind {kind}, not {value!r}", hint=hint) from None


def _natural_kind(value: Any) -> str:
    if isinstance(value, list | tuple) and not isinstance(value, FunctionRef):
        item_kinds = list(map(_natural_kind, value)) or ["int"]
        return "list(float)" if set(item_kinds) == {"int", "float"} else f"list({item_kinds[0]})"
    value = value.item() if isinstance(value, np.generic) else value
    kinds = {bool: "bool", int: "int", float: "float", str: "string", bytes: "string", FunctionRef: "func"}
    return "type" if isinstance(value, dtypes.DType) else kinds.get(type(value), "tensor")


def _encode_item(value: Any, kind: str) -> Any:
    match kind:
        case "string" if isinstance(value, str | bytes):
            return to_bytes(value)
        case "int":
            return operator.index(value)
        case "float" if isinstance(value, Real):
            return float(value)
        case "bool" if isinstance(value, bool | np.bool_):
            return bool(value)
        case "type" if value is not None:
            return dtypes.as_dtype(value).enum
        case "shape":
            return value if isinstance(value, proto.TensorShapeProto) else shape_to_proto(value)
        case "tensor" if isinstance(value, StoredTensor):
            return value.proto
        case "tensor":
            return value if isinstance(value, proto.TensorProto) else encode_tensor(as_array(value))
        case "func" if isinstance(value, str):
            return proto.NameAttrList(name=value)
        case "func" if isinstance(value, FunctionRef):
            return proto.NameAttrList(name=value.name, attr=value.attrs)
    raise TypeError
