"""Depthwise convolutions with one filter per channel."""

from collections.abc import Mapping
from functools import cache

from graphtool.runtime.fast.layers import Layer
from graphtool.runtime.fast.native.emitter import Emitter, Job, Kernel
from graphtool.runtime.fast.native.machine import LANES
from graphtool.runtime.fast.native.tiling import ceil_div
from graphtool.runtime.fast.native.windows import (
    Finisher,
    emit_pixel,
    finishing_arguments,
    pixel_table,
    window_arguments,
)
from graphtool.tensors.arrays import Array

MAX_TAPS = 81  # They are unrolled.
_RESULTS_PER_TASK = 2**14


def depthwise_job(layer: Layer, arrays: Mapping[str, Array]) -> Job:
    """`arrays` are the contiguous "source", "weights", "out" and any "residual"."""
    assert layer.window is not None
    source, table = arrays["source"], pixel_table(layer.window)
    (rows, taps), channels = table.shape, source.shape[-1]
    task_rows = ceil_div(_RESULTS_PER_TASK, channels)
    blocks = ceil_div(rows, task_rows)
    arguments = window_arguments(table, channels, source[0].size, channels)
    arguments |= {**arrays, **finishing_arguments(layer), "task_rows": task_rows, "blocks": blocks}
    return Job(_kernel(taps, "residual" in arrays), arguments, len(source) * blocks)


@cache
def _kernel(taps: int, has_residual: bool) -> Kernel:
    emitter = Emitter()
    image, block = divmod(emitter.task, emitter.integer("blocks"))
    source, channels = emitter.memory("source") + image * emitter.integer("image_stride"), emitter.integer("channels")
    with emitter.loop(*emitter.share(block, "task_rows", "rows")) as row:
        pixels = [emit_pixel(emitter, source, row * taps + tap) for tap in range(taps)]
        with emitter.loop(0, channels, LANES) as channel:
            finisher, total = Finisher(emitter, channel, has_residual), emitter.accumulator()
            for tap, pixel in enumerate(pixels):
                weight = (emitter.memory("weights") + channels * tap + channel).load(finisher.mask)
                total.set((pixel + channel).load(finisher.mask).times_plus(weight, total.get()))
            finisher.store(total.get(), image * emitter.integer("rows") + row)
    return emitter.finish()
