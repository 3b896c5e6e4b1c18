"""Weights cut into panels: runs of channels, each laid out in the order in which a kernel reads it."""

from collections.abc import Iterator

import numpy as np

from graphtool.runtime.fast.native.tiling import ceil_div
from graphtool.tensors.arrays import Array


class Panels:
    """The layout of weights shaped [*batch, *summed, channels] as [*batch, panels, *summed, width]."""

    def __init__(self, weights: Array, summed_axes: int, width: int) -> None:
        self._weights = weights
        self._axis = weights.ndim - summed_axes - 1
        *sizes, channels = weights.shape
        self.shape = (*sizes[: self._axis], ceil_div(channels, width), *sizes[self._axis :], width)

    def copies(self, packed: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the sources and targets of the copies that fill an array of this shape, to the last lane."""
        width = self.shape[-1]
        columns = np.moveaxis(packed, self._axis, -2)  # As the weights are, with their channels in two axes.
        whole, rest = divmod(self._weights.shape[-1], width)
        if whole:
            target = columns[..., :whole, :]
            yield self._weights[..., : whole * width].reshape(target.shape), target  # Splitting an axis never copies.
        if rest:
            yield self._weights[..., -rest:], columns[..., -1, :rest]
            yield np.zeros((), np.float32), columns[..., -1, rest:]
