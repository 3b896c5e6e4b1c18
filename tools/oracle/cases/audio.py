"""WAV files, spectrograms and cepstral coefficients."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample
from tools.oracle.cases._forward import results


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for shape in ((5, 1), (0, 1), (3,), (4, 2)):
        yield (encoding := Case("EncodeWav", rng.uniform(-1.2, 1.2, shape).astype("float32"), 16000))
    yield Case("EncodeWav", np.array([[0.5], [-2.5], [1.5]], "float32") / 2**15, 8000)
    yield Case("EncodeWav", sample(rng, (2, 1)), 0)
    (file,) = results(encoding)
    for channels, samples in product((-1, 1, 3), (-1, 0, 2, 6)):
        yield Case("DecodeWav", file, desired_channels=channels, desired_samples=samples)
    listed = file[:36] + b"LIST\4\0\0\0abcd" + file[36:]
    for contents in (b"", file[:20], file[:36], file[:-3], listed, file[:34] + b"\x08" + file[35:], [file]):
        yield Case("DecodeWav", contents)
    for (size, stride), squared in product(((2, 1), (8, 3), (11, 20), (24, 1), (30, 4)), (False, True)):
        yield Case("AudioSpectrogram", sample(rng, (24, 2)), window_size=size, stride=stride, magnitude_squared=squared)
    yield Case("AudioSpectrogram", sample(rng, 24), window_size=4, stride=2)
    for bins, rate in ((129, 16000), (17, 8000), (65, 44100), (33, 6000), (1, 8000), (9, 0)):
        power = sample(rng, (2, 2, bins), low=0)
        yield Case("Mfcc", power, rate)
        limits = {"lower_frequency_limit": 300.0, "upper_frequency_limit": 2900.0}
        yield Case("Mfcc", power, rate, **limits, filterbank_channel_count=6, dct_coefficient_count=6)
    yield Case("Mfcc", sample(rng, (1, 1, 33), low=0), 16000, filterbank_channel_count=4)
