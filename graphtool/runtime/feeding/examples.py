"""tf.Example records from plain values, for models that take them serialized, and the features that those parse."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.graph.node import Node
from graphtool.inference.engine import Inference
from graphtool.ops.facts import Fact
from graphtool.ops.families.parsing.features import LIST_FIELDS
from graphtool.ops.traits import SEQUENCE_PARSERS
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
    """Yield what a parser reads from each Example or a SequenceExample's context; none if its keys are no constants."""
    prefix, attrs = "context_" if parser.op in SEQUENCE_PARSERS else "", parser.signature.attrs
    inputs = _known_inputs(parser)
    dense, sparse, ragged = (_keys(parser, inputs, f"{prefix}{kind}_keys") for kind in ("dense", "sparse", "ragged"))
    if dense is None or sparse is None or ragged is None:
        return
    defaults = (fact for arg, fact in inputs if arg == f"{prefix}dense_defaults")
    for key, default, shape in zip(dense, defaults, attrs.of_kind(f"{prefix}dense_shapes", "list(shape)", ())):
        is_fixed = shape is not None and None not in shape
        yield ParsedFeature(key, default.dtype, shape, is_fixed and 0 in (default.dims or ()))
    for keys, types in ((sparse, "sparse_types"), (ragged, "ragged_value_types")):
        for key, dtype in zip(keys, attrs.of_kind(prefix + types, "list(type)", ())):
            yield ParsedFeature(key, dtype, (None,), False)


def dense_feature_lists(parser: Node) -> Iterator[tuple[str, DType, Shape]]:
    """Yield the key, dtype and one step's shape of each dense list that a parser reads from a SequenceExample."""
    attrs = parser.signature.attrs
    yield from zip(
        _keys(parser, _known_inputs(parser), "feature_list_dense_keys") or (),
        attrs.of_kind("feature_list_dense_types", "list(type)", ()),
        attrs.of_kind("feature_list_dense_shapes", "list(shape)", ()),
    )


def _known_inputs(parser: Node) -> list[tuple[str, Fact]]:
    inference = Inference(parser.graph)
    return [(arg, inference.fact(tensor)) for (arg, _), tensor in zip(parser.signature.input_labels(), parser.inputs)]


def _keys(parser: Node, inputs: list[tuple[str, Fact]], name: str) -> list[str] | None:
    """Some parsers take their keys as an attr, and others as inputs."""
    keys = list(parser.signature.attrs.of_kind(name, "list(string)", ()))
    for fact in (fact for arg, fact in inputs if arg == name):
        if fact.value is None or fact.value.dtype != object:
            return None
        keys += map(to_text, fact.value.flat)
    return keys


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


def serialized_feature_lists(lists: Mapping[str, Sequence[list[Any]]]) -> bytes:
    """Return the SequenceExample with these values for each step. An Example's bytes in front give it a context."""
    example = proto.SequenceExample()
    for name, steps in lists.items():
        for values in steps:
            _fill(example.feature_lists.feature_list[name].feature.add(), values)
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
