"""Non-max suppression. ONNX's agrees with TensorFlow's on ties, on both thresholds and on flipped or empty boxes."""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.sizes import as_size, as_tensor, reshaped, size_of
from graphtool.export.rules.control_flow import either
from graphtool.export.rules.image._soft_suppression import selected_softly
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_LOWEST = np.finfo(np.float32).min


def _selected(b: Translator, boxes: Tensor, scores: Tensor, limit: Tensor, *thresholds: Tensor) -> Tensor:
    """Return a row of image, class and box for each box that is kept."""
    if limit.value is None:
        b.skips_check()  # A negative limit keeps nothing.
    elif limit.value < 0:
        raise Refusal("its limit is negative")
    floats = [b.op("Reshape", each.cast(dtypes.float32), [1]) for each in thresholds]
    boxes, scores = boxes.cast(dtypes.float32), scores.cast(dtypes.float32)
    return b.op("NonMaxSuppression", boxes, scores, b.vector(limit), *floats).with_dims((None, 3))


@onnx_rule("NonMaxSuppressionV3")
def suppress_v3(b: Translator, boxes: Tensor, scores: Tensor, *settings: Tensor) -> Tensor:
    rows = _selected(b, b.op("Unsqueeze", boxes, [0]), b.op("Unsqueeze", scores, [0, 1]), *settings)
    return b.op("Gather", rows, 2, axis=1).with_dims((None,))


@onnx_rule("NonMaxSuppressionV2")
def suppress_v2(b: Translator, *inputs: Tensor) -> Tensor:
    return suppress_v3(b, *inputs, b.constant(_LOWEST))


@onnx_rule("NonMaxSuppression")
def suppress_v1(b: Translator, *inputs: Tensor, iou_threshold: float) -> Tensor:
    return suppress_v2(b, *inputs, b.constant(iou_threshold, dtypes.float32))


@onnx_rule("NonMaxSuppressionV4", "NonMaxSuppressionV5")
def suppress_and_count(
    b: Translator,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    threshold: Tensor,
    floor: Tensor,
    sigma: Tensor | None = None,
    *,
    pad_to_max_output_size: bool,
) -> tuple[Tensor, ...]:
    softness = b.constant(0, dtypes.float32) if sigma is None else sigma.cast(dtypes.float32)
    scores = scores.cast(dtypes.float32)

    def strictly() -> list[Tensor]:
        kept = suppress_v3(b, boxes, scores, limit, threshold, floor)
        return [kept, b.op("Gather", scores, kept).with_dims((None,))]

    results = either(b, softness > 0, lambda: selected_softly(b, boxes, scores, limit, floor, softness), strictly)
    count, results = b.shape(results[0], 0), results[: 1 if sigma is None else 2]
    if pad_to_max_output_size:
        results = [b.op("Pad", each, b.vector(0, limit.cast(dtypes.int64) - count)) for each in results]
    return *results, count


@onnx_rule("CombinedNonMaxSuppression")
def suppress_by_class(
    b: Translator,
    boxes: Tensor,
    scores: Tensor,
    per_class: Tensor,
    total: Tensor,
    threshold: Tensor,
    floor: Tensor,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> tuple[Tensor, ...]:
    boxes, scores = boxes.transposed([0, 2, 1, 3]), scores.transposed([0, 2, 1])
    batch, classes, count = (as_tensor(b, size_of(b, scores, axis)) for axis in range(3))
    is_shared = boxes.known_dims()[1] == 1
    if is_shared:
        candidates = boxes = b.op("Squeeze", boxes, [1])
    else:  # ONNX's classes share their boxes, so each class goes in as an image of its own.
        boxes = b.op("Expand", boxes, b.vector(1, classes, 1, 1))
        candidates = reshaped(b, boxes, [batch * classes, count, 4])
        boxes, scores = (
            reshaped(b, boxes, [batch, classes * count, 4]),
            reshaped(b, scores, [batch * classes, 1, count]),
        )
    rows = _selected(b, candidates, scores, b.op("Min", per_class, total), threshold, floor)
    blank = b.op("Expand", np.float32(-np.inf), b.shape(scores))
    survivors = reshaped(b, b.op("ScatterND", blank, rows, b.op("GatherND", scores, rows)), [batch, classes * count])

    length = total.cast(dtypes.int64)
    if pad_per_class:
        length = b.op("Min", length, per_class.cast(dtypes.int64) * classes)
    survivors = b.op("Pad", survivors, b.vector(0, 0, 0, as_size(b, length)), -np.inf)
    best, places = b.ops("TopK", survivors, b.vector(length), count=2, axis=1)
    is_valid, stride = best > -np.inf, b.op("Max", count, 1)
    labels = b.op("Where", is_valid, places / stride, 0)

    # The places that stay empty read a box of zeros, which is put in front.
    places = b.op("Where", is_valid, (places - labels * stride if is_shared else places) + 1, 0)
    places = b.op("Expand", b.op("Unsqueeze", places, [2]), [1, 1, 4])
    kept = b.op("GatherElements", b.op("Pad", boxes, [0, 1, 0, 0, 0, 0]), places, axis=1)
    counts = b.reduce("ReduceSum", is_valid.cast(dtypes.int32), [1])
    return b.op("Clip", kept, 0, 1) if clip_boxes else kept, b.op("Where", is_valid, best, 0), labels, counts
