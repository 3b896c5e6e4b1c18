"""Ops that write slices by index. `combine_rows` also serves segments and counts."""

from math import inf

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.fill import broadcast_to, fill, zero
from graphtool.export.rules.array.gather import check_policy
from graphtool.export.rules.array.indices import checked_indices, flat_positions
from graphtool.export.rules.array.sizes import LAST, Size, along_axis, product, rank_of, reshaped, size_of, sizes_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_REDUCTIONS = {"Add": "add", "Sub": "add", "Max": "max", "Min": "min"}
_FIRST_OPSET_WITH_EXTREMES = 18


def merge_leading(b: Translator, x: Tensor, count: Size) -> Tensor:
    """Return `x` with its first `count` axes as one."""
    if isinstance(count, int) and x.dims is not None:
        sizes = sizes_of(b, x)
        return x if count == 1 else reshaped(b, x, [product(sizes[:count]), *sizes[count:]])
    leading, rest = (b.op("Slice", b.shape(x), b.vector(i), b.vector(j)) for i, j in ((0, count), (count, LAST)))
    return reshaped(b, x, [b.op("ReduceProd", leading).with_dims((1,)), rest.with_dims((None,))])


def combine_rows(b: Translator, start: Tensor, targets: Tensor, rows: Tensor, reduction: str) -> Tensor:
    """Return the rows of `start`, each combined in order with those that the vector `targets` sends to it.

    It uses ScatterElements, since ONNX Runtime spreads a ScatterND over threads that would race for a repeated row.
    """
    if reduction in ("max", "min") and b.opset < _FIRST_OPSET_WITH_EXTREMES:
        raise Refusal(f"ONNX scatters by {reduction} only from opset {_FIRST_OPSET_WITH_EXTREMES} on")
    dtype, places = rows.dtype, targets
    if dtype is dtypes.string and reduction != "none":
        raise Refusal("ONNX cannot combine strings")
    if dtype.is_floating and dtype.size < 4:
        start, rows = start.cast(dtypes.float32), rows.cast(dtypes.float32)
    if rows.rank != 1:
        places = broadcast_to(b, along_axis(b, targets, 0, rank_of(b, rows)), b.shape(rows))
    result = b.op("ScatterElements", start, places, rows, reduction=None if reduction == "none" else reduction)
    if dtype.is_floating and reduction in ("max", "min"):  # They lose a NaN, which a sum of magnitudes keeps.
        magnitudes = b.op("ScatterElements", b.op("Abs", start), places, b.op("Abs", rows), reduction="add")
        result = b.op("Where", b.op("IsNaN", magnitudes), magnitudes, result)
    return result.with_dims(start.dims).cast(dtype)


@onnx_rule("TensorScatterUpdate")
def scatter_update(
    b: Translator, x: Tensor, indices: Tensor, updates: Tensor, *, bad_indices_policy: str = ""
) -> Tensor:
    check_policy(bad_indices_policy)
    if 0 in (indices.dims or ()):
        return x
    return b.op("ScatterND", x, checked_indices(b, indices).cast(dtypes.int64), updates)


@onnx_rule("ScatterNdNonAliasingAdd", *(f"TensorScatter{kind}" for kind in _REDUCTIONS))
def scatter_combine(
    b: Translator, x: Tensor, indices: Tensor, updates: Tensor, *, op: str, bad_indices_policy: str = ""
) -> Tensor:
    check_policy(bad_indices_policy)
    if 0 in (indices.dims or ()):
        return x
    depth, targets = size_of(b, indices, -1), checked_indices(b, indices).cast(dtypes.int64)
    if isinstance(depth, Tensor) or depth != 1:  # Looking the rows up checks each coordinate.
        indexed = b.op("Slice", b.shape(x), [0], b.vector(depth)).with_dims((None,))
        targets = b.op("GatherND", flat_positions(b, indexed), targets)
    if updates.dtype.is_floating and op.endswith(("Max", "Min")):  # TensorFlow passes over an update that is NaN.
        updates = b.op("Where", b.op("IsNaN", updates), -inf if op.endswith("Max") else inf, updates)
    rows = merge_leading(b, 0 - updates if op.endswith("Sub") else updates, rank_of(b, indices) - 1)
    result = combine_rows(b, merge_leading(b, x, depth), reshaped(b, targets, [-1]), rows, _REDUCTIONS[op[-3:]])
    return reshaped(b, result, b.shape(x))


@onnx_rule("ScatterNd")
def scatter_nd(
    b: Translator, indices: Tensor, updates: Tensor, shape: Tensor, *, bad_indices_policy: str = ""
) -> Tensor:
    zeros = fill(b, shape, zero(b, updates.dtype)).with_dims(shape.fact.as_shape())
    return scatter_combine(b, zeros, indices, updates, op="TensorScatterAdd", bad_indices_policy=bad_indices_policy)
