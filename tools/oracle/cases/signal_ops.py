"""Fourier transforms."""

from collections.abc import Iterator

import numpy as np

from tools.oracle.case import Case, sample

LENGTHS = {
    "": [[6], [5], [3], [1], [12], [-1], [2, 2]],
    "2D": [[3, 6], [2, 5], [4, 4]],
    "3D": [[2, 3, 6], [1, 2, 3]],
}


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for suffix, lengths in LENGTHS.items():
        for op in (f"FFT{suffix}", f"IFFT{suffix}"):
            yield Case(op, sample(rng, (2, 1, 3, 2), "complex128"))
            yield from (Case(op, sample(rng, shape, "complex64")) for shape in [(2, 3, 4), (5,), (2, 0, 2), ()])
        for length in lengths:
            yield Case(f"RFFT{suffix}", sample(rng, (2, 3, 6)), length)
            yield Case(f"IRFFT{suffix}", sample(rng, (2, 3, 4), "complex64"), length)
        yield Case(f"RFFT{suffix}", sample(rng, (2, 3, 6), "float64"), lengths[0], Tcomplex="complex128")
        yield Case(f"IRFFT{suffix}", sample(rng, (2, 3, 4), "complex128"), lengths[0], Treal="float64")
    yield Case("RFFT", sample(rng, (0, 4)), [4])
    yield Case("IRFFT", sample(rng, (0, 3), "complex64"), [4])
