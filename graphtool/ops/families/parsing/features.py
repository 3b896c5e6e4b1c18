"""A batch of Example features as dense, sparse or ragged tensors."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np
from google.protobuf.message import DecodeError, Message

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.ops.families.state import elements
from graphtool.ops.families.strings.splitting import sparse_layout
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, to_text
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, format_shape, merge

M = TypeVar("M", bound=Message)
Values = Sequence[Any]

LIST_FIELDS = {dtypes.float32: "float_list", dtypes.int64: "int64_list", dtypes.string: "bytes_list"}


def parsed(message_type: type[M], serialized: Array) -> list[M]:
    """Return the messages in a scalar or vector."""
    if serialized.ndim > 1:
        raise OpError(
            f"expected serialized to be a scalar or vector, but it has shape {format_shape(serialized.shape)}"
        )
    messages = []
    for index, data in enumerate(serialized.flat):
        try:
            messages.append(message_type.FromString(data))
        except DecodeError:
            raise OpError(f"could not parse example input {index} as {message_type.__name__}: {data[:40]!r}") from None
    return messages


def key_names(keys: Array | Iterable[Array]) -> list[str]:
    """Return the feature names in a vector or a list of scalars."""
    return [to_text(key) for tensor in ([keys] if isinstance(keys, np.ndarray) else keys) for key in tensor.flat]


def values_of(feature: proto.Feature | None, key: str, dtype: DType) -> Values | None:
    """Return a feature's values, or None if it is absent or of no kind."""
    kind = None if feature is None else feature.WhichOneof("kind")
    if kind is None:
        return None
    if kind != LIST_FIELDS[dtype]:
        raise OpError(f"data types don't match for feature {key!r}: expected {dtype}, but found a {kind}")
    values: Values = getattr(feature, kind).value
    return values


def flat(rows: Iterable[Values], dtype: DType) -> Array:
    return np.fromiter(chain.from_iterable(rows), dtype.numpy)


def splits_of(rows: Iterable[Values]) -> Array:
    return np.cumsum([0, *map(len, rows)])


def per_feature(read: Callable[..., tuple[Any, ...]], outputs: int, *specs: Sequence[Any]) -> list[list[Any]]:
    """Read each feature from its entries in `specs`, and return one list per kind of output, as the ops give them."""
    if len(set(map(len, specs))) > 1:
        raise OpError(f"expected as many keys as types and shapes, but found {[len(spec) for spec in specs]}")
    results = list(map(read, *specs))
    return [[result[index] for result in results] for index in range(outputs)]


class FeatureBatch(NamedTuple):
    """The features of each example. Results lack the batch axis if the input was a scalar."""

    examples: Sequence[proto.Features]
    is_batched: bool

    def sparse(self, key: str, dtype: DType) -> tuple[Array, Array, Array]:
        rows = [row or () for row in self._rows(key, dtype)]
        indices, shape = sparse_layout(rows)
        first_axis = 0 if self.is_batched else 1
        return indices[:, first_axis:], flat(rows, dtype), shape[first_axis:]

    def ragged(self, key: str, dtype: DType) -> tuple[Array, Array]:
        rows = [row or () for row in self._rows(key, dtype)]
        return flat(rows, dtype), splits_of(rows) if self.is_batched else np.zeros(0, np.int64)

    def dense(self, key: str, default: Array, shape: Shape) -> tuple[Array]:
        """An empty default makes the feature required. If the first size is open, the default is the padding."""
        rows = self._rows(key, as_dtype(default.dtype))
        if shape and shape[0] is None:
            batch = _padded(key, [row or () for row in rows], default, elements.known_sizes(shape[1:], repr(key)))
        else:
            batch = _fixed(key, rows, default, elements.known_sizes(shape, repr(key)))
        return (batch if self.is_batched else batch[0, ...],)

    def _rows(self, key: str, dtype: DType) -> list[Values | None]:
        return [values_of(example.feature.get(key), key, dtype) for example in self.examples]


def _fixed(key: str, rows: list[Values | None], default: Array, sizes: tuple[int, ...]) -> Array:
    if default.size:
        merge(default.shape, sizes, f"the shapes of feature {key!r} and its default")
    check_allocation((len(rows), *sizes), default.itemsize)
    for index, row in enumerate(rows):
        if row is None and not default.size:
            raise OpError(f"feature {key!r} is required but could not be found in example {index}")
        if row is not None and len(row) != prod(sizes):
            expected = f"its shape {format_shape(sizes)} needs {prod(sizes)}"
            raise OpError(f"feature {key!r} has {len(row)} values in example {index}, but {expected}")
    fallback = default.ravel().tolist()
    return flat((fallback if row is None else row for row in rows), as_dtype(default.dtype)).reshape(len(rows), *sizes)


def _padded(key: str, rows: list[Values], padding: Array, sizes: tuple[int, ...]) -> Array:
    stride, longest = prod(sizes), max(map(len, rows), default=0)
    if padding.size != 1:
        raise OpError(f"feature {key!r} has a variable length, so its default must be one padding element")
    if any(len(row) % stride for row in rows):
        raise OpError(f"the number of values of feature {key!r} is not a multiple of its stride, {stride}")
    check_allocation((len(rows), longest), padding.itemsize)
    batch = np.full((len(rows), longest), padding.reshape(()), padding.dtype)
    batch[tuple(sparse_layout(rows)[0].T)] = flat(rows, as_dtype(padding.dtype))
    return batch.reshape(len(rows), longest // stride, *sizes)
