"""tf.Example records from plain values, for models that take them serialized."""

from collections.abc import Mapping
from typing import Any

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.tensors.arrays import to_bytes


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
