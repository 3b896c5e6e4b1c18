"""Non-max suppression: keeping the best of the boxes that overlap."""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Dims, Shape, merge_dim, with_rank

Overlap = Callable[[int, Array], Array]  # How much one box overlaps each of some others, all given by index.

_LOWEST = float(np.finfo(np.float32).min)
_BLOCK = 1024


def _intersection_over_union(boxes: Array) -> Overlap:
    corners = widened(boxes).T
    lows, highs = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    areas = (highs[0] - lows[0]) * (highs[1] - lows[1])

    def overlap(box: int, others: Array) -> Array:
        sides = np.minimum(highs[:, box, None], highs.take(others, 1)) - np.maximum(
            lows[:, box, None], lows.take(others, 1)
        )
        shared = np.maximum(sides[0], 0) * np.maximum(sides[1], 0)
        return np.where(shared > 0, shared / (areas[box] + areas[others] - shared), 0)

    return overlap


def _ranked(scores: Array, floor: float) -> Array:
    """Return the indices of the scores above the floor, best first and earliest first among equals."""
    (candidates,) = np.nonzero(scores > floor)
    return candidates[np.argsort(-scores[candidates], kind="stable")]


def _select(overlap: Overlap, scores: Array, limit: int, threshold: float, floor: float) -> Array:
    """Candidates come in growing blocks, because the limit is mostly reached among the first few of them."""
    ranked = _ranked(scores, floor)
    kept: list[int] = []
    start = 0
    while start < len(ranked) and len(kept) < limit:
        block = ranked[start : 2 * start + _BLOCK]
        start += len(block)
        for box in kept:
            block = block[~(overlap(box, block) > threshold)]
        while block.size and len(kept) < limit:
            kept.append(block[0])
            block = block[1:][~(overlap(kept[-1], block[1:]) > threshold)]
    return np.array(kept, np.intp)


def _select_softly(overlap: Overlap, scores: Array, limit: int, floor: float, sigma: float) -> tuple[Array, Array]:
    """Overlaps lower a score instead of dropping its box. A score is brought up to date when it reaches the top."""
    queue = [(-scores[box], box, 0) for box in _ranked(scores, floor).tolist()]
    kept: list[int] = []
    kept_scores = []
    while queue and len(kept) < limit:
        negated, box, compared = heapq.heappop(queue)
        overlaps = overlap(box, np.array(kept[compared:], np.intp))
        score = -negated * np.exp(-0.5 / sigma * overlaps * overlaps).prod()
        if score == -negated:
            kept.append(box)
            kept_scores.append(score)
        elif score > floor:
            heapq.heappush(queue, (-score, box, len(kept)))
    return np.array(kept, np.intp), np.array(kept_scores, scores.dtype)


def _scalar(value: Array, what: str, low: float = -np.inf, high: float = np.inf) -> Any:
    expect_shape(value, (), what)
    if (number := value.item()) < low or number > high:
        raise OpError(f"{what} must be in [{low}, {high}], but is {number}")
    return number


def _check_boxes(boxes: Shape, scores: Shape, *, square: bool = False) -> None:
    count, columns = with_rank(boxes, 2, "boxes")
    count = merge_dim(count, with_rank(scores, 1, "scores")[0], "the numbers of boxes and scores")
    merge_dim(columns, count if square else 4, "the columns of the first input and those required")


def _padded(values: Array, length: int) -> Array:
    check_allocation((length, *values.shape[1:]), values.itemsize)
    result = np.zeros((length, *values.shape[1:]), values.dtype)
    result[: len(values)] = values
    return result


@kernel("NonMaxSuppressionV5")
def suppress(
    boxes: Array,
    scores: Array,
    limit: Array,
    threshold: Array,
    floor: Array,
    sigma: Array,
    *,
    pad_to_max_output_size: bool,
) -> tuple[Array, Array, int]:
    _check_boxes(boxes.shape, scores.shape)
    overlap, scores = _intersection_over_union(boxes), widened(scores)
    most, lowest = _scalar(limit, "max_output_size", 0), _scalar(floor, "score_threshold")
    allowed = _scalar(threshold, "iou_threshold", 0, 1)
    if softness := _scalar(sigma, "soft_nms_sigma", 0):
        kept, kept_scores = _select_softly(overlap, scores, most, lowest, softness)
    else:
        kept = _select(overlap, scores, most, allowed, lowest)
        kept_scores = scores[kept]
    length = most if pad_to_max_output_size else len(kept)
    return _padded(kept, length), _padded(kept_scores, length), len(kept)


@kernel("NonMaxSuppressionV4")
def suppress_v4(
    boxes: Array, scores: Array, limit: Array, threshold: Array, floor: Array, *, pad_to_max_output_size: bool
) -> tuple[Array, int]:
    kept, _, count = suppress(
        boxes, scores, limit, threshold, floor, np.array(0), pad_to_max_output_size=pad_to_max_output_size
    )
    return kept, count


@kernel("NonMaxSuppressionV3")
def suppress_v3(*inputs: Array) -> Array:
    return suppress_v4(*inputs, pad_to_max_output_size=False)[0]


@kernel("NonMaxSuppressionV2")
def suppress_v2(*inputs: Array) -> Array:
    return suppress_v3(*inputs, np.array(_LOWEST))


@kernel("NonMaxSuppression")
def suppress_v1(*inputs: Array, iou_threshold: float) -> Array:
    return suppress_v2(*inputs, np.array(iou_threshold))


@kernel("NonMaxSuppressionWithOverlaps")
def suppress_with_overlaps(overlaps: Array, scores: Array, limit: Array, threshold: Array, floor: Array) -> Array:
    _check_boxes(overlaps.shape, scores.shape, square=True)
    settings = (
        _scalar(limit, "max_output_size", 0),
        _scalar(threshold, "overlap_threshold"),
        _scalar(floor, "score_threshold"),
    )
    return _select(lambda box, others: overlaps[others, box], scores, *settings)


def _limit(limit: Fact) -> Dim:
    with_rank(limit.dims, 0, "the most boxes to keep")
    return None if limit.value is None else int(_scalar(limit.value, "the most boxes to keep", 0))


@shape_rule("NonMaxSuppression", "NonMaxSuppressionWithOverlaps", *(f"NonMaxSuppressionV{n}" for n in range(2, 6)))
def suppressed_shape(
    boxes: Fact, scores: Fact, limit: Fact, *settings: Fact, op: str, pad_to_max_output_size: bool = False
) -> Dims | tuple[Dims, ...]:
    _check_boxes(boxes.dims, scores.dims, square=op.endswith("Overlaps"))
    for setting in (limit, *settings):
        with_rank(setting.dims, 0, "each limit and threshold")
    kept = (_limit(limit) if pad_to_max_output_size else None,)
    return {"NonMaxSuppressionV4": (kept, ()), "NonMaxSuppressionV5": (kept, kept, ())}.get(op, kept)


def _combined_sizes(boxes: Shape, scores: Shape) -> tuple[Dim, Dim]:
    """Check the shapes against each other, and return the batch size and the number of classes."""
    batch, count, box_classes, coordinates = with_rank(boxes, 4, "boxes")
    score_batch, score_count, classes = with_rank(scores, 3, "scores")
    _check_boxes((count, coordinates), (score_count,))
    if box_classes != 1:
        merge_dim(box_classes, classes, "the classes of boxes and scores")
    return merge_dim(batch, score_batch, "the batch sizes of boxes and scores"), classes


def _best_of_classes(boxes: Array, scores: Array, total: int, *settings: Any) -> tuple[Array, Array]:
    """Return the box and the class of one image's best detections."""
    shared = _intersection_over_union(boxes[:, 0]) if boxes.shape[1] == 1 else None
    chosen = np.zeros(scores.shape[::-1], bool)
    for label, row in enumerate(scores.T):
        chosen[label, _select(shared or _intersection_over_union(boxes[:, label]), row, *settings)] = True
    labels, indices = np.nonzero(chosen)
    best = np.argsort(-scores[indices, labels], kind="stable")[:total]
    return indices[best], labels[best]


@kernel("CombinedNonMaxSuppression")
def suppress_by_class(
    boxes: Array,
    scores: Array,
    per_class: Array,
    total: Array,
    threshold: Array,
    floor: Array,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> tuple[Array, ...]:
    _combined_sizes(boxes.shape, scores.shape)
    limit, length = _scalar(per_class, "max_size_per_class", 1), _scalar(total, "max_total_size", 1)
    settings = min(limit, length), _scalar(threshold, "iou_threshold", 0, 1), _scalar(floor, "score_threshold")
    if pad_per_class:
        length = min(length, limit * scores.shape[2])
    check_allocation((len(boxes), length, 4), 4)
    kept_boxes = np.zeros((len(boxes), length, 4), np.float32)
    kept_scores, kept_labels = np.zeros((2, len(boxes), length), np.float32)
    counts = np.zeros(len(boxes), np.int32)
    for image in range(len(boxes)):
        indices, labels = _best_of_classes(boxes[image], scores[image], length, *settings)
        counts[image] = count = len(indices)
        kept_boxes[image, :count] = boxes[image, indices, labels if boxes.shape[2] > 1 else 0]
        kept_scores[image, :count], kept_labels[image, :count] = scores[image, indices, labels], labels
    return kept_boxes.clip(0, 1) if clip_boxes else kept_boxes, kept_scores, kept_labels, counts


@shape_rule("CombinedNonMaxSuppression")
def suppress_by_class_shape(
    boxes: Fact, scores: Fact, per_class: Fact, total: Fact, *_thresholds: Fact, pad_per_class: bool
) -> tuple[Dims, ...]:
    batch, classes = _combined_sizes(boxes.dims, scores.dims)
    limit, length = _limit(per_class), _limit(total)
    if pad_per_class:
        length = None if length is None or limit is None or classes is None else min(length, limit * classes)
    return (batch, length, 4), (batch, length), (batch, length), (batch,)
