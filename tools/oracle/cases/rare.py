"""Older and newer spellings of common ops, and the ops for debugging."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample
from tools.oracle.cases._forward import results


def debugging(rng: np.random.Generator) -> Iterator[Case]:
    x = sample(rng, (2, 3))
    yield from (Case(op, x, tensor_name="x:0") for op in ("DebugIdentity", "DebugIdentityV3"))
    yield from (Case(op, x) for op in ("DebugIdentityV2", "DebugGradientIdentity"))
    yield from (Case("Assert", truth, [x, "why"]) for truth in (True, False, [True, True]))
    yield from (Case("Print", x, [1, "a"], first_n=0), Case("PrintV2", ""))


def summaries(rng: np.random.Generator) -> Iterator[Case]:
    """graphtool's summaries are empty."""
    x = sample(rng, (2, 3))
    for case in (
        Case("AudioSummary", "tag", x, sample_rate=8000.0),
        Case("AudioSummaryV2", "tag", x, 8000.0),
        Case("HistogramSummary", "tag", x),
        Case("ImageSummary", "tag", x[None, ..., None]),
        Case("MergeSummary", ["", ""]),
        Case("ScalarSummary", "tag", 1.0),
        Case("TensorSummary", x),
        Case("TensorSummaryV2", "tag", x, ""),
    ):
        yield case.shapes_only()


def batched(rng: np.random.Generator) -> Iterator[Case]:
    for direction, rank in product(("", "I"), ("", "2D", "3D")):
        op, x = f"{direction}FFT{rank}", sample(rng, (2, 2, 3, 4), "complex64")
        yield Case(f"Batch{op}", x).replaced_by(Case(op, x))
    matrices = sample(rng, (2, 3, 3), "float64")
    symmetric = matrices @ matrices.mT + np.eye(3)
    yield Case("BatchCholeskyGrad", np.linalg.cholesky(symmetric), matrices)
    for fast in (True, False):
        yield Case("BatchMatrixSolveLs", symmetric[..., :2], matrices, np.float64(0.5), fast=fast)
    yield Case("BatchSelfAdjointEig", symmetric).shapes_only()
    yield Case("BatchSelfAdjointEigV2", symmetric).shapes_only()
    yield from (Case("BatchSvd", matrices[:, :2], full_matrices=full).shapes_only() for full in (False, True))


def transforms(rng: np.random.Generator) -> Iterator[Case]:
    """TensorFlow has the N-dimensional ops only on a GPU. On the last axes they are the ops of a fixed rank."""
    for rank, lengths, axes in (("", [4], [-1]), ("2D", [3, 4], [1, 2]), ("3D", [2, 3, 4], [0, 1, 2])):
        for op, x in ((name, sample(rng, (2, 3, 4), "complex64")) for name in ("FFT", "IFFT")):
            yield Case(f"{op}ND", x, lengths, axes).replaced_by(Case(op + rank, x)).where_tensorflow_guesses()
        for op, x in (("RFFT", sample(rng, (2, 3, 4))), ("IRFFT", sample(rng, (2, 3, 3), "complex64"))):
            yield Case(f"{op}ND", x, lengths, axes).replaced_by(Case(op + rank, x, lengths)).where_tensorflow_guesses()


def windows(rng: np.random.Generator) -> Iterator[Case]:
    x, taps = sample(rng, (2, 4, 5, 2)), sample(rng, (2, 3, 2, 3))
    for padding, stride in product(("SAME", "VALID"), (1, 2)):
        window = {"strides": [1, stride, stride, 1], "padding": padding}
        [y] = results(Case("Conv2D", x, taps, **window))
        for op, inputs in (("Conv2DBackpropInput", (x.shape, taps, y)), ("Conv2DBackpropFilter", (x, taps.shape, y))):
            yield Case(f"{op}V2", x, taps, y, **window).replaced_by(Case(op, *inputs, **window))
        for mode, margins in product(("REFLECT", "SYMMETRIC"), ([1, 2], [0, 0], [4, 0])):
            pads = [[0, 0], margins, [2, 1], [0, 0]]
            yield Case("FusedPadConv2D", x[:1], pads, taps, mode=mode, **window).within(1e-4)
            for size, aligned in (([6, 7], False), ([6, 3], True)):
                attrs = {"mode": mode, "resize_align_corners": aligned, **window}
                yield Case("FusedResizeAndPadConv2D", x[:1], size, pads, taps, **attrs).within(1e-4)


def others(rng: np.random.Generator) -> Iterator[Case]:
    for name, dtype, count in product(("Max", "Min", "Prod", "Sum"), ("float32", "int32"), (4, 6)):
        yield Case(f"Segment{name}V2", sample(rng, (4, 2), dtype), [0, 0, 2, 3], count).under_xla()
    x = rng.permutation(24).astype(np.float32).reshape(4, 6)
    yield from (Case("TopK", x, k=k).replaced_by(Case("TopKV2", x, k)) for k in (0, 2, 7))
    for most, axis in ((True, -1), (False, 0)):
        yield Case("ApproxTopK", x, k=2, is_max_k=most, reduction_dimension=axis).under_xla()
    for across, down in ((2, 3), (1, 1), (4, 1)):
        tiles = x.reshape(across, 4 // across, down, 6 // down)
        yield Case("TileGrad", x, [across, down]).replaced_by(Case("Sum", tiles, [0, 2]))
    yield from (Case("RandomPoisson", [3], rate, seed=1, seed2=2) for rate in ([0.5, 4.0], 30.0))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (debugging, summaries, batched, transforms, windows, others):
        yield from group(rng)
