"""Which source pixels make each pixel of a resized axis, and with what weights.

Positions are float32, computed in TensorFlow's order, because their rounding decides which pixel is read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.operands import round_half_away
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation

CUBIC_STEPS = 1024  # TensorFlow looks its cubic weights up in a table of this size.


class Taps(NamedTuple):
    """Both are shaped [outputs, taps]."""

    indices: Array
    weights: Array


class Grid(NamedTuple):
    """An axis of `source` pixels resized to `target`."""

    source: int
    target: int
    align_corners: bool = False
    half_pixel_centers: bool = False

    @property
    def scale(self) -> np.float32:
        ends = int(self.align_corners and self.target > 1)
        return np.float32(self.source - ends) / np.float32(self.target - ends)

    def positions(self) -> Array:
        pixels = np.arange(self.target, dtype=np.float32)
        return (pixels + 0.5) * self.scale - 0.5 if self.half_pixel_centers else pixels * self.scale

    def clipped(self, pixels: Array) -> Array:
        return pixels.astype(np.intp).clip(0, self.source - 1)


def nearest_taps(grid: Grid) -> Taps:
    positions = (np.arange(grid.target, dtype=np.float32) + 0.5 * grid.half_pixel_centers) * grid.scale
    pixels = round_half_away(positions) if grid.align_corners else positions
    return Taps(grid.clipped(pixels)[:, None], np.ones((grid.target, 1), np.float32))


def linear_taps(grid: Grid) -> Taps:
    positions = grid.positions()
    below = np.floor(positions)
    fraction = positions - below
    return Taps(grid.clipped(np.stack([below, np.ceil(positions)], 1)), np.stack([1 - fraction, fraction], 1))


def _cubic(x: Array, a: float = -0.5) -> Array:
    return np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a)


def _normalized(weights: Array) -> Array:
    totals = weights.sum(1, keepdims=True)
    return np.asarray(weights / np.where(totals == 0, 1, totals), np.float32)


def cubic_weights(fractions: Array, half_pixel_centers: bool) -> Array:
    """Return the weights of the four pixels around positions that lie these fractions past the second."""
    distances = np.abs(np.rint(fractions * CUBIC_STEPS) / CUBIC_STEPS - np.arange(-1, 3))
    return _cubic(distances, -0.5 if half_pixel_centers else -0.75)  # The newer variant uses Keys' kernel.


def cubic_taps(grid: Grid) -> Taps:
    positions = grid.positions()[:, None]
    below, steps = np.floor(positions), np.arange(-1, 3)
    indices, weights = grid.clipped(below + steps), cubic_weights(positions - below, grid.half_pixel_centers)
    if grid.half_pixel_centers:  # The newer variant leaves out what lies past the edge.
        return Taps(indices, _normalized(weights * (indices == below + steps)))
    return Taps(indices, weights.astype(np.float32))


def area_taps(grid: Grid) -> Taps:
    if not grid.scale:  # One pixel, with corners aligned.
        return Taps(np.zeros((grid.target, 1), np.intp), np.ones((grid.target, 1), np.float32))
    edges = np.arange(grid.target + 1, dtype=np.float32)[:, None] * grid.scale
    pixels = np.floor(edges[:-1]) + np.arange(np.ceil(grid.scale) + 1, dtype=np.float32)
    covered = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
    return Taps(grid.clipped(pixels), np.maximum(covered, 0) / grid.scale)


def _mitchell(x: Array) -> Array:
    return np.where(x < 1, (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9)


# Each filter's radius, and its weight at a distance below that.
_FILTERS: dict[str, tuple[float, Callable[[Array], Any]]] = {
    "lanczos1": (1, lambda x: np.sinc(x) ** 2),
    "lanczos3": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "lanczos5": (5, lambda x: np.sinc(x) * np.sinc(x / 5)),
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x)),
    "box": (1, lambda x: (x < 0.5) + 0.5 * (x == 0.5)),
    "triangle": (1, lambda x: 1 - x),
    "keyscubic": (2, _cubic),
    "mitchellcubic": (2, _mitchell),
}


def filter_taps(grid: Grid, scale: np.float32, translation: np.float32, name: str, antialias: bool) -> Taps:
    if name.lower() not in _FILTERS:
        raise OpError(f"unrecognized kernel type {name!r}: expected one of {', '.join(_FILTERS)}")
    radius, weight_at = _FILTERS[name.lower()]
    step = 1 / scale
    stretch = max(step, np.float32(1)) if antialias else np.float32(1)
    centers = (np.arange(grid.target, dtype=np.float32)[:, None] + 0.5) * step - step * translation
    count = int(min(2 * np.ceil(radius * stretch) + 1, grid.source))
    check_allocation((grid.target, count), 8)
    pixels = np.maximum(np.ceil(centers - radius * stretch - 0.5), 0) + np.arange(count, dtype=np.float32)
    distances = np.abs((pixels + 0.5 - centers) * (1 / stretch))
    counted = (distances < radius) & (pixels < grid.source) & (centers >= 0) & (centers <= grid.source)
    return Taps(grid.clipped(pixels), _normalized(np.where(counted, weight_at(distances), 0)))


def resample(images: Array, rows: Taps, columns: Taps) -> Array:
    """Return the weighted sums, as float32."""
    passes = [(1, rows), (2, columns)]
    if len(rows.indices) > images.shape[1]:  # Grow last, so that the image between the passes is small.
        passes.reverse()
    for axis, taps in passes:
        total = np.zeros((*images.shape[:axis], len(taps.indices), *images.shape[axis + 1 :]), np.float32)
        for indices, weights in zip(taps.indices.T, taps.weights.T):
            total += images.take(indices, axis).astype(np.float32, copy=False) * weights.reshape(-1, *[1] * (3 - axis))
        images = total
    return images


def spread_back(gradient: Array, rows: Taps, columns: Taps, size: tuple[int, ...]) -> Array:
    """Return the gradient of `resample` for images of this height and width."""
    from scipy.sparse import csr_array

    for axis, taps, length in ((1, rows, size[0]), (2, columns, size[1])):
        outputs = np.indices(taps.indices.shape)[0]
        matrix = csr_array((taps.weights.ravel(), (taps.indices.ravel(), outputs.ravel())), (length, len(outputs)))
        leading = np.moveaxis(gradient, axis, 0)
        check_allocation((length, *leading.shape[1:]), leading.itemsize)
        spread = matrix @ leading.reshape(len(leading), -1)
        gradient = np.moveaxis(spread.reshape(length, *leading.shape[1:]), 0, axis)
    return gradient
