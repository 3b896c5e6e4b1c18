"""Ops that move blocks of pixels between the spatial axes and the depth or batch axis."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.pad import pad
from graphtool.export.rules.array.sizes import Size, entries, product, reshaped, sizes_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("SpaceToDepth", "DepthToSpace")
def move_depth_blocks(b: Translator, x: Tensor, *, op: str, block_size: int, data_format: str) -> Tensor:
    if data_format not in ("NHWC", "NCHW"):
        raise Refusal(f"ONNX has no format {data_format}")
    images, n = x.transposed([data_format.index(axis) for axis in "NCHW"]), block_size
    if x.dtype in (dtypes.float16, dtypes.float32, dtypes.float64):
        result = b.op(op, images, blocksize=n)
    else:  # ONNX Runtime has these ops only for floats.
        batch, depth, height, width = sizes_of(b, images)
        if op == "SpaceToDepth":
            rows, columns = _quotient(height, n), _quotient(width, n)
            cells = reshaped(b, images, [batch, depth, rows, n, columns, n]).transposed([0, 3, 5, 1, 2, 4])
            result = reshaped(b, cells, [batch, depth * n * n, rows, columns])
        else:
            depth = _quotient(depth, n * n)
            cells = reshaped(b, images, [batch, n, n, depth, height, width]).transposed([0, 3, 4, 1, 5, 2])
            result = reshaped(b, cells, [batch, depth, height * n, width * n])
    return result.transposed(["NCHW".index(axis) for axis in data_format])


def _quotient(size: Size, divisor: Size) -> Size:
    if isinstance(size, Tensor):
        return size / divisor
    return size / divisor if isinstance(divisor, Tensor) else size // divisor


def _space_to_batch(b: Translator, x: Tensor, blocks: list[Size], paddings: Tensor) -> Tensor:
    count, sizes = len(blocks), sizes_of(b, x)
    batch, rest = sizes[0], sizes[count + 1 :]
    widths = entries(b, b.vector(paddings).with_dims((2 * count,)), "paddings")
    grid = [
        _quotient(size + widths[2 * at] + widths[2 * at + 1], blocks[at])
        for at, size in enumerate(sizes[1 : count + 1])
    ]
    borders = b.op("Reshape", b.vector(0, 0, *widths, *[0, 0] * len(rest)), [len(sizes), 2])
    cells = reshaped(b, pad(b, x, borders), [batch, *[size for pair in zip(grid, blocks) for size in pair], *rest])
    end = 2 * count + 1
    moved = cells.transposed([*range(2, end, 2), 0, *range(1, end, 2), *range(end, end + len(rest))])
    return reshaped(b, moved, [product([*blocks, batch]), *grid, *rest])


def _batch_to_space(b: Translator, x: Tensor, blocks: list[Size], crops: Tensor) -> Tensor:
    count, sizes = len(blocks), sizes_of(b, x)
    batch, grid, rest = _quotient(sizes[0], product(blocks)), sizes[1 : count + 1], sizes[count + 1 :]
    cells, end = reshaped(b, x, [*blocks, batch, *grid, *rest]), 2 * count + 1
    pairs = [axis for at in range(count) for axis in (count + 1 + at, at)]
    space = [size * block for size, block in zip(grid, blocks)]
    whole = reshaped(b, cells.transposed([count, *pairs, *range(end, end + len(rest))]), [batch, *space, *rest])
    if crops.value is not None and not crops.value.any():
        return whole
    if crops.value is None:
        b.skips_check()  # ONNX clamps crops that are too wide.
    widths = entries(b, b.vector(crops).with_dims((2 * count,)), "crops")
    return sliced(b, whole, [(at + 1, widths[2 * at], size - widths[2 * at + 1], 1) for at, size in enumerate(space)])


@onnx_rule("SpaceToBatchND", "BatchToSpaceND")
def move_batch_blocks(b: Translator, x: Tensor, block_shape: Tensor, borders: Tensor, *, op: str) -> Tensor:
    move = _space_to_batch if op.startswith("Space") else _batch_to_space
    return move(b, x, entries(b, block_shape, "block shape"), borders)


@onnx_rule("SpaceToBatch", "BatchToSpace")
def move_square_blocks(b: Translator, x: Tensor, borders: Tensor, *, op: str, block_size: int) -> Tensor:
    return move_batch_blocks(b, x.transposed(range(4)), b.constant([block_size] * 2), borders, op=op)
