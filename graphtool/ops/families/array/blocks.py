"""Ops that move blocks of pixels between the spatial axes and the depth or batch axis."""

from collections.abc import Sequence
from math import prod

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import divided, times, vector_entries
from graphtool.ops.families.array.pad import borders_of, padded
from graphtool.ops.operands import vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Dims, Shape, format_shape, merge, with_rank, with_rank_at_least

_VECTOR_FORMAT = "NCHW_VECT_C"  # NCHW with the channels split over the second axis and a last one.


def _moved_dims(shape: Shape, op: str, block_size: int, data_format: str) -> Dims:
    dims = with_rank(shape, 5 if data_format == _VECTOR_FORMAT else 4, "the input")
    sizes = dict(zip(data_format[:4], dims))
    if op == "SpaceToDepth":
        sizes["H"] = divided(sizes["H"], block_size, "the image height")
        sizes["W"] = divided(sizes["W"], block_size, "the image width")
        sizes["C"] = times(sizes["C"], block_size**2)
    else:
        sizes["H"], sizes["W"] = times(sizes["H"], block_size), times(sizes["W"], block_size)
        sizes["C"] = divided(sizes["C"], block_size**2, "the input depth")
    return (*sizes.values(), *dims[4:])


@kernel("SpaceToDepth", "DepthToSpace")
def move_depth_blocks(x: Array, *, op: str, block_size: int, data_format: str) -> Array:
    dims = _moved_dims(x.shape, op, block_size, data_format)
    to_channels_last = {"NHWC": (0, 1, 2, 3), "NCHW": (0, 2, 3, 1), _VECTOR_FORMAT: (0, 2, 3, 1, 4)}[data_format]
    images = x.transpose(to_channels_last)
    batch, height, width, depth = (*images.shape[:3], prod(images.shape[3:]))
    if op == "SpaceToDepth":
        blocks = images.reshape(batch, height // block_size, block_size, width // block_size, block_size, depth)
    else:
        blocks = images.reshape(batch, height, width, block_size, block_size, depth // block_size**2)
    moved = blocks.swapaxes(2, 3).reshape([dims[axis] or 0 for axis in to_channels_last])
    return moved.transpose([to_channels_last.index(axis) for axis in range(x.ndim)])


@shape_rule("SpaceToDepth", "DepthToSpace")
def move_depth_blocks_shape(x: Fact, *, op: str, block_size: int, data_format: str) -> Shape:
    return _moved_dims(x.dims, op, block_size, data_format)


def _check_blocks(shape: Shape, blocks: Sequence[Dim]) -> None:
    with_rank_at_least(shape, len(blocks) + 1, "the input")
    if any(block is not None and block < 1 for block in blocks):
        raise OpError(f"block sizes must be positive, but found {format_shape(blocks)}")


def _space_to_batch(x: Array, blocks: list[int], paddings: Array) -> Array:
    _check_blocks(x.shape, blocks)
    count = len(blocks)
    batch, rest = len(x), x.shape[count + 1 :]
    x = padded(x, [(0, 0), *borders_of(paddings, count), *[(0, 0)] * len(rest)])
    grid = [divided(size, block, "a padded size") or 0 for size, block in zip(x.shape[1:], blocks)]
    cells = x.reshape(batch, *[size for pair in zip(grid, blocks) for size in pair], prod(rest))
    moved = cells.transpose(*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    return moved.reshape(batch * prod(blocks), *grid, *rest)


def _cropped(size: Dim, crop: Dim) -> Dim:
    if size is None or crop is None:
        return None
    if crop > size:
        raise OpError(f"cannot crop {crop} elements from a size of {size}")
    return size - crop


def _batch_to_space(x: Array, blocks: list[int], crops: Array) -> Array:
    _check_blocks(x.shape, blocks)
    count = len(blocks)
    batch = divided(len(x), prod(blocks), "the batch size") or 0
    grid, rest = x.shape[1 : count + 1], x.shape[count + 1 :]
    cells = x.reshape(*blocks, batch, *grid, prod(rest))
    moved = cells.transpose(count, *[axis for at in range(count) for axis in (count + 1 + at, at)], -1)
    space = moved.reshape(batch, *[size * block for size, block in zip(grid, blocks)], *rest)
    window = [
        slice(before, before + (_cropped(size, before + after) or 0))
        for size, (before, after) in zip(space.shape[1:], borders_of(crops, count, "crops"))
    ]
    return space[(slice(None), *window)]


@kernel("SpaceToBatchND", "BatchToSpaceND")
def move_batch_blocks(x: Array, block_shape: Array, borders: Array, *, op: str) -> Array:
    move = _space_to_batch if op == "SpaceToBatchND" else _batch_to_space
    return move(x, vector_of(block_shape, "block_shape"), borders)


@kernel("SpaceToBatch", "BatchToSpace")
def move_square_blocks(x: Array, borders: Array, *, op: str, block_size: int) -> Array:
    with_rank(x.shape, 4, "the input")
    move = _space_to_batch if op == "SpaceToBatch" else _batch_to_space
    return move(x, [block_size] * 2, borders)


@shape_rule("SpaceToBatchND", "BatchToSpaceND")
def move_batch_blocks_shape(x: Fact, block_shape: Fact, borders: Fact, *, op: str) -> Shape:
    blocks = vector_entries(block_shape, "block_shape")
    if blocks is None:
        return None
    _check_blocks(x.dims, blocks)
    merge(borders.dims, (len(blocks), 2), "the shape of the paddings or crops and [block axes, 2]")
    widths = [None] * len(blocks) if borders.value is None else list(map(sum, borders_of(borders.value, len(blocks))))
    if x.dims is None:
        return None
    batch, *sizes = x.dims
    for axis, (block, width) in enumerate(zip(blocks, widths)):
        size = sizes[axis]
        if op.startswith("SpaceToBatch"):
            batch = times(batch, block)
            sizes[axis] = None if size is None or width is None else divided(size + width, block, "a padded size")
        else:
            batch = divided(batch, block, "the batch size")
            sizes[axis] = _cropped(times(size, block), width)
    return (batch, *sizes)


@shape_rule("SpaceToBatch", "BatchToSpace")
def move_square_blocks_shape(x: Fact, borders: Fact, *, op: str, block_size: int) -> Shape:
    images = Fact(with_rank(x.dims, 4, "the input"))
    return move_batch_blocks_shape(images, Fact.of_vector([block_size] * 2), borders, op=op)
