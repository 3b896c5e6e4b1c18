"""Dealing slices out to several tensors, and putting them back together."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import filled_rows, zero
from graphtool.export.rules.array.indices import checked_indices, failing_if
from graphtool.export.rules.array.scatter import combine_rows, merge_leading
from graphtool.export.rules.array.sizes import rank_of, reshaped
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


@onnx_rule("DynamicPartition")
def dynamic_partition(b: Translator, data: Tensor, partitions: Tensor, *, num_partitions: int) -> list[Tensor]:
    rows, flat = merge_leading(b, data, rank_of(b, partitions)), reshaped(b, partitions, [-1])
    flat = failing_if(b, (flat < 0) | (flat >= num_partitions), flat)
    chosen = (b.op("Squeeze", b.op("NonZero", flat.equals(part)), [0]) for part in range(num_partitions))
    return [b.op("Gather", rows, places, axis=0) for places in chosen]


@onnx_rule("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(b: Translator, indices: list[Tensor], data: list[Tensor]) -> Tensor:
    parts = [merge_leading(b, part, rank_of(b, places)) for part, places in zip(data, indices)]
    rows = b.op("Concat", *parts, axis=0).with_dims(parts[0].dims and (None, *parts[0].dims[1:]))
    targets = b.vector(*indices)
    count = b.op("ReduceMax", b.vector(targets, -1), keepdims=0).with_dims(()) + 1
    start = filled_rows(b, count, rows, zero(b, rows.dtype))
    return combine_rows(b, start, checked_indices(b, targets), rows, "none")
