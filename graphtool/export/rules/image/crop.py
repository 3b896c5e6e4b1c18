"""Cutting boxes and patches out of images."""

from math import prod

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.indices import checked_indices, counting
from graphtool.export.rules.array.sizes import Size, as_tensor, entry, product, reshaped, sizes_of
from graphtool.export.rules.math.rounding import round_half_up
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Ints, sliding_of, spatial_entries
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.limits import check_allocation


def _positions(b: Translator, boxes: Tensor, axis: int, length: Size, count: Size) -> tuple[Tensor, Tensor]:
    """Return where each box samples the rows or columns, and whether that is inside. Outside, the position is 0."""
    start, end = (b.op("Gather", boxes, [at], axis=1) for at in (axis, axis + 2))
    last, gaps = (as_tensor(b, each - 1).cast(dtypes.float32) for each in (length, count))
    positions = start * last + counting(b, count).cast(dtypes.float32) * ((end - start) * last / gaps)
    if isinstance(count, Tensor) or count == 1:
        positions = b.op("Where", gaps > 0, positions, (start + end) * 0.5 * last)
    positions = b.op("Unsqueeze", positions, [2 - axis])
    is_inside = (positions >= 0) & (positions <= last)
    return b.op("Where", is_inside, positions, 0), is_inside


@onnx_rule("CropAndResize")
def crop_and_resize(
    b: Translator,
    images: Tensor,
    boxes: Tensor,
    owners: Tensor,
    size: Tensor,
    *,
    method: str,
    extrapolation_value: float,
) -> Tensor:
    """RoiAlign treats the edges and flipped boxes otherwise, so the pixels are gathered."""
    batch, height, width, channels = sizes_of(b, images.transposed(range(4)))
    pixels = reshaped(b, images, [product([batch, height, width]), channels])
    first_rows = b.op("Reshape", checked_indices(b, owners).cast(dtypes.int64) * height, [-1, 1, 1])
    rows, rows_inside = _positions(b, boxes, 0, height, entry(b, size, 0))
    columns, columns_inside = _positions(b, boxes, 1, width, entry(b, size, 1))

    def read(row: Tensor, column: Tensor) -> Tensor:
        places = (first_rows + row.cast(dtypes.int64)) * width + column.cast(dtypes.int64)
        return b.op("Gather", pixels, places).cast(dtypes.float32)

    def between(low: Tensor, high: Tensor, fraction: Tensor) -> Tensor:
        return low + (high - low) * b.op("Unsqueeze", fraction, [3])

    if method == "nearest":
        crops = read(round_half_up(rows), round_half_up(columns))
    else:
        top, bottom, left, right = (b.op(side, each) for each in (rows, columns) for side in ("Floor", "Ceil"))
        across = columns - left
        upper, lower = (between(read(row, left), read(row, right), across) for row in (top, bottom))
        crops = between(upper, lower, rows - top)
    return b.op("Where", b.op("Unsqueeze", rows_inside & columns_inside, [3]), crops, extrapolation_value)


@onnx_rule("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(
    b: Translator, images: Tensor, *, op: str, ksizes: Ints, strides: Ints, padding: str, rates: Ints = ()
) -> Tensor:
    sliding = sliding_of(op, strides, padding, rates)
    rank, taps = sliding.rank, spatial_entries(ksizes, sliding.rank, False, "ksizes")
    check_allocation(taps, 8)
    batch, *sizes, channels = sizes_of(b, images.transposed(range(rank)))
    counts, before, after, places = [], [], [], []
    for size, length, stride, rate in zip(sizes, taps, sliding.strides, sliding.dilations):
        span, available = (length - 1) * rate + 1, as_tensor(b, size)
        count = b.op("Max", available + (stride - (1 if padding == "SAME" else span)), 0) / stride
        missing = b.op("Max", (count - 1) * stride + span - available, 0)
        counts.append(count)
        before.append(missing / 2)
        after.append(missing - before[-1])
        places.append(b.op("Unsqueeze", counting(b, count) * stride, [1]) + np.arange(length) * rate)
    if padding == "SAME":
        images = b.op("Pad", images, b.vector(0, *before, 0, 0, *after, 0))
    for axis in reversed(range(len(sizes))):
        images = b.op("Gather", images, places[axis], axis=axis + 1)
    last = 2 * len(sizes) + 1
    patches = images.transposed([0, *range(1, last, 2), *range(2, last, 2), last])
    return reshaped(b, patches, [batch, *counts, channels * prod(taps)])
