"""Cutting a product into tiles that fit the registers, passes that fit the cache, and tasks for the threads."""

from functools import cache
from typing import NamedTuple

from graphtool.runtime.fast.native.machine import LANES, REGISTERS

_MAX_TILE_ROWS = 10  # Each needs a general register for its address.
_MAX_TILE_VECTORS = 8
_LOOP_INSTRUCTIONS = 4
# Together, these fill most of a second-level cache.
_FLOATS_IN_A_PANEL = 2**16
_FLOATS_IN_A_BLOCK = 2**17
_PRODUCTS_PER_TASK = 2**20
_MIN_TASKS = 8


class Tile(NamedTuple):
    """The results that stay in registers while they are summed: some rows by some vectors of channels."""

    rows: int
    vectors: int

    @property
    def width(self) -> int:
        return self.vectors * LANES


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


@cache
def best_tile(rows: int, channels: int) -> Tile:
    """Return the tile that covers the result in the fewest instructions. A row of weights needs registers too."""

    def instructions(tile: Tile) -> int:
        each = tile.rows * tile.vectors + tile.rows + 2 * tile.vectors + _LOOP_INSTRUCTIONS
        return ceil_div(rows, tile.rows) * ceil_div(channels, tile.width) * each

    tiles = (Tile(r, v) for r in range(1, _MAX_TILE_ROWS + 1) for v in range(1, _MAX_TILE_VECTORS + 1))
    return min((tile for tile in tiles if (tile.rows + 1) * tile.vectors < REGISTERS - 1), key=instructions)


def depth_per_pass(tile: Tile, taps: int, depth: int) -> int:
    return ceil_div(depth, ceil_div(taps * depth * tile.width, _FLOATS_IN_A_PANEL))


def task_sizes(tile: Tile, rows: int, taps: int, depth: int, channels: int) -> dict[str, int]:
    """Cut one image's results into "blocks" of rows by "groups" of panels, and return the kernel's arguments."""
    tiles, panels = ceil_div(rows, tile.rows), ceil_div(channels, tile.width)
    products = tile.rows * tile.width * taps * depth
    if panels * tile.width * taps * depth <= _FLOATS_IN_A_PANEL:  # All the weights stay in the cache.
        task_tiles = ceil_div(_PRODUCTS_PER_TASK, products * panels)
    else:  # Every block reads the weights again, so blocks are as large as they can be.
        cached_tiles = ceil_div(_FLOATS_IN_A_BLOCK, tile.rows * depth)
        task_tiles = min(cached_tiles, ceil_div(tiles, ceil_div(_MIN_TASKS, panels)))
    blocks = ceil_div(tiles, task_tiles)
    task_tiles = ceil_div(tiles, blocks)
    task_panels = min(panels, ceil_div(_PRODUCTS_PER_TASK, products * task_tiles))
    return {
        "depth": depth,
        "blocks": blocks,
        "groups": ceil_div(panels, task_panels),
        "task_rows": task_tiles * tile.rows,
        "task_channels": task_panels * tile.width,
        "ahead": ceil_div(tile.width, task_tiles),  # How fast each tile moves through its share of the next panel.
    }
