"""Reading image files as TensorFlow does. Every reader returns [frames, height, width, channels]."""

import io
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphError, OpError
from graphtool.system.extras import needs_extra
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation, current_tensor_limit

_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG\r\n\x1a\n": "PNG", b"GIF8": "GIF", b"BM": "BMP"}
_pillow_limit_lock = threading.RLock()
_PNG_CRITICAL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_PNG_HEADER_BYTES = 8
_PNG_DEPTH_OFFSET = 24
_PNG_GRAY_WEIGHTS = (9797, 19234, 3737)  # Out of 2**15, as libpng rounds them.
# Pillow keeps only the high bytes of 16-bit colour. Read in these layouts, the same pixels give the low bytes.
_PNG_LOW_BYTES = {2: ("RGB;16L", [0, 1, 2]), 4: ("RGBA", [1, 1, 1, 3]), 6: ("RGBA;16L", [0, 1, 2, 3])}


def format_of(data: bytes) -> str:
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "WEBP"
    for signature, name in _SIGNATURES.items():
        if data.startswith(signature):
            return name
    found = f"starts with {data[:12]!r}" if data else "is empty"
    raise OpError(f"unknown image file format: one of JPEG, PNG, GIF, BMP, WebP required, but the input {found}")


def pillow() -> Any:
    with needs_extra("image", "reading or writing a compressed image"):
        from PIL import Image
    return Image


@contextmanager
def _our_limit_in(library: Any) -> Iterator[None]:
    """Pillow's limit on pixels is one for the whole process, so it is ours only during the block."""
    with _pillow_limit_lock:
        before, library.MAX_IMAGE_PIXELS = library.MAX_IMAGE_PIXELS, current_tensor_limit()
        try:
            yield
        finally:
            library.MAX_IMAGE_PIXELS = before


@contextmanager
def opened(data: bytes, name: str) -> Iterator[Any]:
    """Give the image with only its header read. Damage that the block runs into becomes an OpError."""
    library = pillow()
    try:
        with _our_limit_in(library), library.open(io.BytesIO(data), formats=[name]) as image:
            yield image
    except GraphError:
        raise
    except library.UnidentifiedImageError:
        raise OpError(f"invalid {name} data: its header is damaged") from None
    except library.DecompressionBombError:
        message = f"the {name} image needs more bytes than the limit of {current_tensor_limit():,}"
        raise OpError(message, hint="`tensor_limit` raises the limit", code="tensor-too-large") from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error) as error:
        raise OpError(f"invalid {name} data: {error}") from None


def check_size(image: Any, channels: int, frames: int = 1, item_size: int = 1) -> None:
    """Refuse an image that is past the limit as it is stored, or with the channels that are asked for."""
    stored = 3 + ("transparency" in image.info) if image.mode == "P" else len(image.getbands())
    check_allocation((frames, image.height, image.width, max(channels, stored)), item_size)


def pixels_of(image: Any) -> Array:
    return np.asarray(image).reshape(image.height, image.width, -1)


def _with_channels(pixels: Array, channels: int) -> Array:
    """Repeat gray as colour, and drop or add an alpha channel."""
    present = pixels.shape[-1]
    if channels in (0, present):
        return pixels
    result = np.full((*pixels.shape[:-1], channels), np.iinfo(pixels.dtype).max, pixels.dtype)
    result[..., :3] = pixels[..., : 3 if min(present, channels) >= 3 else 1]
    if channels == 4 and present == 2:
        result[..., 3] = pixels[..., 1]
    return result


def _deep_png(image: Any, data: bytes, colour_type: int) -> Array:
    if colour_type not in _PNG_LOW_BYTES:
        return pixels_of(image).astype(np.uint16)
    layout, order = _PNG_LOW_BYTES[colour_type]
    with opened(data, "PNG") as again:
        again.tile = [(*tile[:3], layout) for tile in again.tile]
        pixels: Array = pixels_of(image).astype(np.uint16) << 8 | pixels_of(again)[..., order]
    return pixels[..., 2:] if colour_type == 4 else pixels


def _png_pixel_chunks(data: bytes) -> bytes:
    """Return the file without its optional chunks. Pillow refuses a large or damaged one, and libpng skips it."""
    view, start = memoryview(data), _PNG_HEADER_BYTES
    kept, kind = [view[:start]], b""
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise OpError("invalid PNG data: the file is cut short")
        kind = data[start + 4 : start + 8]
        is_optional = kind[:1].islower()
        if not is_optional and kind not in _PNG_CRITICAL_CHUNKS:
            raise OpError(f"invalid PNG data: it needs a reader that knows the chunk {kind!r}")
        if not is_optional or kind == b"tRNS":
            if zlib.crc32(view[start + 4 : end - 4]) == int.from_bytes(data[end - 4 : end]):
                kept.append(view[start:end])
            elif not is_optional:
                raise OpError(f"invalid PNG data: its chunk {kind!r} has a wrong checksum")
        start = end
    return b"".join(kept)


def _stored_png(data: bytes, channels: int) -> Array:
    """Return the channels that the file has, with a palette looked up and, if wanted, a transparent colour as alpha."""
    with opened(data, "PNG") as image:
        depth, colour_type = data[_PNG_DEPTH_OFFSET : _PNG_DEPTH_OFFSET + 2]
        check_size(image, channels, item_size=2 if depth == 16 else 1)
        transparent = image.info.get("transparency")
        if image.mode == "P":
            return pixels_of(image.convert("RGB" if transparent is None else "RGBA"))
        pixels = (
            _deep_png(image, data, colour_type)
            if depth == 16
            else pixels_of(image.convert("L") if depth < 8 else image)
        )
    if transparent is None or channels != 4:
        return pixels
    if depth in (2, 4):
        transparent *= 255 // (2**depth - 1)
    alpha = (pixels != transparent).any(-1, keepdims=True).astype(pixels.dtype) * np.iinfo(pixels.dtype).max
    return np.concatenate([pixels, alpha], -1)


def read_png(data: bytes, channels: int) -> Array:
    """Return uint16 for a 16-bit file, else uint8."""
    data = _png_pixel_chunks(data)
    pixels, depth = _stored_png(data, channels), data[_PNG_DEPTH_OFFSET]
    if channels == 1 and pixels.shape[-1] >= 3:
        rounding = 2**14 if pixels.dtype == np.uint16 else 0
        gray = (pixels[..., :3] @ np.array(_PNG_GRAY_WEIGHTS, np.uint32) + rounding) >> 15
        pixels = gray[..., None].astype(pixels.dtype)
    result = _with_channels(pixels, channels)
    if channels == 4 and pixels.shape[-1] in (1, 3):
        result[..., 3] = 2**depth - 1  # As in TensorFlow, even where a depth below 8 makes that far from opaque.
    return result[None]


def read_animation(data: bytes, name: str, channels: int, *, all_frames: bool) -> Array:
    """Read a GIF or WebP file."""
    if channels not in ((0, 3) if name == "GIF" else (0, 3, 4)):
        raise OpError(f"a {name} image cannot be decoded to {channels} channels")
    with opened(data, name) as image:
        count = image.n_frames if all_frames else 1
        check_size(image, channels or 3, count)
        channels = channels or (4 if name == "WEBP" and (image.mode == "RGBA" or image.n_frames > 1) else 3)
        frames = np.zeros((count, image.height, image.width, channels), np.uint8)
        for index, frame in enumerate(frames):
            image.seek(index)
            check_size(image, channels)
            pixels = pixels_of(image.convert("RGBA"))[: frames.shape[1], : frames.shape[2]]
            frame[:] = frames[max(index - 1, 0)]  # What a GIF's transparent pixels show; black at first.
            np.copyto(frame, pixels[..., :channels], where=(pixels[..., 3:] > 0) | (name == "WEBP"))
        return frames


def read_bmp(data: bytes, channels: int) -> Array:
    """TensorFlow takes the stored bytes as they are: it ignores a palette, and reads a fourth byte as alpha."""
    if channels == 1:
        raise OpError("channels must be 0, 3 or 4 for a BMP image, but is 1")
    if len(data) < 32:
        raise OpError(f"incomplete BMP content: its header needs 32 bytes, but there are {len(data)}")
    start, width, height, bits = struct.unpack_from("<10xi4xii2xH", data)
    if bits not in (8, 24, 32) or width <= 0 or not height or start < 0:
        raise OpError(f"expected a BMP image of 8, 24 or 32 bits a pixel, but found {width}x{height} with {bits}")
    stored, row_size = bits // 8, (bits * width + 31) // 32 * 4
    if (needed := start + abs(height) * row_size) > len(data):
        raise OpError(f"incomplete BMP content: it needs {needed} bytes, but there are {len(data)}")
    rows = np.frombuffer(data, np.uint8, needed - start, start).reshape(-1, row_size)[:: -1 if height > 0 else 1]
    pixels = rows[:, : width * stored].reshape(-1, width, stored)
    return _with_channels(pixels if stored == 1 else pixels[..., [2, 1, 0, 3][:stored]], channels)[None]
