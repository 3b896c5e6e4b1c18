"""Reductions, scans, segments, ranking and counts."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample

NOT_FINITE = np.array([[1, np.nan, 3], [np.nan, 2, 1], [-np.inf] * 3, [np.inf, 0, np.inf], [np.nan] * 3], "f")
NONE = np.zeros(0, "int32")
FLAGS = (False, True)


def reductions(rng: np.random.Generator) -> Iterator[Case]:
    layouts = [((2, 3, 2), [0, -1]), ((2, 3), 1), ((2, 3), NONE), ((), NONE), ((), 0), ((0, 2), 0), ((2, 1), [1, -1])]
    for op in ("All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum"):
        is_logical = op in ("All", "Any")
        for shape, axes in [*layouts, ((2,), 1)]:
            x = sample(rng, shape, "bool" if is_logical else "float32")
            yield Case(op, x, axes, keep_dims=bool(rng.integers(2)))
        if is_logical:
            continue
        for dtype in ("int8", "uint8", "int32", "int64", "float16", "bfloat16", "float64"):
            yield Case(op, sample(rng, (3, 3), dtype, -9, 6), np.int64(0))
        yield Case(op, sample(rng, (0, 2), "int32"), 0)
        yield Case(op, NOT_FINITE, 1)
        yield Case(op, [-1.0, 2.0], NONE)
        if op not in ("Max", "Min"):
            yield Case(op, sample(rng, (2, 3), "complex64"), 1)
    for op in ("Mean", "Sum"):
        yield Case(op, np.array([100, 120, 127], "int8"), 0)
        yield Case(op, [2**31 - 1, 2**31 - 1], 0)
    for op in ("ArgMax", "ArgMin"):
        for shape, axis in [((2, 3, 4), 1), ((5,), -1), ((0, 2), 1), ((0, 2), 0), ((2,), 1), ((), 0), ((2, 2), [0])]:
            yield Case(op, sample(rng, shape), axis)
        for dtype in ("bool", "uint8", "int64", "bfloat16"):
            yield Case(op, sample(rng, (3, 6), dtype, 0, 2), 1, output_type="int32")
        yield Case(op, NOT_FINITE, 1)


def scans(rng: np.random.Generator) -> Iterator[Case]:
    for op in ("Cumprod", "Cumsum", "CumulativeLogsumexp"):
        for exclusive, reverse, (shape, axis) in product(FLAGS, FLAGS, [((2, 3, 2), 1), ((4,), -1), ((0, 2), 0)]):
            yield Case(op, sample(rng, shape), axis, exclusive=exclusive, reverse=reverse)
        yield Case(op, sample(rng, 4, "float16"), 0)
        yield Case(op, NOT_FINITE[2:3], 1)
        yield Case(op, 1.0, 0)
        yield Case(op, [1.0], [0])
    for op, dtype in product(("Cumprod", "Cumsum"), ("int8", "complex64")):
        yield Case(op, sample(rng, 4, dtype, -100, 100), 0)


def segments(rng: np.random.Generator) -> Iterator[Case]:
    for kind in ("Max", "Mean", "Min", "Prod", "Sum"):
        for dtype in ("float32", "int32", "uint8", "bfloat16"):
            yield Case(f"Segment{kind}", sample(rng, (5, 2), dtype), [1, 1, 1, 3, 4])
        for ids in ([0, 1, 0], [-1, 0, 0], [0, 0], [[0, 0, 0]]):
            yield Case(f"Segment{kind}", sample(rng, 3), ids)
        yield Case(f"Segment{kind}", sample(rng, (0, 2)), NONE)
        yield Case(f"Segment{kind}", NOT_FINITE[2:4].ravel(), [0, 0, 0, 1, 2, 2])
    for kind in ("Max", "Min", "Prod", "Sum"):
        op = f"UnsortedSegment{kind}"
        for dtype in ("float32", "int32", "float16", "bfloat16"):
            yield Case(op, sample(rng, (5, 2), dtype), [3, -1, 0, 3, 0], 5)
        for ids, count in [([[0, 1], [1, 1]], 2), (1, 2), ([0, 2], 2), ([0], 2), ([0, 0], -1), ([-1, -1], 0)]:
            yield Case(op, sample(rng, (2, 2)), ids, count)
        yield Case(op, sample(rng, (0, 2)), NONE, 2)
        yield Case(op, NOT_FINITE[2:4].ravel(), [0, 0, 0, 1, 2, 2], 3)
    yield Case("UnsortedSegmentSum", sample(rng, 3, "complex64"), [1, 0, 1], 2)
    selections = [([0, 3, 3, 1], [0, 0, 0, 2]), (NONE, NONE), ([4], [0]), ([-1], [0]), ([0, 1], [0]), ([0], [5])]
    for kind, (indices, ids) in product(("Mean", "SqrtN", "Sum"), selections):
        op = f"SparseSegment{kind}"
        yield Case(op, sample(rng, (4, 2)), indices, ids)
        yield Case(f"{op}WithNumSegments", sample(rng, (4, 2), "float64"), indices, ids, 4)
        if indices is not NONE:  # Without indices, TensorFlow leaves the result unset.
            yield Case(f"{op}Grad", sample(rng, (3, 2)), indices, ids, 4)
        yield Case(f"{op}GradV2", sample(rng, (3, 2)), indices, ids, 4)
    yield Case("SparseSegmentSum", sample(rng, 4, "int32"), [0, 1], [1, 0])


def ranking(rng: np.random.Generator) -> Iterator[Case]:
    for shape, k in [((2, 5), 3), ((5,), 5), ((2, 2, 3), 1), ((3,), 0), ((0, 3), 2), ((3,), 4), ((3,), -1), ((), 1)]:
        yield Case("TopKV2", sample(rng, shape), k)
        yield Case("NthElement", sample(rng, shape), k, reverse=bool(rng.integers(2)))
    for dtype, k in product(("int8", "uint8", "bfloat16", "float64"), (1, 9)):
        yield Case("TopKV2", sample(rng, (2, 80), dtype, -2, 9), k)
    yield Case("TopKV2", [-(2**31), 0, 2**31 - 1], np.int64(3), index_type="int64")
    for k in (0, 1, 2, 9):
        yield Case("InTopKV2", sample(rng, (6, 4), "int32", 0, 2).astype("f"), [0, 1, 2, 3, 4, -1], k)
        yield Case("InTopK", NOT_FINITE, [2, 1, 0, 1, 0], k=k)
    yield Case("InTopKV2", sample(rng, (2, 3)), [0], 1)
    for op in ("LowerBound", "UpperBound"):
        for rows, values in [((2, 7), (2, 5)), ((1, 1), (1, 3)), ((2, 0), (2, 2)), ((2, 3), (1, 3)), ((3,), (3,))]:
            yield Case(op, np.sort(sample(rng, rows, "int32")), sample(rng, values, "int32"))
        yield Case(op, [[-1.0, 0.0, 0.0, 5.0]], NOT_FINITE.reshape(1, -1), out_type="int64")


def counts(rng: np.random.Generator) -> Iterator[Case]:
    unweighted = np.zeros(0, "f")
    for shape, is_weighted in product([(6,), (2, 4), (0,), (), (2, 1, 2)], FLAGS):
        values, weights = sample(rng, shape, "int32", 0, 5), sample(rng, shape) if is_weighted else unweighted
        yield Case("Bincount", values, 4, weights)
        yield Case("DenseBincount", values, 4, weights)
        if values.ndim and values.size:
            yield Case("DenseCountSparseOutput", values, weights, binary_output=False)
    for op in ("Bincount", "DenseBincount"):
        yield Case(op, [1, -1], 3, unweighted)
        yield Case(op, [1], -1, unweighted)
        yield Case(op, [1, 2], 3, [1.0])
    cells, splits, values = np.array([[0, 0], [0, 1], [2, 0], [2, 2]]), np.array([0, 2, 2, 4]), [1, 1, 5, 0]
    for binary, weights in [(False, unweighted), (True, unweighted), (False, sample(rng, 4, "int64"))]:
        yield Case("DenseBincount", [values, values], 3, weights[:0], binary_output=binary)
        yield Case("SparseBincount", cells, values, np.array([3, 3]), 4, weights, binary_output=binary)
        yield Case("SparseBincount", np.arange(4)[:, None], values, np.array([5]), 4, weights, binary_output=binary)
        yield Case("RaggedBincount", splits, values, 4, weights, binary_output=binary)
        for limits in ({}, {"minlength": 8}, {"maxlength": 3}):
            attrs = {"binary_output": binary, **limits}
            yield Case("SparseCountSparseOutput", cells, values, np.array([3, 3]), weights, **attrs)
            yield Case("RaggedCountSparseOutput", splits, values, weights, **attrs)
    yield Case("RaggedBincount", splits[:2], values, 4, unweighted)
    yield Case("SparseBincount", cells, values, np.array([2, 3]), 4, unweighted)
    for dtype, (low, high, bins) in product("ifd", [(-2, 3, 5), (0, 1, 10), (-3, 4, 3), (1, 1, 2), (0, 1, 0)]):
        yield Case("HistogramFixedWidth", sample(rng, (4, 5), dtype), np.array([low, high], dtype), bins)
    yield Case("HistogramFixedWidth", np.arange(11, dtype="f") / 10, [0.0, 1.0], 10)
    yield Case("HistogramFixedWidth", NOT_FINITE[2:4], [0.0, 1.0], 3)
    yield Case("HistogramFixedWidth", NOT_FINITE, [0.0, 1.0], 3)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (reductions, scans, segments, ranking, counts):
        yield from group(rng)
