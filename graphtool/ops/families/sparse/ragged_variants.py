"""Ragged tensors inside variants, which is how loops and datasets carry them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.sparse._splits import check_nested_splits, splits_of, take_rows
from graphtool.ops.operands import vector_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, boxed
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, merge, merge_dim, with_rank


@dataclass(frozen=True, eq=False)
class Ragged:
    """Without splits it is a dense tensor."""

    nested_splits: Sequence[Array]
    values: Array

    def row(self, index: int) -> "Ragged":
        nested_splits, values = take_rows(self.nested_splits, self.values, np.array([index]))
        return Ragged(nested_splits[1:], values)

    def row_count(self) -> int:
        return len(self.nested_splits[0]) - 1 if self.nested_splits else len(self.values)

    def zeros_like(self) -> "Ragged":
        return Ragged(self.nested_splits, zeros(self.values.shape, self.values.dtype))

    def __add__(self, other: "Ragged") -> "Ragged":
        merge(self.values.shape, other.values.shape, "the shapes of the ragged values to add")
        return Ragged(self.nested_splits, self.values + other.values)


@kernel("RaggedTensorToVariant")
def to_variant(nested_splits: list[Array], values: Array, *, batched_input: bool) -> Array:
    if nested_splits:
        check_nested_splits(nested_splits, values)
    tensor = Ragged([splits.copy() for splits in nested_splits], values.copy())
    if not batched_input:
        return boxed(tensor)
    if nested_splits:
        return np.array([tensor.row(index) for index in range(tensor.row_count())], object)
    return np.array([Ragged([], tensor.values[index, ...]) for index in range(len(values))], object)


@shape_rule("RaggedTensorToVariant")
def to_variant_shape(nested_splits: list[Fact], values: Fact, *, batched_input: bool) -> Shape:
    if not batched_input:
        return ()
    if not nested_splits:
        return (values.dims or (None,))[:1]
    (length,) = with_rank(nested_splits[0].dims, 1, "ragged splits")
    return (length and length - 1,)


def _contents(encoded: Array, ragged_rank: int, dtype: DType) -> list[Ragged]:
    for item in encoded.flat:
        if not isinstance(item, Ragged):
            raise OpError(f"expected a variant that holds a ragged tensor, but it holds a {type(item).__name__}")
        merge_dim(len(item.nested_splits), ragged_rank, "the encoded and the expected ragged rank")
        if item.values.dtype != dtype.numpy:
            raise OpError(f"expected ragged values of type {dtype}, but found {item.values.dtype}")
    return list(encoded.flat)


@kernel("RaggedTensorFromVariant")
def from_variant(
    encoded: Array, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType
) -> tuple[Sequence[Array], Array]:
    """Stack the encoded tensors, with one more ragged axis for each axis of `encoded`."""
    inner_rank = max(output_ragged_rank - encoded.ndim, 0) if input_ragged_rank == -1 else input_ragged_rank
    items = _contents(encoded, inner_rank, Tvalues)
    if encoded.ndim == 0:
        return items[0].nested_splits, items[0].values
    if output_ragged_rank == 0:
        return [], np.stack([item.values for item in items]) if items else zeros([0], Tvalues.numpy)
    uniform = [np.arange(np.prod(encoded.shape[:axis]) + 1) * encoded.shape[axis] for axis in range(1, encoded.ndim)]
    lengths = [[item.row_count() for item in items]]
    lengths += [[size for item in items for size in np.diff(item.nested_splits[level])] for level in range(inner_rank)]
    values = [item.values for item in items if len(item.values)] or [item.values for item in items[:1]]
    return [*uniform, *map(splits_of, lengths)], np.concatenate(values) if values else zeros([0], Tvalues.numpy)


@shape_rule("RaggedTensorFromVariant")
def from_variant_shape(_encoded: Fact, *, output_ragged_rank: int) -> tuple[list[Shape], Shape]:
    return [(None,)] * output_ragged_rank, None


@kernel("RaggedTensorToVariantGradient")
def to_variant_grad(encoded: Array, row_splits: Array, values_shape: Array, *, Tvalues: DType) -> Array:
    """A row whose gradient was never written holds no ragged tensor, and gets zeros."""
    result = zeros(vector_of(values_shape, "dense_values_shape"), Tvalues.numpy)
    if encoded.ndim == 0:
        return encoded.item().values.reshape(result.shape) if isinstance(encoded.item(), Ragged) else result
    splits = vector_of(row_splits, "row_splits")
    for item, start, stop in zip(encoded.flat, splits[:-1], splits[1:], strict=True):
        if isinstance(item, Ragged):
            result[start:stop] = item.values.reshape(result[start:stop].shape)
    return result


@shape_rule("RaggedTensorToVariantGradient")
def to_variant_grad_shape(_encoded: Fact, _row_splits: Fact, values_shape: Fact) -> Shape:
    return values_shape.as_shape()
