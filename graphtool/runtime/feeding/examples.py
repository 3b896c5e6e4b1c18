"""tf.Example records from plain values, for models that take them serialized, and the features that those parse."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.graph.node import Node
from graphtool.inference.engine import Inference
from graphtool.ops.families.parsing.features import LIST_FIELDS
from graphtool.tensors.arrays import to_bytes, to_text
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape


class ParsedFeature(NamedTuple):
    """A sparse or ragged feature has the shape [?]. A required one has a fixed length and no default."""

    key: str
    dtype: DType
    shape: Shape
    is_required: bool


def parsed_features(parser: Node) -> Iterator[ParsedFeature]:
    """Yield the features that a parser reads from each Example; none if its keys are not constants."""
    signature, inference = parser.signature, Inference(parser.graph)
    attrs = signature.attrs
    inputs = [(arg, inference.fact(tensor)) for (arg, _), tensor in zip(signature.input_labels(), parser.inputs)]
    keys = {arg: list(attrs.of_kind(arg, "list(string)", ())) for arg in ("dense_keys", "sparse_keys", "ragged_keys")}
    for arg, fact in inputs:
        if arg in keys:
            if fact.value is None or fact.value.dtype != object:
                return
            keys[arg] += map(to_text, fact.value.flat)
    defaults = (fact for arg, fact in inputs if arg == "dense_defaults")
    for key, default, shape in zip(keys["dense_keys"], defaults, attrs.of_kind("dense_shapes", "list(shape)", ())):
        is_fixed = shape is not None and None not in shape
        yield ParsedFeature(key, default.dtype, shape, is_fixed and 0 in (default.dims or ()))
    for arg, types in (("sparse_keys", "sparse_types"), ("ragged_keys", "ragged_value_types")):
        for key, dtype in zip(keys[arg], attrs.of_kind(types, "list(type)", ())):
            yield ParsedFeature(key, dtype, (None,), False)


def serialized_examples(columns: Sequence[tuple[str, DType, Sequence[list[Any] | None]]], count: int) -> list[bytes]:
    """Return `count` Examples. A column has a feature's key and dtype, and its values in each, or None for absent."""
    examples = [proto.Example() for _ in range(count)]
    features = [example.features.feature for example in examples]
    for key, dtype, rows in columns:
        field = LIST_FIELDS[dtype]
        for feature, values in zip(features, rows):
            if values is not None:
                getattr(feature[key], field).value.extend(values)
    return [example.SerializeToString() for example in examples]


def serialized_example(features: Mapping[str, Any]) -> bytes:
    """Return the Example with these features. Each is a value or a list, of integers, floats or strings."""
    example = proto.Example()
    for name, given in features.items():
        try:
            _fill(example.features.feature[name], given if isinstance(given, list) else [given])
        except (TypeError, ValueError, OverflowError):
            message = f"feature {name!r} must be a flat list of 64-bit integers, of floats or of strings"
            raise GraphError("bad-feed", message) from None
    return example.SerializeToString(deterministic=True)


def _fill(feature: proto.Feature, values: list[Any]) -> None:
    if not values:
        feature.SetInParent()
    elif all(isinstance(value, str | bytes) for value in values):
        feature.bytes_list.value.extend(map(to_bytes, values))
    elif all(isinstance(value, int) for value in values):
        feature.int64_list.value.extend(map(int, values))
    else:
        feature.float_list.value.extend(values)
