"""Arguments, results and parameter lists as a SavedModel describes them to TensorFlow's loader."""

import inspect
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

import numpy as np

from graphtool import proto
from graphtool.authoring.specs import TensorShape, TensorSpec
from graphtool.authoring.tensors import EagerTensor
from graphtool.model.object_graph import messages
from graphtool.tensors.arrays import as_array
from graphtool.tensors.codec import encode_tensor
from graphtool.tensors.dtypes import DType

_SCALAR_FIELDS = {bool: "bool_value", int: "int64_value", float: "float64_value", str: "string_value"}


class Indescribable(Exception):
    """A SavedModel has no way to spell a value. The message is that value's description."""


def encode_structure(value: Any) -> proto.StructuredValue:
    return proto.StructuredValue(**_fields(value))


def function_spec(signature: inspect.Signature, input_signature: Any = None) -> proto.FunctionSpec:
    """Describe the parameters in the form of `inspect.FullArgSpec`."""

    def of_kind(*kinds: Any) -> list[Parameter]:
        return [parameter for parameter in signature.parameters.values() if parameter.kind in kinds]

    def defaults(parameters: list[Parameter]) -> dict[str, Any]:
        return {item.name: _default(item.default) for item in parameters if item.default is not item.empty}

    positional = of_kind(Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    keyword_only = of_kind(Parameter.KEYWORD_ONLY)
    parameters = inspect.FullArgSpec(
        args=[parameter.name for parameter in positional],
        varargs=next((parameter.name for parameter in of_kind(Parameter.VAR_POSITIONAL)), None),
        varkw=next((parameter.name for parameter in of_kind(Parameter.VAR_KEYWORD)), None),
        defaults=tuple(defaults(positional).values()) or None,
        kwonlyargs=[parameter.name for parameter in keyword_only],
        kwonlydefaults=defaults(keyword_only) or None,
        annotations={},
    )
    return proto.FunctionSpec(
        fullargspec=encode_structure(parameters), input_signature=encode_structure(input_signature)
    )


def _default(value: Any) -> Any:
    """Return an argument's default as it is saved.

    No saved trace has used a default that cannot be described, so None can stand for it.
    """
    try:
        _fields(value)
    except Indescribable:
        return None
    return value


def _fields(value: Any) -> dict[str, Any]:
    match value:
        case None:
            return {"none_value": {}}
        case np.ndarray() | np.generic():
            return {"numpy_value": encode_tensor(as_array(value))}
        case bool() | int() | float() | str() if not isinstance(value, int) or -(2**63) <= value < 2**63:
            return next({field: value} for kind, field in _SCALAR_FIELDS.items() if isinstance(value, kind))
        case TensorSpec():
            return messages.tensor_spec(value.name, value.dtype, value.shape.dims)
        case TensorShape():
            return {"tensor_shape_value": value.as_proto()}
        case DType():
            return {"tensor_dtype_value": value.enum}
        case EagerTensor() if value.dtype.kind not in ("resource", "variant"):
            return {"tensor_value": encode_tensor(value.array, value.dtype)}
        case tuple() if names := getattr(value, "_fields", None):
            return messages.named_tuple_of(type(value).__name__, dict(zip(names, map(_fields, value))))
        case tuple() | list():
            return (messages.list_of if isinstance(value, list) else messages.tuple_of)(*map(_fields, value))
        case Mapping() if all(isinstance(key, str) for key in value):
            return messages.dict_of({key: _fields(item) for key, item in value.items()})
    is_mapping = isinstance(value, Mapping)
    raise Indescribable("a dict with non-string keys" if is_mapping else f"a value of the type {type(value).__name__}")
