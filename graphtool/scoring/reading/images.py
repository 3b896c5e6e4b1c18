"""An image file as a row: its bytes, or its pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphError, OpError, listing
from graphtool.scoring.reading.rows import Field, Place, ReadingOptions, Rows
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, boxed, to_bytes
from graphtool.tensors.shapes import Shape, compatible, format_shape

FILE_COLUMN = "file"
_CHANNELS = (1, 3, 4)


def image_field(fields: Sequence[Field]) -> Field:
    """Return the one input or feature that takes the image."""
    wanted = [field for field in fields if field.dtype is not None]
    takers = [each for each in wanted if each.columns] or [each for each in wanted if each.is_required] or wanted
    if len(takers) != 1 or any(field.is_required and field not in takers for field in wanted):
        message = f"an image is one value, but the model takes {listing((field.key for field in wanted), 10)}"
        hint = f"give the others a value with `feeds=`, or choose an optional one: `columns={{'KEY': '{FILE_COLUMN}'}}`"
        raise GraphError("missing-feed", message, hint=hint)
    return takers[0]


def read_image(path: str, data: bytes, fields: Sequence[Field], options: ReadingOptions) -> Rows:
    place, taker = Place(path), image_field(fields)
    try:
        image = data if taker.dtype is dtypes.string else _pixels(data, taker, options)
    except OpError as error:
        raise place.error(error.diagnostics[0].message, error.diagnostics[0].hint) from None
    cells: list[list[Any]] = [[image if each is taker else None if each.dtype else to_bytes(path)] for each in fields]
    return Rows([place], cells)


def _pixels(data: bytes, field: Field, options: ReadingOptions) -> Array:
    from graphtool.ops.families.image.decode import decode
    from graphtool.ops.families.image.resize import resize_bilinear

    assert field.dtype is not None
    (height, width, channels), axes = _image_layout(field.declared, field.key)
    pixels: Array = decode(boxed(data), op="DecodeImage", channels=channels, expand_animations=False)
    if not compatible((height, width), pixels.shape[:2]):
        if not options.resize:
            sizes = f"{pixels.shape[1]} by {pixels.shape[0]} pixels, but {field.key!r} takes {width} by {height}"
            raise OpError(
                f"the image has {sizes.replace('None', 'any')}", hint="`resize=True` stretches each image to fit"
            )
        size = np.array([height or pixels.shape[0], width or pixels.shape[1]], np.int32)
        pixels = resize_bilinear(pixels[None], size, align_corners=False, half_pixel_centers=True)[0]
    if options.image_range is not None:
        low, high = options.image_range
        pixels = pixels.astype(np.float32) / np.float32(255 / (high - low)) + np.float32(low)
    if pixels.dtype.kind == "f" and not field.dtype.is_floating:
        pixels = np.rint(pixels).astype(np.int64)
    return pixels[..., 0] if len(axes) == 2 else pixels.transpose(axes)


def _image_layout(shape: Shape, key: str) -> tuple[tuple[int | None, int | None, int], tuple[int, ...]]:
    """Return the height, width and channels that an input takes, and the order in which it has those axes."""
    if shape is None:
        return (None, None, 3), (0, 1, 2)
    if len(shape) in (3, 4) and (shape[-1] in _CHANNELS or (len(shape) == 4 and shape[1:] == (None,) * 3)):
        return (shape[-3], shape[-2], shape[-1] or 3), (0, 1, 2)
    if len(shape) == 4 and shape[1] in _CHANNELS:
        return (shape[2], shape[3], shape[1] or 3), (2, 0, 1)
    if len(shape) == 4 and shape[3] is None:
        return (shape[1], shape[2], 3), (0, 1, 2)
    if len(shape) == 3 or (len(shape) == 2 and None not in shape):
        return (shape[-2], shape[-1], 1), (0, 1)
    raise OpError(f"input {key!r} has the shape {format_shape(shape)}, which is not that of an image")
