"""The ops that parse SequenceExamples: a context like an Example's, and features with a value list per step."""

from collections.abc import Collection, Sequence
from itertools import chain, compress
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.parsing.examples import (
    Outputs,
    Shapes,
    Types,
    batch_dims,
    ragged_shapes,
    sparse_and_dense,
    sparse_and_dense_shapes,
)
from graphtool.ops.families.parsing.features import (
    FeatureBatch,
    Values,
    flat,
    key_names,
    parsed,
    per_feature,
    splits_of,
    values_of,
)
from graphtool.ops.families.state import elements
from graphtool.ops.families.strings.splitting import sparse_layout
from graphtool.ops.operands import zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, format_shape

T = TypeVar("T")


class _SequenceBatch(NamedTuple):
    examples: Sequence[proto.SequenceExample]
    is_batched: bool

    def context(self) -> FeatureBatch:
        return FeatureBatch([example.context for example in self.examples], self.is_batched)

    def sparse(self, key: str, dtype: DType) -> tuple[Array, Array, Array]:
        sequences, steps = self._steps(key, dtype)
        (step_places, outer), (value_places, inner) = sparse_layout(sequences), sparse_layout(steps)
        indices = np.hstack([step_places[value_places[:, 0]], value_places[:, 1:]])
        first_axis = 0 if self.is_batched else 1
        return indices[:, first_axis:], flat(steps, dtype), np.append(outer, inner[1])[first_axis:]

    def ragged(self, key: str, dtype: DType) -> tuple[Array, Array, Array]:
        sequences, steps = self._steps(key, dtype)
        return flat(steps, dtype), splits_of(sequences), splits_of(steps)

    def dense(self, key: str, dtype: DType, shape: Shape, may_be_missing: bool) -> tuple[Array, Array]:
        """Return the steps, padded with zeros to the longest sequence, and each sequence's length."""
        if not may_be_missing and any(key not in example.feature_lists.feature_list for example in self.examples):
            raise OpError(f"feature list {key!r} is required but could not be found", hint="allow_missing permits that")
        sizes = elements.known_sizes(shape, repr(key))
        sequences, steps = self._steps(key, dtype)
        if wrong := [len(step) for step in steps if len(step) != prod(sizes)]:
            raise OpError(f"feature list {key!r} has a step of {wrong[0]} values, but shape {format_shape(sizes)}")
        places, outer = sparse_layout(sequences)
        batch, lengths = zeros((*outer, *sizes), dtype.numpy), np.diff(splits_of(sequences))
        batch[tuple(places.T)] = flat(steps, dtype).reshape(len(steps), *sizes)
        return (batch, lengths) if self.is_batched else (batch[0], lengths[0])

    def _steps(self, key: str, dtype: DType) -> tuple[list[list[Values]], list[Values]]:
        """Return each example's steps, and all of them in one list."""
        found = (example.feature_lists.feature_list.get(key, proto.FeatureList()) for example in self.examples)
        sequences = [[values_of(step, key, dtype) or () for step in listed.feature] for listed in found]
        return sequences, list(chain.from_iterable(sequences))


class _Keys(NamedTuple):
    """The names of the wanted features, which the three ops take in three ways."""

    context_sparse: Sequence[str]
    context_dense: Sequence[str]
    list_sparse: Sequence[str]
    list_dense: Sequence[str]
    may_be_missing: Collection[str]
    context_ragged: Sequence[str] = ()
    list_ragged: Sequence[str] = ()

    @classmethod
    def in_inputs(cls, inputs: Sequence[Any], op: str) -> "_Keys":
        if op == "ParseSingleSequenceExample":
            return cls(*map(key_names, (*inputs[1:5], inputs[0])))
        sparse, dense, ragged, list_sparse, list_dense, list_ragged = map(key_names, inputs[1:7])
        optional = set(compress(list_dense, inputs[7].flat))
        return cls(sparse, dense, list_sparse, list_dense, optional, ragged, list_ragged)


_OPS = ("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")


def _outputs_of(op: str, context: list[T], context_ragged: list[T], lists: list[T], lists_ragged: list[T]) -> list[T]:
    """Only V2 has ragged features, and the single op has no lengths, which come last in `lists`."""
    if op == "ParseSequenceExampleV2":
        return context + context_ragged + lists + lists_ragged
    return context + (lists if op == "ParseSequenceExample" else lists[:-1])


@kernel(*_OPS)
def parse_sequences(
    serialized: Array,
    *inputs: Any,
    context_sparse_types: Types,
    context_dense_shapes: Shapes,
    context_ragged_value_types: Types = (),
    feature_list_sparse_types: Types,
    feature_list_dense_types: Types,
    feature_list_dense_shapes: Shapes,
    feature_list_ragged_value_types: Types = (),
    context_sparse_keys: tuple[str, ...] = (),
    context_dense_keys: tuple[str, ...] = (),
    feature_list_sparse_keys: tuple[str, ...] = (),
    feature_list_dense_keys: tuple[str, ...] = (),
    feature_list_dense_missing_assumed_empty: tuple[str, ...] = (),
    op: str,
) -> Outputs:
    batch_dims(Fact(serialized.shape), op)
    if op == "ParseSequenceExample":
        listed = (context_sparse_keys, context_dense_keys, feature_list_sparse_keys, feature_list_dense_keys)
        keys = _Keys(*listed, feature_list_dense_missing_assumed_empty)
    else:
        keys = _Keys.in_inputs(inputs, op)
    defaults = inputs[-2 if op == "ParseSingleSequenceExample" else -1]
    batch = _SequenceBatch(parsed(proto.SequenceExample, serialized), serialized.ndim == 1)
    context, optional = batch.context(), [key in keys.may_be_missing for key in keys.list_dense]
    return _outputs_of(
        op,
        sparse_and_dense(
            context, keys.context_sparse, context_sparse_types, keys.context_dense, defaults, context_dense_shapes
        ),
        per_feature(context.ragged, 2, keys.context_ragged, context_ragged_value_types),
        per_feature(batch.sparse, 3, keys.list_sparse, feature_list_sparse_types)
        + per_feature(batch.dense, 2, keys.list_dense, feature_list_dense_types, feature_list_dense_shapes, optional),
        per_feature(batch.ragged, 3, keys.list_ragged, feature_list_ragged_value_types),
    )


@shape_rule(*_OPS)
def parse_sequences_shape(
    serialized: Fact,
    *_others: object,
    context_sparse_types: Types,
    context_dense_shapes: Shapes,
    context_ragged_value_types: Types = (),
    feature_list_sparse_types: Types,
    feature_list_dense_shapes: Shapes,
    feature_list_ragged_value_types: Types = (),
    op: str,
) -> list[list[Shape]]:
    batch = batch_dims(serialized, op)
    steps = None if batch is None else (*batch, None)
    lists = sparse_and_dense_shapes(steps, len(feature_list_sparse_types), feature_list_dense_shapes)
    values, outer_splits = ragged_shapes(batch, len(feature_list_ragged_value_types))
    return _outputs_of(
        op,
        sparse_and_dense_shapes(batch, len(context_sparse_types), context_dense_shapes),
        ragged_shapes(batch, len(context_ragged_value_types)),
        [*lists, [batch] * len(feature_list_dense_shapes)],
        [values, outer_splits, values],
    )
