"""Spectrograms and mel cepstra. They are float64 inside, as in TensorFlow: the logarithm magnifies faint bands."""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.sizes import reshaped
from graphtool.export.translation import Translator
from graphtool.ops.families.audio.features import LOG_FLOOR, cosine_basis, fft_length, mel
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.limits import check_allocation


@onnx_rule("AudioSpectrogram")
def spectrogram(b: Translator, audio: Tensor, *, window_size: int, stride: int, magnitude_squared: bool) -> Tensor:
    length = fft_length(window_size, stride)
    check_allocation((length,), 8)
    audio = audio.transposed([1, 0]).cast(dtypes.float64)
    channels, count = b.shape(audio, 0), b.op("Max", b.shape(audio, 1) + (stride - window_size), 0) / stride
    places = b.op("Unsqueeze", counting(b, count) * stride, [1]) + np.arange(window_size)
    frames = b.op("Gather", audio, places, axis=1) * np.hanning(window_size + 1)[:-1]
    signals = b.op(
        "Pad", reshaped(b, frames, [channels * count, window_size, 1]), [0, 0, 0, 0, length - window_size, 0]
    )
    power = b.reduce("ReduceSumSquare", b.op("DFT", signals, onesided=1), [2])
    return reshaped(b, power if magnitude_squared else b.op("Sqrt", power), [channels, count, length // 2 + 1])


@onnx_rule("Mfcc")
def mfcc(
    b: Translator,
    power: Tensor,
    rate: Tensor,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Tensor:
    """The rate mostly comes from a WAV file, so the filterbank is computed from it. A constant one is folded."""
    bins, bands = power.known_size(2), filterbank_channel_count
    lower, upper = lower_frequency_limit, upper_frequency_limit
    if bins < 2 or not 0 <= lower < upper or not 1 <= dct_coefficient_count <= bands:
        raise Refusal("its bins, frequency limits or counts of coefficients are out of range")
    if rate.value is None or rate.value <= 0:
        b.skips_check()
    check_allocation((bins + dct_coefficient_count, bands), 8)
    numbers = b.constant(np.arange(bins, dtype=np.float64)[:, None])
    hertz_per_bin = rate.cast(dtypes.float64) * 0.5 / (bins - 1)
    first, last = b.op("Floor", lower / hertz_per_bin + 1.5), b.op("Floor", upper / hertz_per_bin)
    mels = b.op("Log", numbers * hertz_per_bin / 700 + 1) * 1127
    positions = (mels - mel(lower)) / ((mel(upper) - mel(lower)) / (bands + 1))
    is_used = (numbers >= first) & (numbers <= last)
    triangles = b.op("Max", 1 - b.op("Abs", b.op("Where", is_used, positions, 0) - np.arange(1.0, bands + 1)), 0)
    energies = b.op(
        "MatMul", b.op("Sqrt", b.op("Where", b.op("Squeeze", is_used, [1]), power, 0).cast(dtypes.float64)), triangles
    )
    cepstra = b.op("MatMul", b.op("Log", b.op("Max", energies, LOG_FLOOR)), cosine_basis(bands, dct_coefficient_count))
    return b.op("Where", last < bins, cepstra, 0)  # Past the last bin, TensorFlow logs an error and gives zeros.
