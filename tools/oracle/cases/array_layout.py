"""Array ops that measure, reshape, join, split, pad, repeat and reorder."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample

DTYPES = ("float32", "float16", "bfloat16", "int64", "uint8", "bool", "complex64", "string")
NO_SIZES = np.zeros(0, np.int32)


def measures(rng: np.random.Generator) -> Iterator[Case]:
    for shape in ((), (0, 3), (2, 1, 3)):
        x = sample(rng, shape)
        yield from (Case(op, x) for op in ("Shape", "Size", "Rank"))
        yield from (Case(op, x, out_type="int64") for op in ("Shape", "Size"))
        yield Case("ShapeN", [x, sample(rng, 2)])
        yield from (Case("EnsureShape", x, shape=expected) for expected in (None, [], [None, 3]))
    shapes = [NO_SIZES, [1], [3], [2, 1], [1, 1], [2, 3], [0, 1], [4, 1, 1]]
    for op, first, second in product(("BroadcastArgs", "BroadcastGradientArgs"), shapes[::2] + shapes[5:6], shapes):
        yield Case(op, first, second)
    for indices, dims in ((5, [2, 3]), ([0, 7, 23], [2, 3, 4]), (6, [2, 3]), (0, [0, 2]), (NO_SIZES, [2])):
        yield Case("UnravelIndex", indices, dims)


def reshapes(rng: np.random.Generator) -> Iterator[Case]:
    for sizes in ([6], [-1], [3, -1], [1, -1, 2], [4, -1], [-1, -1], [-2, 3], [5], [0, -1], 6, [[6]]):
        yield Case("Reshape", sample(rng, (2, 3)), sizes)
    for sizes in ([-1], [0, -1], [-1, 2], [3, 0, -1], [5, 0], [1]):
        yield Case("Reshape", sample(rng, (0, 6)), sizes)
    yield Case("Reshape", sample(rng, (1, 1), "string"), NO_SIZES)
    for shape, axis in product(((), (2, 3)), (0, -1, 2, -3, 3, [0], [0, 1])):
        yield Case("ExpandDims", sample(rng, shape), axis)
    for shape, axes in product(((1, 2, 1), (1,), (0, 1)), ([], [0], [-1], [0, -3], [4])):
        yield Case("Squeeze", sample(rng, shape), axis=axes)
    for source, target in product(("uint8", "int32", "float64"), ("int8", "uint32", "int64")):
        yield from (Case("Bitcast", sample(rng, shape, source), type=target) for shape in ((), (3, 4), (0, 2)))


def joins(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        yield Case("ConcatV2", [sample(rng, (2, size), dtype) for size in (1, 0, 2)], -1)
        yield Case("Pack", [sample(rng, (), dtype), sample(rng, (), dtype)])
        yield Case("Unpack", sample(rng, 2, dtype), num=2)
    pairs = (((2, 3), (1, 3)), ((2,), (2,)), ((), ()), ((2, 3), (3,)), ((0,), (2, 2)), ((0, 2), (1, 3)))
    for shapes, axis in product(pairs, (0, 1, -2)):
        values = [sample(rng, shape, "int32") for shape in shapes]
        yield from (Case("ConcatV2", values, axis), Case("Concat", axis, values), Case("Pack", values, axis=axis))
    yield Case("Concat", [0], [[1], [2, 3]])
    yield from (Case("ConcatOffset", axis, [[2, 3], [2, 1], [2, 5]]) for axis in (0, 1, -1, 2))


def splits(rng: np.random.Generator) -> Iterator[Case]:
    for shape, axis in product(((4, 3), (4,), (0, 2), ()), (0, -1, 2)):
        x = sample(rng, shape, "int32")
        yield from (Case("Split", axis, x, num_split=count) for count in (1, 2))
        yield Case("Unpack", x, num=4, axis=axis)
    for sizes, axis in product(([1, 3], [-1, 1], [0, 4, 0], [4], [-1, -1], [5, -1], [1, 2]), (0, -1)):
        yield Case("SplitV", sample(rng, (4, 3)), sizes, axis, num_split=len(sizes))
    for begin, size in product(([0, 0], [1, 2], [4, 3], [-1, 0], [1]), ([-1, -1], [2, 1], [0, 0], [1, -2])):
        yield Case("Slice", sample(rng, (4, 3)), begin, size)
    yield Case("Slice", b"text", NO_SIZES, NO_SIZES)


def pads(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        yield Case("Pad", sample(rng, 2, dtype), [[1, 2]])
        yield Case("PadV2", sample(rng, (1, 2), dtype), [[1, 0], [0, 1]], sample(rng, (), dtype))
    yield Case("Pad", 1.0, np.zeros((0, 2), np.int32))
    yield Case("Pad", sample(rng, (0, 2)), [[1, 0], [0, 0]])
    yield Case("PadV2", [1], [[1, 1]], [1, 2])
    for paddings in (
        [[0, 0], [0, 0]],
        [[1, 0], [2, 1]],
        [[2, 2], [3, 0]],
        [[3, 0], [0, 0]],
        [[-1, 0], [0, 0]],
        [[1, 1]],
    ):
        yield Case("Pad", sample(rng, (2, 3)), paddings)
        for mode in ("REFLECT", "SYMMETRIC"):
            yield Case("MirrorPad", sample(rng, (2, 3)), paddings, mode=mode)
            yield Case("MirrorPadGrad", sample(rng, (6, 7)), paddings, mode=mode)


def repeats(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        yield Case("Fill", [2, 1], sample(rng, (), dtype))
        yield from (Case(op, sample(rng, (2, 1), dtype)) for op in ("ZerosLike", "OnesLike"))
        yield Case("Empty", [2], dtype=dtype, init=True)
        yield Case("Tile", sample(rng, (2, 1), dtype), [2, 3])
        yield Case("OneHot", [1, -1, 0], 2, sample(rng, (), dtype), sample(rng, (), dtype))
    for dims, value in ((NO_SIZES, 1.0), (3, 1.0), ([2], [1.0]), ([2], [1.0, 2.0]), ([-1], 1.0), ([0, 2], 1.0)):
        yield Case("Fill", dims, value)
    for shape, axis, depth in product(((), (2, 3)), (-1, 0, 1), (0, 3)):
        yield Case("OneHot", sample(rng, shape, "int64", -1, 3), depth, 1.0, -1.0, axis=axis)
    yield from (Case("OneHot", np.array([0, 255], np.uint8), depth, 1, 0) for depth in (-1, 300))
    for shape, sizes in product(((), (2, 1), (0, 3)), (NO_SIZES, [2], [2, 3], [0, 3], [2, 2, 0], [2, -1])):
        yield from (Case(op, sample(rng, shape), sizes) for op in ("Tile", "BroadcastTo"))


def reorders(rng: np.random.Generator) -> Iterator[Case]:
    x = sample(rng, (2, 3, 4))
    for axes in ([0, 1, 2], [2, 0, 1], [-1, 0, 1], [0, 0, 1], [1, 0], [3, 0, 1], NO_SIZES):
        yield from (Case("Transpose", x, axes), Case("ReverseV2", x, axes), Case("InvertPermutation", axes))
        yield Case("Roll", x, sample(rng, len(axes), "int32", -9, 9), axes)
    yield from (Case("Transpose", 1.0, NO_SIZES), Case("ReverseV2", 1.0, NO_SIZES), Case("Roll", x, 5, -1))
    yield from (Case("ConjugateTranspose", sample(rng, (2, 3), dtype), [1, 0]) for dtype in DTYPES)
    yield from (Case("Reverse", x, dims) for dims in ([True, False, True], [False] * 3, [True]))
    for lengths, (seq_dim, batch_dim) in product(
        ([3, 0], [1, 2, 2], [4, 1], [-1, 1]), ((1, 0), (2, 0), (0, 1), (1, 1))
    ):
        yield Case("ReverseSequence", x, np.array(lengths), seq_dim=seq_dim, batch_dim=batch_dim)
    for source, target in (("NHWC", "NCHW"), ("NCHW", "HWNC"), ("NDHWC", "NCDHW"), ("NHWC", "NHWW")):
        yield Case("DataFormatDimMap", [[-4, -1], [0, 3]], src_format=source, dst_format=target)
        for shape in (2, 3, 4, 5, (4, 2), (4, 3)):
            yield Case("DataFormatVecPermute", sample(rng, shape, "int32"), src_format=source, dst_format=target)


def blocks(rng: np.random.Generator) -> Iterator[Case]:
    for op, shape in product(("SpaceToDepth", "DepthToSpace"), ((1, 2, 4, 4), (2, 3, 2, 8), (0, 2, 2, 4), (2, 2, 3))):
        yield from (Case(op, sample(rng, shape), block_size=size) for size in (2, 3))
    for op, borders in product(
        ("SpaceToBatch", "BatchToSpace"), ([[0, 0], [1, 0]], [[1, 1], [0, 3]], [[5, 0], [0, 0]])
    ):
        yield Case(op, sample(rng, (4, 2, 3, 1)), borders, block_size=2)
        yield from (
            Case(f"{op}ND", sample(rng, (6, 2, 3, 2)), block, borders) for block in ([2, 1], [1, 3], [2], [0, 1])
        )
        yield Case(f"{op}ND", sample(rng, (6, 4)), [2], borders[:1])


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (measures, reshapes, joins, splits, pads, repeats, reorders, blocks):
        yield from group(rng)
    for op, dtype, bad in product(("CheckNumerics", "CheckNumericsV2"), ("float16", "float64"), (1, np.nan, -np.inf)):
        yield Case(op, np.array([0, bad], dtype), message="checked")
