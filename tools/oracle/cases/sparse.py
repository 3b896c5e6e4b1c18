"""Sparse tensors, sets and ragged tensors."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tools.oracle.case import Case, sample

Parts = tuple[np.ndarray, np.ndarray, np.ndarray]
SPLITS = np.array([0, 2, 2, 5])
INNER_SPLITS = np.array([0, 1, 4, 4, 5, 7])


def longs(*values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def sparse(rng: np.random.Generator, shape: tuple[int, ...], dtype: str = "float32", density: float = 0.5) -> Parts:
    indices = np.argwhere(rng.random(shape) < density)
    return indices, sample(rng, len(indices), dtype), longs(*shape)


def shuffled(rng: np.random.Generator, parts: Parts) -> Parts:
    order = rng.permutation(len(parts[0]))
    return parts[0][order], parts[1][order], parts[2]


def layouts(rng: np.random.Generator) -> Iterator[Case]:
    for shape, dtype, density in product(((5,), (4, 3), (3, 2, 2)), ("float32", "string"), (0, 0.4)):
        tensor, default = sparse(rng, shape, dtype, density), sample(rng, (), dtype)
        for indices, values, sizes in (tensor, shuffled(rng, tensor)):
            yield Case("SparseToDense", indices, sizes, values, default)
            yield Case("SparseToDense", indices, sizes, default, sample(rng, (), dtype), validate_indices=False)
            yield Case("SparseReorder", indices, values, sizes)
            yield Case("SparseFillEmptyRows", indices, values, sizes, default)
            yield Case("SparseSlice", indices, values, sizes, np.ones_like(sizes), np.full_like(sizes, 2))
        for axis in (0, -1):
            yield Case("SparseConcat", *map(list, zip(tensor, sparse(rng, shape, dtype))), concat_dim=axis)
            yield from (Case("SparseSplit", np.int64(axis), *tensor, num_split=count) for count in (2, 3))
        yield from (Case(op, *tensor) for op in ("SerializeSparse", "SerializeManySparse") if dtype != "string")
    for places in (1, [0, 2], [1, 1], [3], [-1]):
        yield Case("SparseToDense", places, [3], 1.0, 0.0)
    for new_shape, shape in product(([12], [2, -1, 2], [5, -1], [-1, -1], [0, -1], [-1, 3]), ((4, 3), (0, 3))):
        yield Case("SparseReshape", sparse(rng, shape)[0], longs(*shape), longs(*new_shape))
    for row, rows in ((3, 3), (-1, 3), (0, 0)):
        yield Case("SparseFillEmptyRows", longs([row, 0]), [1.0], longs(rows, 2), 0.0)
    yield Case("RaggedFillEmptyRows", longs(0, 0, 3), [1, 2, 3], np.int64(5), 9)
    for op, positions in product(("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"), ((2, 0), (), (4,))):
        yield Case(op, longs(*positions), sample(rng, 4))
    yield Case("SparseSliceGrad", [1.0, 2.0], longs([0, 0], [1, 1], [1, 2], [2, 0]), longs(1, 1), longs([0, 0], [0, 1]))


def arithmetic(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, density in product(("float32", "int32", "complex64", "float16"), (0, 0.7)):
        first, second = sparse(rng, (3, 4), dtype, density), sparse(rng, (3, 4), dtype)
        for threshold in (0, 3):
            yield Case("SparseAdd", *first, *second, np.array(threshold, first[1].real.dtype))
        yield from (Case(op, *first, *second) for op in ("SparseSparseMaximum", "SparseSparseMinimum"))
        for name, shape in product(("Add", "Mul", "Div"), ((), (4,), (3, 1), (2, 3, 4))):
            yield Case(f"SparseDenseCwise{name}", *first, sample(rng, shape, dtype, 1, 3))
        yield from (Case("SparseTensorDenseAdd", *first, sample(rng, shape, dtype)) for shape in ((3, 4), (1, 4)))
        for adjoint_a, adjoint_b in product((False, True), repeat=2):
            dense = sample(rng, (3 if adjoint_a else 4, 4), dtype)
            yield Case("SparseTensorDenseMatMul", *first, dense, adjoint_a=adjoint_a, adjoint_b=adjoint_b)
    yield Case("SparseAdd", *sparse(rng, (2, 2)), *sparse(rng, (2, 3)), 0.0)
    yield Case("SparseAddGrad", [1.0, 2.0], longs([0], [1]), longs([1], [3]), longs([0], [3]))


def reductions(rng: np.random.Generator) -> Iterator[Case]:
    ops = ("SparseReduceSum", "SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse")
    for op, axes, keep_dims in product(ops, (0, [-1], [0, 2], [0, 1, 2], [], [3]), (False, True)):
        yield Case(op, *shuffled(rng, sparse(rng, (3, 2, 3))), np.array(axes, np.int32), keep_dims=keep_dims)
    yield from (Case(op, *sparse(rng, (2, 2), density=0), [1]) for op in ops)
    for shape, density in product(((3,), (3, 4), (2, 2, 3)), (0, 0.6)):
        yield Case("SparseSoftmax", *shuffled(rng, sparse(rng, shape, density=density)))


def sets(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, groups in product(("int32", "string"), ((3,), (2, 2), ())):
        dense, first, second = sample(rng, (*groups, 3), dtype), *[sparse(rng, (*groups, 5), dtype) for _ in range(2)]
        for operation in ("a-b", "b-a", "intersection", "union"):
            yield Case("DenseToDenseSetOperation", dense, sample(rng, (*groups, 4), dtype), set_operation=operation)
            yield Case("DenseToSparseSetOperation", dense, *first, set_operation=operation)
            yield Case("SparseToSparseSetOperation", *first, *second, set_operation=operation)
        yield Case("SetSize", *first)
        for normalize, density in product((False, True), (0, 0.3, 0.9)):
            yield Case("EditDistance", *first, *sparse(rng, (*groups, 6), dtype, density), normalize=normalize)
    yield Case("DenseToDenseSetOperation", [[1]], [[1], [2]], set_operation="union")
    yield Case("DenseToDenseSetOperation", [[1]], [[1]], set_operation="a-b")


def ragged(rng: np.random.Generator) -> Iterator[Case]:
    for bounds in ((0, [3, 0, -2], 1), ([5, 1], [0, 8], [-2, 3]), (0.0, 1.0, 0.3), (0, 1, 0), ([0], [1, 2], 1)):
        yield Case("RaggedRange", *bounds)
    for splits, shape, dtype in (([SPLITS], (5,), "string"), ([SPLITS, INNER_SPLITS], (7, 2), "float32")):
        values = sample(rng, shape, dtype)
        yield from (Case("RaggedTensorToSparse", splits, rows) for rows in (values, values[1:]))
        for indices in map(np.array, (2, [2, 0, 1, 2], [[0, 1], [2, 2]], [3], longs())):
            yield Case("RaggedGather", splits, values, indices, OUTPUT_RAGGED_RANK=len(splits) + indices.ndim - 1)
        rank, inner = len(splits) + 1, list(shape[1:])
        row_ids = [np.repeat(np.arange(len(level) - 1), np.diff(level)) for level in splits]
        for wanted, default_shape in product(
            (-1, [-1] * rank + inner, [2] * rank + inner, [4] * rank + inner), ((), (2,))
        ):
            inputs = np.array(wanted), values, sample(rng, default_shape, dtype)
            yield Case("RaggedTensorToTensor", *inputs, splits, row_partition_types=["ROW_SPLITS"] * len(splits))
            kinds = ["FIRST_DIM_SIZE", *["VALUE_ROWIDS"] * len(splits)]
            yield Case("RaggedTensorToTensor", *inputs, [np.int64(4), *row_ids], row_partition_types=kinds)
    yield Case(
        "RaggedTensorToTensor", np.int64(-1), longs(), np.int64(0), [longs(0)], row_partition_types=["ROW_SPLITS"]
    )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (layouts, arithmetic, reductions, sets, ragged):
        yield from group(rng)
