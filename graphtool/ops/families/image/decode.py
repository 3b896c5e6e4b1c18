"""Decoding image files. As in TensorFlow, the contents decide the format, whatever the op is called."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.image import _formats as formats
from graphtool.ops.families.image._jpeg import JpegOptions, read_jpeg
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, merge, with_rank

_ANIMATED = ("GIF", "WEBP")


def _file_in(contents: Array) -> tuple[bytes, str]:
    expect_shape(contents, (), "contents")
    return contents.item(), formats.format_of(contents.item())


def _converted(pixels: Array, dtype: DType, name: str) -> Any:
    if pixels.dtype == dtype.numpy:
        return pixels
    check_allocation(pixels.shape, dtype.size)
    if dtype is dtypes.uint8:
        return pixels >> 8
    if dtype is dtypes.uint16:
        return pixels.astype(np.uint16) * (257 if name == "PNG" else 256)
    return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)


@kernel("DecodeBmp", "DecodeGif", "DecodeImage", "DecodeJpeg", "DecodePng", "DecodeWebP")
def decode(
    contents: Array,
    *,
    op: str,
    channels: int = 0,
    dtype: DType = dtypes.uint8,
    expand_animations: bool = True,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    dct_method: str = "",
) -> Any:
    data, name = _file_in(contents)
    if channels not in (0, 1, 3, 4):
        raise OpError(f"channels must be 0, 1, 3 or 4, but is {channels}")
    if op != "DecodeImage" and (name == "BMP") != (op == "DecodeBmp"):
        raise OpError(f"trying to decode {name} format using {op} op", hint="DecodeImage reads every format")
    if name == "PNG":
        frames = formats.read_png(data, channels)
    elif name == "JPEG":
        frames = read_jpeg(data, channels, JpegOptions(ratio, fancy_upscaling, dct_method))
    elif name == "BMP":
        frames = formats.read_bmp(data, channels)
    else:
        frames = formats.read_animation(data, name, channels, all_frames=expand_animations)
    if op in ("DecodeGif", "DecodeWebP") or (op == "DecodeImage" and expand_animations and name in _ANIMATED):
        return _converted(frames, dtype, name)
    if len(frames) != 1:
        raise OpError(f"got {len(frames)} frames, but animations can only be decoded by DecodeGif or DecodeImage")
    return _converted(frames[0], dtype, name)


@shape_rule("DecodeBmp", "DecodeGif", "DecodeImage", "DecodeJpeg", "DecodePng", "DecodeWebP")
def decoded_shape(contents: Fact, *, op: str, channels: int = 3, expand_animations: bool = False) -> Shape:
    with_rank(contents.dims, 0, "contents")
    if channels < 0:
        raise OpError(f"channels must be non-negative, but is {channels}")
    frames = (None,) if op in ("DecodeGif", "DecodeWebP") else ()
    return None if expand_animations else (*frames, None, None, channels or None)


@kernel("DecodeAndCropJpeg")
def decode_and_crop(
    contents: Array, window: Array, *, op: str, channels: int, ratio: int, fancy_upscaling: bool, dct_method: str
) -> Any:
    expect_shape(window, (4,), "crop_window")
    image = decode(
        contents, op=op, channels=channels, ratio=ratio, fancy_upscaling=fancy_upscaling, dct_method=dct_method
    )
    top, left, height, width = window.tolist()
    if not (0 <= top < top + height <= image.shape[0] and 0 <= left < left + width <= image.shape[1]):
        raise OpError(f"the crop window {window.tolist()} does not fit in an image of shape {list(image.shape)}")
    return image[top : top + height, left : left + width]


@shape_rule("DecodeAndCropJpeg")
def decode_and_crop_shape(contents: Fact, window: Fact, *, op: str, channels: int) -> Shape:
    merge(window.dims, (4,), "the shape of crop_window and its required shape")
    sizes = [None if size is None or size < 0 else size for size in (window.entries() or (None,) * 4)[2:]]
    return merge(decoded_shape(contents, op=op, channels=channels), (*sizes, None))


@kernel("ExtractJpegShape")
def jpeg_shape(contents: Array) -> Array:
    with formats.opened(_file_in(contents)[0], "JPEG") as image:
        return np.array([image.height, image.width, image.layers])


@shape_rule("ExtractJpegShape")
def jpeg_shape_shape(contents: Fact) -> Dims:
    with_rank(contents.dims, 0, "contents")
    return (3,)
