"""The ops that parse Examples."""

from collections.abc import Sequence
from typing import Any

from google.protobuf import json_format

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.parsing.features import FeatureBatch, key_names, parsed, per_feature
from graphtool.ops.families.strings.elementwise import mapped
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, with_rank

Types = tuple[DType, ...]
Shapes = tuple[Shape, ...]
Outputs = list[list[Array]]


def _batch(serialized: Array) -> FeatureBatch:
    return FeatureBatch([example.features for example in parsed(proto.Example, serialized)], serialized.ndim == 1)


def sparse_and_dense(
    batch: FeatureBatch,
    sparse_keys: Sequence[str],
    sparse_types: Types,
    dense_keys: Sequence[str],
    defaults: list[Array],
    dense_shapes: Shapes,
) -> Outputs:
    sparse = per_feature(batch.sparse, 3, sparse_keys, sparse_types)
    return sparse + per_feature(batch.dense, 1, dense_keys, defaults, dense_shapes)


@kernel("ParseExample", "ParseExampleV2")
def parse_example(
    serialized: Array,
    _names: Array,
    sparse_keys: Array | list[Array],
    dense_keys: Array | list[Array],
    *ragged_keys_and_defaults: Any,
    sparse_types: Types,
    dense_shapes: Shapes,
    ragged_value_types: Types = (),
) -> Outputs:
    *ragged_keys, defaults = ragged_keys_and_defaults
    if not ragged_keys:
        with_rank(serialized.shape, 1, "serialized")
    batch = _batch(serialized)
    outputs = sparse_and_dense(
        batch, key_names(sparse_keys), sparse_types, key_names(dense_keys), defaults, dense_shapes
    )
    return outputs + (per_feature(batch.ragged, 2, key_names(ragged_keys), ragged_value_types) if ragged_keys else [])


@kernel("ParseSingleExample")
def parse_single_example(
    serialized: Array,
    defaults: list[Array],
    *,
    sparse_keys: tuple[str, ...],
    dense_keys: tuple[str, ...],
    sparse_types: Types,
    dense_shapes: Shapes,
) -> Outputs:
    with_rank(serialized.shape, 0, "serialized")
    return sparse_and_dense(_batch(serialized), sparse_keys, sparse_types, dense_keys, defaults, dense_shapes)


def batch_dims(serialized: Fact, op: str) -> Shape:
    """Return the shape of the records: a scalar for the single ops, a vector for the old ones, either for V2."""
    if op.endswith("V2") and serialized.rank in (None, 0):
        return serialized.dims
    return with_rank(serialized.dims, 0 if "Single" in op else 1, "serialized")


def sparse_and_dense_shapes(leading: Shape, sparse_count: int, dense_shapes: Shapes) -> list[list[Shape]]:
    rank = None if leading is None else len(leading) + 1
    dense = [None if leading is None or dims is None else leading + dims for dims in dense_shapes]
    return [[(None, rank)] * sparse_count, [(None,)] * sparse_count, [(rank,)] * sparse_count, dense]


def ragged_shapes(batch: Shape, count: int) -> list[list[Shape]]:
    """Return the shapes of the values and of the splits between examples."""
    size = batch[0] if batch else None
    return [[(None,)] * count, [(None if size is None else size + 1,)] * count]


@shape_rule("ParseExample", "ParseExampleV2", "ParseSingleExample")
def parse_example_shape(
    serialized: Fact,
    *_others: object,
    sparse_types: Types,
    dense_shapes: Shapes,
    ragged_value_types: Types = (),
    op: str,
) -> list[list[Shape]]:
    batch = batch_dims(serialized, op)
    shapes = sparse_and_dense_shapes(batch, len(sparse_types), dense_shapes)
    return shapes + (ragged_shapes(batch, len(ragged_value_types)) if op.endswith("V2") else [])


def _from_json(text: bytes) -> bytes:
    try:
        return json_format.Parse(text, proto.Example()).SerializeToString(deterministic=True)
    except json_format.ParseError as error:
        raise OpError(f"could not parse the JSON as an Example: {error}") from None


@kernel("DecodeJSONExample")
def decode_json_example(texts: Array) -> Array:
    return mapped(_from_json, texts)


shape_rule("DecodeJSONExample")(like_first)
