"""Greedy CTC decoding."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("CTCGreedyDecoder")
def decode_greedily(
    b: Translator, logits: Tensor, lengths: Tensor, *, merge_repeated: bool, blank_index: int
) -> tuple[Tensor, ...]:
    b.skips_check()  # Of the lengths and the blank index.
    logits = logits.transposed([1, 0, 2])
    batch, steps, classes = (b.shape(logits, axis) for axis in range(3))
    best = b.op("ArgMax", logits, axis=2, keepdims=0).with_dims(logits.known_dims()[:2])
    counted = b.op("Range", 0, steps, 1).with_dims((None,)) < b.op("Unsqueeze", lengths.cast(dtypes.int64), [1])
    kept = counted & ~best.equals(classes + blank_index if blank_index < 0 else blank_index)
    if merge_repeated:
        before = b.op("Slice", b.op("Pad", best, [0, 1, 0, 0], -1), [0], [-1], [1])
        kept = kept & ~best.equals(before)
    ones = kept.cast(dtypes.int64).with_dims((None, None))
    places = b.op("NonZero", kept).transposed([1, 0])
    columns = b.op("GatherND", b.op("CumSum", ones, 1, exclusive=1), places)
    indices = b.op("Concat", b.op("Gather", places, [0], axis=1), b.op("Unsqueeze", columns, [1]), axis=1)
    longest = b.reduce("ReduceMax", b.reduce("ReduceSum", ones, [1]), [0])
    scores = b.op("Where", counted, b.reduce("ReduceMax", logits, [2]), 0)
    costs = -b.reduce("ReduceSum", scores, [1], keep_dims=True)
    return indices, b.op("GatherND", best, places), b.vector(batch, longest), costs
