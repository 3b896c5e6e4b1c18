"""Choosing a random crop that still shows enough of an object, as training pipelines do."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.nn._operands import expect_shape, sizes_in
from graphtool.ops.families.random.philox import Stream
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, merge

_OPS = ("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", "StatelessSampleDistortedBoundingBox")
_MANTISSA = 2**23
_MOST_ATTEMPTS = 100_000  # A file must not be able to ask for hours of them.


class _Crop(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    def corners(self) -> Array:
        return np.array([self.top, self.left, self.top + self.height, self.left + self.width])


def _draw(words: Iterator[int], rows: int, columns: int, areas: Array, aspects: Array) -> _Crop | None:
    """Make one attempt, in float32 and with TensorFlow's draws."""
    aspect = np.float32(next(words) % _MANTISSA / _MANTISSA) * (aspects[1] - aspects[0]) + aspects[0]
    least, most = areas * columns * rows
    height, tallest = round(np.sqrt(least / aspect)), round(np.sqrt(most / aspect))
    if round(tallest * aspect) > columns:
        tallest = int((columns + 0.5) / aspect)
        tallest -= round(tallest * aspect) > columns
    tallest = min(tallest, rows)
    height = height + next(words) % (tallest - height + 1) if height < tallest else tallest
    height += int(height * round(height * aspect) < least)
    height -= int(height * round(height * aspect) > most)
    width = round(height * aspect)
    if not (least <= height * width <= most and 0 < height <= rows and 0 < width <= columns):
        return None
    top, left = (next(words) % room if room else 0 for room in (rows - height, columns - width))
    return _Crop(top, left, height, width)


def _shows_an_object(crop: _Crop, objects: Array, share: float) -> bool:
    corners = crop.corners()
    shown = np.minimum(objects[:, 2:], corners[2:]) - np.maximum(objects[:, :2], corners[:2])
    areas = (objects[:, 2:] - objects[:, :2]).prod(1)
    return bool(((areas >= 1) & ((shown.clip(0).prod(1) / areas).astype(np.float32) >= share)).any())


def _objects(boxes: Array, sides: Array, use_image: bool) -> Array:
    """Return the boxes' corners in pixels."""
    if boxes.ndim != 3 or boxes.shape[2] != 4 or not ((boxes >= 0) & (boxes <= 1)).all():
        raise OpError("bounding_boxes must have shape [batch, boxes, 4] and coordinates in [0, 1]")
    if not boxes.size and not use_image:
        raise OpError("no bounding boxes provided as input", hint="use_image_if_no_bounding_boxes allows that")
    corners = boxes.reshape(-1, 4) if boxes.size else np.array([[0, 0, 1, 1]])
    return np.asarray(corners * sides, np.int64)


@kernel(*_OPS)
def sample_crop(
    size: Array,
    boxes: Array,
    covered: Array | None = None,
    stateless_seed: Array | None = None,
    *,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    context: KernelContext,
    min_object_covered: float = 0,
    seed: int = 0,
    seed2: int = 0,
) -> tuple[Any, ...]:
    rows, columns, _ = sizes_in(size, (3,), "image_size")
    areas, aspects = np.array(area_range, np.float32), np.array(aspect_ratio_range, np.float32)
    if areas.shape != (2,) or aspects.shape != (2,) or not 0 < min(*areas, *aspects) <= areas.max() <= 1:
        raise OpError("area_range and aspect_ratio_range must each be two positive numbers, the areas at most 1")
    if covered is not None:
        expect_shape(covered, (), "min_object_covered")
        min_object_covered = covered.item()
    sides = np.array([rows, columns] * 2, np.float32)
    objects = _objects(boxes, sides, use_image_if_no_bounding_boxes)
    stream = (
        Stream.reserved(context, seed, seed2, max_attempts)
        if stateless_seed is None
        else Stream.of_seed(stateless_seed)
    )
    words = stream.each_word()
    attempts = (_draw(words, rows, columns, areas, aspects) for _ in range(min(max_attempts, _MOST_ATTEMPTS)))
    fitting = (crop for crop in attempts if crop and _shows_an_object(crop, objects, min_object_covered))
    crop = next(fitting, _Crop(0, 0, rows, columns))
    return (
        np.array([crop.top, crop.left, 0]),
        np.array([crop.height, crop.width, -1]),
        (crop.corners() / sides)[None, None],
    )


@shape_rule(*_OPS)
def sample_crop_shape(size: Fact, boxes: Fact, *_others: Fact) -> tuple[Dims, ...]:
    merge(size.dims, (3,), "the shape of image_size and its required shape")
    merge(boxes.dims, (None, None, 4), "the shape of bounding_boxes and its required shape")
    return (3,), (3,), (1, 1, 4)
