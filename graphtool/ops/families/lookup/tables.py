"""The three kinds of table: filled once, mutable, and mutable with TensorFlow's open-addressing layout."""

from itertools import repeat
from math import prod
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.families.strings.hashes import combine_murmur, murmur64
from graphtool.ops.operands import zeros
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import format_shape


class Table:
    """A mutable map from scalar keys to values of one shape. Entries are Python values, as `tolist` gives them."""

    def __init__(self, name: str, key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...] = ()) -> None:
        self.name = name
        self.key_dtype = key_dtype
        self.value_dtype = value_dtype
        self.value_shape = value_shape
        self.entries: dict[Any, Any] = {}

    def find(self, keys: Array, default: Array) -> Array:
        """`default` is one value, or one for each key."""
        listed, batch_shape = self._listed_keys(keys)
        shape = batch_shape + self.value_shape
        self._check_dtype("values", self.value_dtype, default)
        check_allocation(shape, default.itemsize)
        if default.shape not in (self.value_shape, shape):
            expected = f"{format_shape(self.value_shape)} or {format_shape(shape)}"
            raise OpError(f"expected shape {expected} for the default value, but found {format_shape(default.shape)}")
        defaults = self._listed_values(default, batch_shape) if default.shape == shape else repeat(default.tolist())
        return np.array(list(map(self.entries.get, listed, defaults)), default.dtype).reshape(shape)

    def insert(self, keys: Array, values: Array) -> None:
        self.entries.update(self._pairs(keys, values))

    def remove(self, keys: Array) -> None:
        for key in self._listed_keys(keys)[0]:
            self.entries.pop(key, None)

    def load(self, keys: Array, values: Array) -> None:
        """Replace the contents with what `export` gave."""
        self.entries = dict(self._pairs(keys, values))

    def export(self) -> tuple[Array, Array]:
        values = np.array(list(self.entries.values()), self.value_dtype.numpy)
        return np.array(list(self.entries), self.key_dtype.numpy), values.reshape(len(values), *self.value_shape)

    def _pairs(self, keys: Array, values: Array) -> list[tuple[Any, Any]]:
        listed, batch_shape = self._listed_keys(keys)
        return list(zip(listed, self._listed_values(values, batch_shape)))

    def _listed_keys(self, keys: Array) -> tuple[list[Any], tuple[int, ...]]:
        """Return the keys, and the shape in which they came."""
        self._check_dtype("keys", self.key_dtype, keys)
        return keys.ravel().tolist(), keys.shape

    def _listed_values(self, values: Array, batch_shape: tuple[int, ...]) -> list[Any]:
        self._check_dtype("values", self.value_dtype, values)
        if values.shape != (expected := batch_shape + self.value_shape):
            raise OpError(f"expected shape {format_shape(expected)} for the values, not {format_shape(values.shape)}")
        return list(values.reshape(prod(batch_shape), *self.value_shape).tolist())

    def _check_dtype(self, what: str, dtype: DType, tensor: Array) -> None:
        if tensor.dtype != dtype.numpy:
            raise OpError(f"the {what} of table {self.name!r} are {dtype}, but the op has {as_dtype(tensor.dtype)}")


class StaticTable(Table):
    """A table that is filled once. Filling it again with as many entries changes nothing, as in TensorFlow."""

    is_initialized = False

    def find(self, keys: Array, default: Array) -> Array:
        self._check_initialized()
        return super().find(keys, default)

    def export(self) -> tuple[Array, Array]:
        self._check_initialized()
        return super().export()

    def insert(self, keys: Array, values: Array) -> None:
        raise OpError(f"table {self.name!r} is not mutable")

    def remove(self, keys: Array) -> None:
        raise OpError(f"table {self.name!r} is not mutable")

    def load(self, keys: Array, values: Array) -> None:
        pairs = self._pairs(keys, values)
        if self.is_initialized:
            if len(pairs) != len(self.entries):
                raise OpError(f"table {self.name!r} was already initialized with different data")
            return
        entries: dict[Any, Any] = {}
        for key, value in pairs:
            if (first := entries.setdefault(key, value)) is not value and first != value:
                raise OpError(f"the table has different values for the same key: {key!r} has {first!r} and {value!r}")
        self.entries, self.is_initialized = entries, True

    def _check_initialized(self) -> None:
        if not self.is_initialized:
            hint = "run its initializer first with `setup=`; it is often named init_all_tables"
            raise OpError(f"table {self.name!r} is not initialized", hint=hint, code="uninitialized")


class DenseTable(Table):
    """A table whose keys may be vectors, and that is exported bucket by bucket. Keys are kept as tuples."""

    def __init__(self, plain: Table, markers: tuple[Array, ...], bucket_count: int, max_load: float) -> None:
        """`markers` are the keys that stand for an empty bucket and, if there is a second, a deleted one."""
        super().__init__(plain.name, plain.key_dtype, plain.value_dtype, plain.value_shape)
        self._key_shape = markers[0].shape
        self._markers = [tuple(marker.ravel().tolist()) for marker in markers]
        self._bucket_count = bucket_count
        self._max_load = max_load
        if len(set(self._markers)) < len(markers):
            raise OpError("the empty and deleted keys cannot be equal")
        if bucket_count < 4 or bucket_count.bit_count() != 1 or not 0 < max_load < 1:
            found = f"{bucket_count} and {max_load}"
            raise OpError(f"need a power of 2 from 4 on as initial_num_buckets and a load in (0, 1), not {found}")

    def insert(self, keys: Array, values: Array) -> None:
        pairs = self._pairs(keys, values)
        while len(self.entries) + len(pairs) > self._bucket_count * self._max_load:
            self._bucket_count *= 2
        self.entries.update(pairs)

    def load(self, keys: Array, values: Array) -> None:
        self._check_dtype("keys", self.key_dtype, keys)
        listed = map(tuple, keys.reshape(-1, prod(self._key_shape)).tolist())
        rows = values.reshape(-1, *self.value_shape)
        pairs = zip(listed, self._listed_values(rows, rows.shape[:1]), strict=True)
        self.entries = {key: value for key, value in pairs if key not in self._markers}
        self._bucket_count = 1 << (len(rows) - 1).bit_length()

    def export(self) -> tuple[Array, Array]:
        keys = zeros((self._bucket_count, prod(self._key_shape)), self.key_dtype.numpy)
        values = zeros((self._bucket_count, prod(self.value_shape)), self.value_dtype.numpy)
        keys[:] = np.array(self._markers[0], keys.dtype)
        taken: dict[int, Any] = {}
        for key in self.entries:
            bucket, probes = _bucket_hash(key) % self._bucket_count, 0
            while bucket in taken:
                probes += 1
                bucket = (bucket + probes) % self._bucket_count
            taken[bucket] = key
        for target, content in zip((keys, values), super().export()):
            target[list(taken)] = content.reshape(len(taken), target.shape[1])
        return keys, values

    def _listed_keys(self, keys: Array) -> tuple[list[Any], tuple[int, ...]]:
        self._check_dtype("keys", self.key_dtype, keys)
        batch_shape = keys.shape[: keys.ndim - len(self._key_shape)]
        if batch_shape + self._key_shape != keys.shape:
            raise OpError(f"the keys' shape {format_shape(keys.shape)} must end with {format_shape(self._key_shape)}")
        listed = list(map(tuple, keys.reshape(-1, prod(self._key_shape)).tolist()))
        if not set(self._markers).isdisjoint(listed):
            raise OpError("using the empty_key or deleted_key as a table key is not allowed")
        return listed, batch_shape


def _bucket_hash(key: tuple[Any, ...]) -> int:
    parts = [murmur64(part) if isinstance(part, bytes) else part % 2**64 for part in key]
    combined = 0
    for part in parts:
        combined = combine_murmur(combined, part)
    return parts[0] if len(parts) == 1 else combined
