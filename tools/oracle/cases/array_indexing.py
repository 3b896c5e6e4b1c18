"""Array ops that index: strided slices, gathers, scatters, searches and diagonals."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample

DTYPES = ("float32", "float16", "bfloat16", "int64", "uint8", "bool", "complex64", "string")
SCATTERS = ("TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub", "TensorScatterMax", "TensorScatterMin")
MASK_ODDS = {"begin_mask": 0.3, "end_mask": 0.3, "ellipsis_mask": 0.15, "new_axis_mask": 0.2, "shrink_axis_mask": 0.25}


def no_indices(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.int32)


def strided_slices(rng: np.random.Generator) -> Iterator[Case]:
    for _ in range(150):
        shape, length = rng.choice([0, 1, 3, 4, 4, 5], rng.integers(1, 4)), int(rng.integers(1, 4))
        begin, end = sample(rng, length, "int32", -3, 2), sample(rng, length, "int32", -6, 6)
        strides = rng.choice(np.array([1, 1, 1, 2, -1, -2], np.int32), length)
        masks = {name: sum(int(rng.random() < odds) << at for at in range(length)) for name, odds in MASK_ODDS.items()}
        yield Case("StridedSlice", sample(rng, shape), begin, end, strides, **masks)
    yield Case("StridedSlice", [1, 2], [0], [1], [0])
    yield Case("StridedSlice", [1, 2], [0], [1, 1], [1])
    yield Case("StridedSlice", 1, [0], [0], [1], new_axis_mask=1)
    yield Case("StridedSlice", [1, 2], no_indices(0), no_indices(0), no_indices(0))
    for dtype in DTYPES:
        yield Case("StridedSlice", sample(rng, 3, dtype), [-1], [0], [1], shrink_axis_mask=1)
    for value_shape, shrink in product(((2, 2), (2,), (), (1, 2), (3,)), (0, 1)):
        spec, value = ([1, 3], [3, 0], [1, -2]), sample(rng, value_shape)
        yield Case("StridedSliceGrad", [3, 4], *spec, value, shrink_axis_mask=shrink)
        yield Case("TensorStridedSliceUpdate", sample(rng, (3, 4)), *spec, value, shrink_axis_mask=shrink)


def gathers(rng: np.random.Generator) -> Iterator[Case]:
    params = sample(rng, (2, 3, 4))
    for dtype in DTYPES:
        yield from (Case("Gather", sample(rng, 3, dtype), indices) for indices in (1, [2, 0]))
        yield Case("GatherNd", sample(rng, (2, 2), dtype), [1, 0])
    for shape, axis, batch_dims in product(((), (2,), (2, 3), (2, 3, 2), (2, 0)), (0, 1, -1), (0, 1, 2, -1)):
        yield Case("GatherV2", params, sample(rng, shape, "int64", 0, 1), axis, batch_dims=batch_dims)
    yield from (Case("GatherV2", params, indices, axis) for indices, axis in ((-1, 0), ([[0, 3]], 1), (0, 3)))
    yield from (Case("Gather", sample(rng, shape), [5]) for shape in ((), (2, 0), (0, 2)))
    for shape in ((), (1,), (3,), (4,), (2, 2), (2, 1, 3), (0, 2), (2, 0)):
        yield Case("GatherNd", params, sample(rng, shape, "int32", 0, 1))
    for bad, policy in product((-1, 2), ("", "IGNORE")):
        indices = [[1, 1], [bad, 0]]
        yield Case("GatherNd", params, indices, bad_indices_policy=policy)
        yield Case("ScatterNd", indices, [1, 2], [2, 2], bad_indices_policy=policy)
        yield Case("TensorScatterAdd", params, indices, sample(rng, (2, 4)), bad_indices_policy=policy)


def scatters(rng: np.random.Generator) -> Iterator[Case]:
    shapes = [((4, 1), (4, 3)), ((4, 2), (4,)), ((2, 2, 1), (2, 2, 3)), ((0, 1), (0, 3)), ((2,), (2, 3))]
    shapes += [((1,), (3,)), ((2,), ()), ((4, 1), (4, 2)), ((4, 1), (3, 3)), ((1, 3), (1,)), ((2, 0), (2, 2, 3))]
    for indices_shape, updates_shape in shapes:
        indices, updates = sample(rng, indices_shape, "int32", 0, 1), sample(rng, updates_shape)
        yield Case("ScatterNd", indices, updates, [2, 3])
        yield from (Case(op, sample(rng, (2, 3)), indices, updates) for op in SCATTERS[:2])
    yield Case("ScatterNdNonAliasingAdd", sample(rng, (2, 3)), [[1], [1]], sample(rng, (2, 3)))
    for dtype in DTYPES:
        indices, updates = np.array([[0], [2], [0]], np.int32), sample(rng, 3, dtype)
        yield Case("ScatterNd", indices, updates, [4])
        yield from (Case(op, sample(rng, 4, dtype), indices, updates) for op in SCATTERS)
    for op, rows in product(("InplaceUpdate", "InplaceAdd", "InplaceSub"), ([2, 0], [1, 1], [-1, 4], [0])):
        yield Case(op, sample(rng, (3, 2)), rows, sample(rng, (2, 2)))


def searches(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x = sample(rng, 6, dtype, 0, 1)
        yield from (Case("Where", x), Case("Unique", x), Case("UniqueWithCounts", x, out_idx="int64"))
        yield Case("ListDiff", x, x[:2])
    yield from (Case("Where", x) for x in (True, False, sample(rng, (2, 0)), sample(rng, (2, 3, 2), "bool")))
    yield from (Case("Unique", x) for x in ([np.nan, 0.0, -0.0, np.nan], sample(rng, 0), [[1]]))
    yield from (Case("ListDiff", x, y) for x, y in (([1, 1], no_indices(0)), (no_indices(0), [1]), ([[1]], [1])))
    for op, shape, axis in product(
        ("UniqueV2", "UniqueWithCountsV2"), ((5,), (6, 2), (2, 4, 1)), ([0], [-2], [], [0, 1])
    ):
        yield Case(op, sample(rng, shape, "int32", 0, 1), np.array(axis, np.int32))
    for shape in ((), (4,), (4, 2), (3,)):
        yield Case("DynamicPartition", sample(rng, (4, 2)), sample(rng, shape, "int32", 0, 2), num_partitions=3)
    yield from (Case("DynamicPartition", [b"a", b"b"], [0, bad], num_partitions=2) for bad in (1, 2, -1))
    for op in ("DynamicStitch", "ParallelDynamicStitch"):
        yield Case(op, [1, [[0, 3]], [2]], [sample(rng, shape) for shape in (2, (1, 2, 2), (1, 2))])
        yield Case(op, [no_indices(0)], [sample(rng, (0, 2))])
        yield Case(op, [[0], [1]], [sample(rng, (1, 2)), sample(rng, (1, 3))])
    yield Case("DynamicStitch", [[0, 1], [1]], [[b"a", b"b"], [b"c"]])
    yield Case("DynamicStitch", [[0, -1]], [[1, 2]])


def diagonals(rng: np.random.Generator) -> Iterator[Case]:
    for shape in ((), (3,), (2, 2), (2, 3), (2, 3, 2, 3), (0, 0)):
        x = sample(rng, shape)
        yield from (Case(op, x) for op in ("Diag", "DiagPart", "MatrixDiag", "MatrixDiagPart"))
        yield from (Case("MatrixSetDiag", x, sample(rng, size)) for size in (2, (2, 3, 2)))
    yield from (Case(op, sample(rng, (2, 2))) for op in ("BatchMatrixDiag", "BatchMatrixDiagPart"))
    yield Case("BatchMatrixSetDiag", sample(rng, (2, 2)), sample(rng, 2))
    yield Case("BatchMatrixBandPart", sample(rng, (2, 2)), np.int64(0), np.int64(1))
    for lower, upper in product((-1, 0, 1, 4), (-1, 0, 2, 4)):
        yield Case("MatrixBandPart", sample(rng, (2, 3, 4)), lower, upper)
    variants: list[tuple[str, dict[str, str]]] = [("V2", {})]
    variants += [("V3", {"align": align}) for align in ("RIGHT_LEFT", "LEFT_RIGHT", "RIGHT_RIGHT")]
    bands = [(1, (3,)), ([-1], (2,)), ([-1, 2], (4, 3)), ([-2, -1], (2, 2)), ([1, 0], (2, 3)), (4, (1,))]
    for (version, attrs), (k, packed) in product(variants, bands):
        yield Case(f"MatrixDiagPart{version}", sample(rng, (2, 3, 4)), k, 9.0, **attrs)
        yield Case(
            f"MatrixSetDiag{version}", sample(rng, (2, 3, 4)), sample(rng, (2, *packed)), k, **attrs
        ).where_tensorflow_guesses()
        for rows, columns in ((-1, -1), (3, 4), (5, -1), (6, 6)):
            yield Case(
                f"MatrixDiag{version}", sample(rng, packed), k, rows, columns, 9.0, **attrs
            ).where_tensorflow_guesses()


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (strided_slices, gathers, scatters, searches, diagonals):
        yield from group(rng)
