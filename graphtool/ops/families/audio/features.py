"""The features that speech models start from. TensorFlow computes both in double precision."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, with_rank

LOG_FLOOR = 1e-12


def fft_length(window_size: int, stride: int) -> int:
    if window_size < 2 or stride < 1:
        raise OpError(f"window_size must be at least 2 and stride at least 1, but they are {window_size} and {stride}")
    return 1 << (window_size - 1).bit_length()


def _frame_count(samples: int, window_size: int, stride: int) -> int:
    return max(0, 1 + (samples - window_size) // stride)


@kernel("AudioSpectrogram")
def spectrogram(audio: Array, *, window_size: int, stride: int, magnitude_squared: bool) -> Any:
    with_rank(audio.shape, 2, "input")
    length = fft_length(window_size, stride)
    shape = (audio.shape[1], _frame_count(len(audio), window_size, stride), length // 2 + 1)
    if 0 in shape:
        return np.zeros(shape, np.float32)
    check_allocation(shape, 16)
    frames = sliding_window_view(audio.T, window_size, 1)[:, ::stride]
    spectrum = np.fft.rfft(frames * np.hanning(window_size + 1)[:-1], length)
    power = np.square(spectrum.real) + np.square(spectrum.imag)
    return power if magnitude_squared else np.sqrt(power)


@shape_rule("AudioSpectrogram")
def spectrogram_shape(audio: Fact, *, window_size: int, stride: int) -> Dims:
    samples, channels = with_rank(audio.dims, 2, "input")
    bins = fft_length(window_size, stride) // 2 + 1
    return channels, None if samples is None else _frame_count(samples, window_size, stride), bins


def mel(hertz: Array | float) -> Any:
    return 1127 * np.log1p(hertz / 700)


def _filterbank(bins: int, rate: int, lower: float, upper: float, bands: int) -> Array:
    """Return triangles that are evenly spaced in mels, as [bins, bands]."""
    check_allocation((bins, bands), 8)
    hertz_per_bin = 0.5 * rate / (bins - 1)
    first, last = int(1.5 + lower / hertz_per_bin), int(upper / hertz_per_bin)
    spacing = (mel(upper) - mel(lower)) / (bands + 1)
    positions = (mel(np.arange(bins) * hertz_per_bin) - mel(lower)) / spacing
    weights: Array = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(1, bands + 1)))
    weights[:first] = weights[last + 1 :] = 0
    return weights


def cosine_basis(bands: int, coefficients: int) -> Array:
    """Return the matrix of the discrete cosine transform."""
    angles = np.outer(np.arange(bands) + 0.5, np.arange(coefficients)) * np.pi / bands
    return np.asarray(np.sqrt(2 / bands) * np.cos(angles))


@kernel("Mfcc")
def mfcc(
    power: Array,
    rate: Array,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Any:
    mfcc_shape(Fact(power.shape), Fact(rate.shape), dct_coefficient_count=dct_coefficient_count)
    bins, bands, limits = power.shape[2], filterbank_channel_count, (lower_frequency_limit, upper_frequency_limit)
    if bins < 2 or rate <= 0:
        raise OpError(f"expected at least 2 frequency bins and a positive sample rate, but found {bins} and {rate}")
    if not 0 <= lower_frequency_limit < upper_frequency_limit:
        raise OpError(f"the frequency limits must be nonnegative and rising, but are {list(limits)}")
    if not 1 <= dct_coefficient_count <= bands:
        raise OpError(f"dct_coefficient_count must be from 1 to {bands}, but is {dct_coefficient_count}")
    check_allocation((power.size // bins + dct_coefficient_count, bands), 8)
    if int(upper_frequency_limit / (0.5 * rate.item() / (bins - 1))) >= bins:
        # The limit is past the last bin. TensorFlow logs that and carries on with zeros.
        return np.zeros((*power.shape[:2], dct_coefficient_count), np.float32)
    weights = _filterbank(bins, rate.item(), *limits, bands)
    used = weights.any(1)
    logs = np.log(np.maximum(np.sqrt(power[..., used], dtype=np.float64) @ weights[used], LOG_FLOOR))
    return logs @ cosine_basis(bands, dct_coefficient_count)


@shape_rule("Mfcc")
def mfcc_shape(power: Fact, rate: Fact, *, dct_coefficient_count: int) -> Dims:
    with_rank(rate.dims, 0, "sample_rate")
    if dct_coefficient_count < 0:
        raise OpError(f"dct_coefficient_count must not be negative, but is {dct_coefficient_count}")
    return (*with_rank(power.dims, 3, "spectrogram")[:2], dct_coefficient_count)
