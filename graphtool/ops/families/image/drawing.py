"""Drawing the outlines of boxes."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, merge, with_rank

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
_REDS = (1, 0, 1, 0, 0.5, 0.5, 0.5, 0, 0, 1)
_GREENS = (1, 0, 0, 1, 0, 0.5, 0, 0, 1, 0)
_BLUES = (0, 1, 0, 0, 0.5, 0, 0, 0.5, 1, 1)


def _outline(image: Array, corners: list[int], colour: Array) -> None:
    top, left, bottom, right = corners
    if top > bottom or left > right or bottom < 0 or right < 0:
        return
    rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
    image[[row for row in (top, bottom) if 0 <= row < image.shape[0]], columns] = colour
    image[rows, [column for column in (left, right) if 0 <= column < image.shape[1]]] = colour


@shape_rule("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def drawn_shape(images: Fact, boxes: Fact, *_colours: Fact) -> Dims:
    dims = with_rank(images.dims, 4, "images")
    merge(boxes.dims, (dims[0], None, 4), "the shape of boxes and its required shape")
    if dims[3] not in (None, 1, 3, 4):
        raise OpError(f"channel depth should be 1 (gray), 3 (RGB) or 4 (RGBA), but is {dims[3]}")
    return dims


@kernel("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_boxes(images: Array, boxes: Array, colours: Array | None = None) -> Array:
    drawn_shape(Fact(images.shape), Fact(boxes.shape))
    _, height, width, channels = images.shape
    if colours is None or not colours.size:
        colours = np.column_stack([_REDS, _GREENS, _BLUES, np.ones(len(_REDS))])
        colours = colours if channels > 1 else np.ones((1, 1))
    if colours.ndim != 2 or colours.shape[1] < channels:
        raise OpError(f"colors must have {channels} or more columns, but has shape {list(colours.shape)}")
    result = images.copy()
    corners = (boxes.astype(images.dtype) * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    for image, number in np.ndindex(boxes.shape[:2]):
        _outline(result[image], corners[image, number].tolist(), colours[number % len(colours), :channels])
    return result
