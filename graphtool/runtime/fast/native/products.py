"""Convolutions and matrix products, which are the same kernel: a matrix is an image under a window of one tap.

A tile of results, some rows by some vectors of channels, stays in registers while it sums over taps and depth. The
weights are packed into panels of a tile's width, in the order in which they are read.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from math import prod

import numpy as np

from graphtool.runtime.fast.layers import UNBOUNDED, Layer
from graphtool.runtime.fast.native.elementwise import copy_job
from graphtool.runtime.fast.native.emitter import Accumulator, Emitter, Job, Kernel, Memory
from graphtool.runtime.fast.native.expressions import Integer
from graphtool.runtime.fast.native.machine import LANES
from graphtool.runtime.fast.native.packing import Panels
from graphtool.runtime.fast.native.tiling import Tile, best_tile, depth_per_pass, task_sizes
from graphtool.runtime.fast.native.windows import (
    Finisher,
    emit_pixel,
    finishing_arguments,
    pixel_table,
    window_arguments,
)
from graphtool.runtime.fast.numpy_actions import Action
from graphtool.runtime.fast.workspace import Workspace, aligned_zeros
from graphtool.tensors.arrays import Array


def product_jobs(layer: Layer, arrays: Mapping[str, Array], weights: Array, space: Workspace) -> Iterator[Job | Action]:
    """`arrays` are the contiguous "source", "out" and any "residual". Weights with batch axes have the source's."""
    source, out = arrays["source"], arrays["out"]
    depth, channels = weights.shape[-2:]
    if layer.window is None:
        images = prod(weights.shape[:-2])
        table = np.arange(out.size // channels // images, dtype=np.int32)[:, None]
    else:
        images, table = len(source), pixel_table(layer.window)
    rows, taps = table.shape
    tile = best_tile(rows, channels)
    shared = window_arguments(table, depth, source.size // images, channels)
    is_constant = layer.weights in space.trace.known
    # A deep sum is cut into passes, each of which adds to the results of the one before.
    stride = depth_per_pass(tile, taps, depth)
    for start in range(0, depth, stride):
        part = weights[..., start : start + stride, :]
        layout = Panels(part, 1 if layer.window is None else 3, tile.width)
        panels = aligned_zeros(layout.shape) if is_constant else space.scratch(layout.shape)
        for origin, target in layout.copies(panels):
            if is_constant:
                target[...] = origin
            else:
                yield copy_job(origin, target)
        arguments = {**shared, **arrays, **finishing_arguments(layer), "source": source.reshape(-1)[start:]}
        arguments |= {"weights": panels, "weights_stride": panels.size // images if layer.window is None else 0}
        if start:
            arguments |= {"residual": out, "bias": np.zeros(channels, np.float32)}
        if start + stride < depth:
            arguments["bounds"] = np.array(UNBOUNDED, np.float32)
        sizes = task_sizes(tile, rows, taps, part.shape[-2], channels)
        yield Job(_kernel(tile, "residual" in arguments), arguments | sizes, images * sizes["blocks"] * sizes["groups"])


@cache
def _kernel(tile: Tile, has_residual: bool) -> Kernel:
    emitter = Emitter()
    rest, group = divmod(emitter.task, emitter.integer("groups"))
    image, block = divmod(rest, emitter.integer("blocks"))
    source = emitter.memory("source") + image * emitter.integer("image_stride")
    weights = emitter.memory("weights") + image * emitter.integer("weights_stride")
    rows, length = emitter.integer("rows"), emitter.integer("taps") * emitter.integer("depth")
    first_row, last_row = emitter.share(block, "task_rows", "rows")
    with emitter.loop(*emitter.share(group, "task_channels", "channels"), tile.width) as channel:
        panel = weights + channel * length
        with emitter.loop(first_row, last_row, tile.rows) as row:
            tiles_before, _ = divmod(row - first_row, tile.rows)
            upcoming = panel + length * (tiles_before * emitter.integer("ahead") + tile.width)
            totals = _emit_sums(emitter, tile, source, row, panel, upcoming)
            for vector in range(tile.vectors):
                finisher = Finisher(emitter, channel + vector * LANES, has_residual)
                for at in range(tile.rows):
                    with emitter.builder.if_then(row + at < rows, likely=True):
                        finisher.store(totals[at][vector].get(), image * rows + row + at)
    return emitter.finish()


def _emit_sums(
    emitter: Emitter, tile: Tile, source: Memory, row: Integer, panel: Memory, upcoming: Memory
) -> list[list[Accumulator]]:
    """Meanwhile each tile fetches its share of the next panel, which would otherwise wait for main memory."""
    totals = [[emitter.accumulator() for _ in range(tile.vectors)] for _ in range(tile.rows)]
    taps, depth = emitter.integer("taps"), emitter.integer("depth")
    rows = [(row + at).at_most(emitter.integer("rows") - 1) for at in range(tile.rows)]
    with emitter.loop(0, taps) as tap:
        pixels = [emit_pixel(emitter, source, row * taps + tap) for row in rows]
        with emitter.loop(0, depth) as level:
            position = tap * depth + level
            (upcoming + position * emitter.integer("ahead")).prefetch()
            weights = [(panel + position * tile.width + vector * LANES).load() for vector in range(tile.vectors)]
            for pixel, row_totals in zip(pixels, totals):
                factor = (pixel + level).spread()
                for weight, total in zip(weights, row_totals):
                    total.set(factor.times_plus(weight, total.get()))
    return totals
