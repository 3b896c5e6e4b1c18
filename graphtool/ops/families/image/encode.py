"""Encoding images as PNG and JPEG files."""

import io
import struct
import zlib

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.image._formats import pillow
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.shapes import Dims, Shape, with_rank, with_rank_at_least

_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_PNG_FILTER_UP = 2
_JPEG_FORMATS = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}
_XMP_NAMESPACE = b"http://ns.adobe.com/xap/1.0/\0"
_CENTIMETRES_PER_INCH = 2.54


def _png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def _png(image: Array, compression: int) -> bytes:
    """Written here because Pillow cannot write 16-bit colour."""
    height, width, channels = image.shape
    header = struct.pack(">IIBB3x", width, height, 8 * image.itemsize, _PNG_COLOUR_TYPES[channels])
    rows = np.ascontiguousarray(image, image.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, _PNG_FILTER_UP, 1)
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(filtered.tobytes(), compression)), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(_png_chunk(*chunk) for chunk in chunks)


def picture_file(pixels: Array, form: str) -> bytes:
    """Return a PNG, JPEG, GIF or BMP file of 8-bit pixels, with the format's usual settings."""
    if form == "PNG":
        return _png(pixels, -1)
    with io.BytesIO() as file:
        pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]).save(file, form)
        return file.getvalue()


def _check_image(shape: tuple[int, ...], channels: tuple[int, ...]) -> None:
    if len(shape) != 3 or 0 in shape or shape[2] not in channels:
        raise OpError(f"an image must have a height, a width and channels in {list(channels)}, not shape {list(shape)}")


@kernel("EncodePng")
def encode_png(images: Array, *, compression: int) -> Array:
    _check_image(images.shape[-3:], tuple(_PNG_COLOUR_TYPES))
    if not -1 <= compression <= 9:
        raise OpError(f"compression should be in [-1, 9], but is {compression}")
    files = [_png(image, compression) for image in images.reshape(-1, *images.shape[-3:])]
    return np.array(files, object).reshape(images.shape[:-3])


@shape_rule("EncodePng")
def encode_png_shape(images: Fact) -> Shape:
    dims = with_rank_at_least(images.dims, 3, "image")
    return None if dims is None else dims[:-3]


@kernel("EncodeJpeg")
def encode_jpeg(
    image: Array,
    *,
    quality: int,
    format_: str = "",
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> bytes:
    _check_image(image.shape, _JPEG_FORMATS[format_])
    if not 0 <= quality <= 100:
        raise OpError(f"quality must be in [0, 100], but is {quality}")
    per_inch = _CENTIMETRES_PER_INCH if density_unit == "cm" else 1
    xmp = _XMP_NAMESPACE + to_bytes(xmp_metadata)
    colour, file = image.shape[2] == 3, io.BytesIO()
    picture = pillow().fromarray(image if colour else image[..., 0])
    try:
        picture.save(
            file,
            "JPEG",
            quality=max(quality, 1),
            progressive=progressive,
            optimize=optimize_size,
            subsampling="4:2:0" if chroma_downsampling and colour else "4:4:4",
            dpi=(x_density * per_inch, y_density * per_inch),
            extra=b"\xff\xe1" + struct.pack(">H", len(xmp) + 2) + xmp if xmp_metadata else b"",
        )
    except (OSError, struct.error) as error:
        raise OpError(f"JPEG encoding failed: {error}") from None
    return file.getvalue()


@kernel("EncodeJpegVariableQuality")
def encode_jpeg_with_quality(image: Array, quality: Array) -> bytes:
    expect_shape(quality, (), "quality")
    return encode_jpeg(image, quality=quality.item())


@shape_rule("EncodeJpeg", "EncodeJpegVariableQuality")
def encode_jpeg_shape(image: Fact, *_quality: Fact) -> Dims:
    with_rank(image.dims, 3, "image")
    return ()
