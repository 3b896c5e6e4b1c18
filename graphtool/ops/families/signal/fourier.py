"""Complex and real discrete Fourier transforms, over the last axes or over chosen ones."""

from collections.abc import Callable, Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Dims, Shape, merge_dim, normalize_axis, with_rank, with_rank_at_least

_TRANSFORMS: dict[str, Callable[..., Array]] = {
    "FFT": np.fft.fftn,
    "IFFT": np.fft.ifftn,
    "IRFFT": np.fft.irfftn,
    "RFFT": np.fft.rfftn,
}
_RANKS = {"": 1, "2D": 2, "3D": 3}


def _by_rank(*kinds: str, prefix: str = "") -> dict[str, tuple[str, int]]:
    return {prefix + kind + suffix: (kind, rank) for kind in kinds for suffix, rank in _RANKS.items()}


_COMPLEX = _by_rank("FFT", "IFFT") | _by_rank("FFT", "IFFT", prefix="Batch")
_REAL = _by_rank("RFFT", "IRFFT")
_OVER_AXES = {f"{kind}ND": kind for kind in _TRANSFORMS}


def _halved(lengths: Sequence[Dim]) -> Dims:
    """Return the sizes of a real signal's spectrum, which leaves out the mirrored half of the last axis."""
    *outer, last = lengths
    return (*outer, last and last // 2 + 1)


def _result_shape(kind: str, dims: Dims, lengths: Sequence[Dim], axes: Sequence[int]) -> Dims:
    if any(length is not None and length < 0 for length in lengths):
        raise OpError(f"fft_length must be non-negative, but is {list(lengths)}")
    sizes = dict(zip(axes, _halved(lengths) if kind == "RFFT" else lengths))
    return tuple([sizes.get(axis, size) for axis, size in enumerate(dims)])


def _transform(kind: str, x: Array, lengths: Sequence[int], axes: Sequence[int]) -> Array:
    shape = [size or 0 for size in _result_shape(kind, x.shape, lengths, axes)]
    check_allocation(shape, x.itemsize)
    if x.size == 0 or 0 in shape:
        return np.zeros(shape, x.real.dtype)
    return _TRANSFORMS[kind](x, lengths, axes)


def _last_axes(dims: Dims, count: int) -> range:
    with_rank_at_least(dims, count, "input")
    return range(len(dims) - count, len(dims))


@kernel(*_COMPLEX)
def complex_transform(x: Array, *, op: str) -> Array:
    kind, rank = _COMPLEX[op]
    return _transform(kind, x, x.shape[-rank:], _last_axes(x.shape, rank))


@shape_rule(*_COMPLEX)
def complex_transform_shape(x: Fact, *, op: str) -> Shape:
    return with_rank_at_least(x.dims, _COMPLEX[op][1], "input")


def _check_length_count(fft_length: Shape, count: Dim) -> None:
    merge_dim(with_rank(fft_length, 1, "fft_length")[0], count, "the size of fft_length and the number of axes")


@kernel(*_REAL)
def real_transform(x: Array, fft_length: Array, *, op: str) -> Array:
    kind, rank = _REAL[op]
    _check_length_count(fft_length.shape, rank)
    axes, lengths = _last_axes(x.shape, rank), fft_length.tolist()
    for axis, needed in zip(axes, lengths if kind == "RFFT" else _halved(lengths)):
        if needed and 0 < x.shape[axis] < needed:  # The op crops, but leaves padding to its callers.
            raise OpError(f"input dimension {axis} must have length of at least {needed} but got {x.shape[axis]}")
    return _transform(kind, x, lengths, axes)


@shape_rule(*_REAL)
def real_transform_shape(x: Fact, fft_length: Fact, *, op: str) -> Shape:
    kind, rank = _REAL[op]
    _check_length_count(fft_length.dims, rank)
    if x.dims is None:
        return None
    return _result_shape(kind, x.dims, fft_length.entries() or (None,) * rank, _last_axes(x.dims, rank))


def _chosen_axes(axes: Array, rank: int) -> list[int]:
    with_rank(axes.shape, 1, "axes")
    chosen = [normalize_axis(axis, rank) for axis in axes.tolist()]
    if not chosen or len(set(chosen)) < len(chosen):
        raise OpError(f"expected one or more distinct axes, but found {axes.tolist()}")
    return chosen


@kernel(*_OVER_AXES)
def transform_over_axes(x: Array, fft_length: Array, axes: Array, *, op: str) -> Array:
    chosen = _chosen_axes(axes, x.ndim)
    _check_length_count(fft_length.shape, len(chosen))
    return _transform(_OVER_AXES[op], x, fft_length.tolist(), chosen)


@shape_rule(*_OVER_AXES)
def transform_over_axes_shape(x: Fact, fft_length: Fact, axes: Fact, *, op: str) -> Shape:
    if x.dims is None or axes.value is None:
        return x.dims and (None,) * len(x.dims)
    chosen = _chosen_axes(axes.value, len(x.dims))
    _check_length_count(fft_length.dims, len(chosen))
    return _result_shape(_OVER_AXES[op], x.dims, fft_length.entries() or (None,) * len(chosen), chosen)
