"""Random ops, whose numbers must be TensorFlow's own."""

from collections.abc import Iterator

import numpy as np

from tools.oracle.case import Case, sample

FLOATS = ("float32", "float64", "float16", "bfloat16")
SHAPES = [np.array(shape, np.int32) for shape in ([], [0, 2], [7], [3, 15])]
KEY = np.array([2**63 + 12345], np.uint64)
COUNTER = np.array([2**64 - 3, 9], np.uint64)  # Its low half overflows.
SEED = np.array([-7, 2**31 - 1], np.int32)


def _floats() -> Iterator[Case]:
    ops = {"RandomUniform": "RandomUniform", "RandomStandardNormal": "RandomNormal"}
    for seeded, stateless in (ops | {"TruncatedNormal": "TruncatedNormal"}).items():
        for dtype in FLOATS:
            for shape in SHAPES:
                yield Case(seeded, shape, dtype=dtype, seed=-3, seed2=2**40)
            yield Case(f"Stateless{stateless}", SHAPES[3], SEED, dtype=dtype)
            yield Case(f"Stateless{stateless}V2", SHAPES[3].astype(np.int64), KEY, COUNTER, 3, dtype=dtype)
        yield Case(seeded, [-1], dtype="float32", seed=1)
        yield Case(seeded, [[1]], dtype="float32", seed=1)
        yield Case(seeded, [2], dtype="float32", seed2=1)
        yield Case(f"Stateless{stateless}", [2], [1, 2, 3])
        yield Case(f"Stateless{stateless}V2", [2], KEY, COUNTER[:1], 1)


def _integers() -> Iterator[Case]:
    for dtype in (np.int32, np.int64):
        limits = np.iinfo(dtype)
        for low, high in ((-5, 9), (limits.min, limits.max), (3, 3)):
            bounds = dtype(low), dtype(high)
            yield Case("RandomUniformInt", [9], *bounds, seed=4, seed2=5)
            yield Case("RandomUniformInt", [0], *bounds, seed=4)
            yield Case("StatelessRandomUniformInt", [9], SEED.astype(dtype), *bounds)
            yield Case("StatelessRandomUniformIntV2", [9], KEY, COUNTER, 1, *bounds)
        yield Case("StatelessRandomGetKeyCounter", SEED.astype(dtype))
        yield Case("StatelessRandomGetKeyCounterAlg", SEED.astype(dtype))
    for name in ("int32", "int64", "uint32", "uint64"):
        yield Case("StatelessRandomUniformFullInt", [5], SEED, dtype=name)
        yield Case("StatelessRandomUniformFullIntV2", [5], KEY, COUNTER, 1, dtype=name)
    yield Case("StatelessRandomGetAlg")
    yield Case("NonDeterministicInts", [3]).shapes_only()


def _choices(rng: np.random.Generator) -> Iterator[Case]:
    for value in (np.arange(11), sample(rng, (5, 2), "string"), np.zeros((0, 2)), np.float32(1), np.ones((1, 3))):
        yield Case("RandomShuffle", value, seed=8, seed2=9)
        yield Case("StatelessShuffle", value, KEY, COUNTER, 1)
    masked = np.array([[0, -np.inf, 1, np.nan], [-np.inf] * 4], np.float32)
    for logits in (*(sample(rng, (3, 5), dtype) for dtype in FLOATS[:3]), masked, masked[:0], masked[:, :0], masked[0]):
        for draws in (0, 7):
            yield Case("Multinomial", logits, draws, seed=1, seed2=2)
            yield Case("StatelessMultinomial", logits, draws, SEED, output_dtype="int32")
    classes = np.array([[0, 3], [19, 3], [7, 1]])
    for op in ("UniformCandidateSampler", "LogUniformCandidateSampler"):
        for unique in (False, True):
            yield Case(op, classes, num_true=2, num_sampled=12, unique=unique, range_max=20, seed=3)
    yield Case("ComputeAccidentalHits", classes, np.array([3, 5, 7, 3]), num_true=2)


def _rejection() -> Iterator[Case]:
    for dtype in FLOATS[:3]:
        alpha, rate = np.array([[0.2, 1], [1.01, 30]], dtype), np.array([0, 0.5, 9.5, 10, 200], dtype)
        yield Case("RandomGamma", [12], alpha, seed=5)
        yield Case("RandomGamma", [0], alpha, seed=5)
        yield Case("StatelessRandomGammaV2", [12, 2, 2], SEED, alpha)
        yield Case("StatelessRandomGammaV3", [12, 2, 2], KEY, COUNTER, 1, alpha)
        yield Case("StatelessRandomGammaV2", [3], SEED, alpha)
        for result in ("float32", "int64"):
            yield Case("RandomPoissonV2", [12], rate, dtype=result, seed=5)
            yield Case("StatelessRandomPoisson", [12, 5], SEED, rate, dtype=result)
    yield Case("ParameterizedTruncatedNormal", [2, 3], [0.0, 1.0], 1.0, -1.0, 2.0, seed=1).shapes_only()
    yield Case("StatelessParameterizedTruncatedNormal", [3, 2], SEED, [0.0, 1.0], 1.0, -1.0, 2.0).shapes_only()
    yield Case("StatelessRandomBinomial", [3, 2], SEED, [4.0, 50.0], 0.5).shapes_only()


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _floats()
    yield from _integers()
    yield from _choices(rng)
    yield from _rejection()
