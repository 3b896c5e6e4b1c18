"""Feature crosses: for each example, every way to take one value from each column, joined or hashed."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain, product
from math import prod
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.strings._farmhash import fingerprint64
from graphtool.ops.families.strings.hashes import Hasher, combine_fingerprints, sip_hasher
from graphtool.ops.families.strings.joining import POINTER_BYTES, joined, ragged_rows
from graphtool.ops.families.strings.splitting import sparse_layout
from graphtool.ops.operands import check_indices, scalar_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, merge, with_rank

Column = list[list[Any]]  # Each example's values.
Crosses = list[list[tuple[Any, ...]]]
Sparse = tuple[Array, Array, Array]

_SEPARATOR = b"_X_"
_MOST_BUCKETS = 2**63 - 1


def _sparse_column(indices: Array, values: Array, shape: Array) -> Column:
    items = vector_of(values, "the values")
    merge(indices.shape, (len(items), 2), "the shape of the indices and one with a pair per value")
    merge(shape.shape, (2,), "the shape of a dense shape and a matrix's")
    check_allocation(shape[:1], POINTER_BYTES)
    check_indices(indices[:, 0], int(shape[0]))
    rows: Column = [[] for _ in range(shape[0])]
    for row, item in zip(indices[:, 0].tolist(), items):
        rows[row].append(item)
    return rows


def _sparse_columns(indices: list[Array], values: list[Array], shapes: list[Array]) -> list[Column]:
    return [_sparse_column(*parts) for parts in zip(indices, values, shapes, strict=True)]


def _dense_columns(matrices: list[Array]) -> list[Column]:
    for matrix in matrices:
        with_rank(matrix.shape, 2, "a dense input")
    return [matrix.tolist() for matrix in matrices]


def _crosses(columns: Sequence[Column], convert: Callable[[Any], Any]) -> Crosses:
    if len(sizes := set(map(len, columns))) > 1:
        raise OpError(f"the inputs must have one batch size, but have {sorted(sizes)}")
    examples = list(zip(*columns))
    check_allocation((sum(prod(map(len, example)) for example in examples), len(columns)), POINTER_BYTES)
    return [list(product(*(map(convert, values) for values in example))) for example in examples]


def _joined_crosses(columns: Sequence[Column], separator: bytes) -> tuple[Crosses, Array]:
    crosses = _crosses(columns, lambda value: value if isinstance(value, bytes) else b"%d" % value)
    return crosses, joined(chain.from_iterable(crosses), separator)


def _hashed_crosses(columns: Sequence[Column], hasher: Hasher, buckets: int, *start: int) -> tuple[Crosses, Array]:
    crosses = _crosses(columns, lambda value: hasher(value) if isinstance(value, bytes) else value % 2**64)
    hashes = (reduce(combine_fingerprints, (*start, *cross)) for cross in chain.from_iterable(crosses))
    return crosses, np.fromiter(hashes, np.uint64) % (buckets if buckets > 0 else _MOST_BUCKETS)


def _crossed(columns: Sequence[Column], is_hashed: bool, buckets: int, hash_key: int) -> tuple[Crosses, Array]:
    if is_hashed:
        return _hashed_crosses(columns, fingerprint64, buckets, hash_key % 2**64)
    return _joined_crosses(columns, _SEPARATOR)


def _as_sparse(crosses: Crosses, values: Array) -> Sparse:
    indices, shape = sparse_layout(crosses)
    return indices, values, shape


@kernel("SparseCross")
def sparse_cross(*inputs: list[Array], hashed_output: bool, num_buckets: int, hash_key: int) -> Sparse:
    columns = _sparse_columns(*inputs[:3]) + _dense_columns(inputs[3])
    return _as_sparse(*_crossed(columns, hashed_output, num_buckets, hash_key))


@kernel("SparseCrossV2")
def sparse_cross_joined(
    indices: list[Array], values: list[Array], shapes: list[Array], dense: list[Array], separator: Array
) -> Sparse:
    columns = _sparse_columns(indices, values, shapes) + _dense_columns(dense)
    return _as_sparse(*_joined_crosses(columns, scalar_of(separator, "the separator")))


def _integers_as_bytes(column: Column) -> Column:
    """TensorFlow hashes only the low four bytes of an integer."""
    return [[v if isinstance(v, bytes) else (v % 2**32).to_bytes(4, "little") for v in row] for row in column]


@kernel("SparseCrossHashed")
def sparse_cross_hashed(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    num_buckets: Array,
    is_strong: Array,
    salt: Array,
) -> Sparse:
    columns = list(map(_integers_as_bytes, _sparse_columns(indices, values, shapes)))
    columns += map(_integers_as_bytes, _dense_columns(dense)) if is_strong else _dense_columns(dense)
    hasher = sip_hasher(vector_of(salt, "the salt")) if is_strong else fingerprint64
    return _as_sparse(*_hashed_crosses(columns, hasher, scalar_of(num_buckets, "num_buckets")))


@shape_rule("SparseCross", "SparseCrossV2", "SparseCrossHashed")
def sparse_cross_shape(*_inputs: Fact | list[Fact]) -> tuple[Shape, Shape, Shape]:
    return (None, 2), (None,), (2,)


@kernel("RaggedCross")
def ragged_cross(
    *inputs: list[Array], input_order: str, hashed_output: bool, num_buckets: int, hash_key: int
) -> tuple[Array, Array]:
    by_kind = {
        "R": [ragged_rows(*parts) for parts in zip(*inputs[:2], strict=True)],
        "S": _sparse_columns(*inputs[2:5]),
        "D": _dense_columns(inputs[5]),
    }
    if sorted(input_order) != sorted(kind for kind, columns in by_kind.items() for _ in columns):
        raise OpError(f"input_order must have an R, S or D for each input, but is {input_order!r}")
    crosses, values = _crossed([by_kind[kind].pop(0) for kind in input_order], hashed_output, num_buckets, hash_key)
    return values, np.cumsum([0, *map(len, crosses)])


@shape_rule("RaggedCross")
def ragged_cross_shape(*inputs: list[Fact]) -> tuple[Shape, Shape]:
    lengths = [with_rank(splits.dims, 1, "the row splits")[0] for splits in inputs[1]]
    batches = [with_rank(dense.dims, 2, "a dense input")[0] for dense in inputs[5]]
    lengths += [batch + 1 for batch in batches if batch is not None]
    return (None,), (next(filter(None, lengths), None),)
