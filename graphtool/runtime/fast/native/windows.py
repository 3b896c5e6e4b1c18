"""What the kernels of layers share: finding each tap's input, and finishing each output."""

from math import prod

import numpy as np

from graphtool.ops.families.nn.windows import Window
from graphtool.runtime.fast.layers import Layer
from graphtool.runtime.fast.native.emitter import Emitter, Memory
from graphtool.runtime.fast.native.expressions import I32, Integer, Vector
from graphtool.runtime.fast.workspace import aligned_zeros
from graphtool.tensors.arrays import Array

_PADDING = -1
_MAX_TABLE_ENTRIES = 2**24


def fits_a_table(window: Window) -> bool:
    entries = prod(axis.outputs * axis.taps for axis in window.axes)
    return entries <= _MAX_TABLE_ENTRIES and prod(axis.size for axis in window.axes) < 2**31


def pixel_table(window: Window) -> Array:
    """Return which pixel of an image each output's taps read, as [outputs, taps]. No padded copy is then needed."""
    sizes, taps = [axis.size for axis in window.axes], [axis.taps for axis in window.axes]
    pixels = np.arange(prod(sizes), dtype=np.int32).reshape(1, *sizes)
    table = np.full((*taps, 1, *window.outputs), _PADDING, np.int32)
    for tap, written, read in window.overlaps():
        table[tap][written] = pixels[read]
    return np.ascontiguousarray(table.reshape(prod(taps), -1).T)


def window_arguments(table: Array, depth: int, image_size: int, channels: int) -> dict[str, int | Array]:
    """Return the arguments that describe images `depth` deep, and results with these channels."""
    rows, taps = table.shape
    sizes = {"rows": rows, "taps": taps, "channels": channels, "pixel_stride": depth, "image_stride": image_size}
    return {"table": table, "zeros": aligned_zeros([depth]), **sizes}


def emit_pixel(emitter: Emitter, image: Memory, entry: Integer) -> Memory:
    """Return where the channels of the pixel in an entry of the table are."""
    pixel = (emitter.memory("table", I32) + entry).integer()
    return (image + pixel * emitter.integer("pixel_stride")).unless(pixel < 0, emitter.memory("zeros"))


def finishing_arguments(layer: Layer) -> dict[str, Array]:
    """Return what a `Finisher` needs, other than "out" and "residual"."""
    arrays = {"scale": layer.scale, "bias": layer.bias, "bounds": layer.bounds}
    return {name: np.array(array, np.float32) for name, array in arrays.items()}


class Finisher:
    """Emits a layer's scale, bias, residual and bounds for one vector of channels, and stores the result."""

    def __init__(self, emitter: Emitter, channel: Integer, has_residual: bool) -> None:
        self._channels = emitter.integer("channels")
        self.mask = (self._channels - channel).first_lanes()
        self._scale = (emitter.memory("scale") + channel).load(self.mask)
        self._bias = (emitter.memory("bias") + channel).load(self.mask)
        self._low, self._high = emitter.memory("bounds").spread(), (emitter.memory("bounds") + 1).spread()
        self._out = emitter.memory("out") + channel
        self._residual = emitter.memory("residual") + channel if has_residual else None

    def store(self, total: Vector, row: Integer) -> None:
        row_start = row * self._channels
        total = total.times_plus(self._scale, self._bias)
        if self._residual is not None:
            total += (self._residual + row_start).load(self.mask)
        (self._out + row_start).store(total.at_least(self._low).at_most(self._high), self.mask)
