"""The messages of an object graph, for all who write one."""

from collections.abc import Mapping
from typing import Any

from graphtool import proto
from graphtool.model.object_graph.reader import VARIABLE_VALUE
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, shape_to_proto

# How the loader knows which class to give an object.
PLAIN, SIGNATURE_MAP = "_generic_user_object", "signature_map"
LIST, TUPLE, DICT = (f"trackable_{kind}_wrapper" for kind in ("list", "tuple", "dict"))

Fields = dict[str, Any]  # What a message is made from.


def user_object(identifier: str = PLAIN) -> Fields:
    return {"user_object": {"identifier": identifier, "version": {"producer": 1, "min_consumer": 1}}}


def variable_object(name: str, dtype: DType, shape: Shape, *, trainable: bool) -> Fields:
    return {"variable": {"name": name, "dtype": dtype.enum, "shape": shape_to_proto(shape), "trainable": trainable}}


def variable_attribute(name: str, key: str) -> Fields:
    """Return what ties a variable to its key in the checkpoint's object graph."""
    return {"name": VARIABLE_VALUE, "full_name": name, "checkpoint_key": key}


def escaped(name: str) -> str:
    """Return a child's name as a step of a checkpoint key."""
    return name.replace(".", "..").replace("/", ".S")


def tensor_spec(name: str | None, dtype: DType, shape: Shape) -> Fields:
    return {"tensor_spec_value": {"name": name, "shape": shape_to_proto(shape), "dtype": dtype.enum}}


def tuple_of(*items: Fields | proto.StructuredValue) -> Fields:
    return {"tuple_value": {"values": items}}


def list_of(*items: Fields | proto.StructuredValue) -> Fields:
    return {"list_value": {"values": items}}


def dict_of(items: Mapping[str, Fields]) -> Fields:
    return {"dict_value": {"fields": {key: proto.StructuredValue(**item) for key, item in items.items()}}}


def named_tuple_of(name: str, items: Mapping[str, Fields]) -> Fields:
    return {"named_tuple_value": {"name": name, "values": [{"key": key, "value": item} for key, item in items.items()]}}
