"""Decoding and encoding image files."""

import io
import zlib
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from tools.oracle.case import Case, sample
from tools.oracle.cases._forward import results


def saved(image: Image.Image, name: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, name, **options)
    return file.getvalue()


def picture(rng: np.random.Generator, mode: str, size: tuple[int, int] = (3, 5)) -> Image.Image:
    image = Image.fromarray(sample(rng, (*size, 4), "uint8", 0, 255))
    return image.convert("RGB").quantize(4) if mode == "P" else image.convert(mode)


def pngs(rng: np.random.Generator) -> Iterator[Case]:
    files = [saved(picture(rng, mode), "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    for image in (picture(rng, mode) for mode in ("L", "P", "RGB")):
        files.append(saved(image, "PNG", transparency=image.getpixel((0, 0))))
    for channels in (1, 2, 3, 4):
        yield (encoding := Case("EncodePng", sample(rng, (2, 3, channels), "uint16", 0, 65535)).shapes_only())
        files += results(encoding)
    for file, channels in product(files, (0, 1, 3, 4)):
        yield Case("DecodePng", file, channels=channels)
        yield Case("DecodePng", file, channels=channels, dtype="uint16")
    yield from (Case("DecodeImage", file, dtype="float32") for file in (files[4], files[-1]))
    yield from (Case("DecodePng", contents) for contents in (b"", b"text", files[4][:20], files[4][:60], files[:2]))
    yield from (
        Case("EncodePng", sample(rng, shape, "uint8")).shapes_only() for shape in ((2, 1, 2, 3), (2, 2, 5), (2, 2))
    )


def jpegs(rng: np.random.Generator) -> Iterator[Case]:
    colour = picture(rng, "RGB").resize((18, 10))
    full, gray, subsampled = (
        saved(colour, "JPEG", subsampling=0),
        saved(colour.convert("L"), "JPEG"),
        saved(colour, "JPEG"),
    )
    for file, channels in product((full, gray), (0, 1, 3, 4)):
        yield Case("DecodeJpeg", file, channels=channels)
    for ratio in (1, 2, 4, 8):
        yield Case("DecodeJpeg", full, ratio=ratio)
        yield Case("DecodeJpeg", subsampled, ratio=ratio, dct_method="INTEGER_ACCURATE")
    yield Case("DecodeJpeg", subsampled, fancy_upscaling=False)
    yield Case("DecodeJpeg", subsampled, channels=1)
    for size, subsampling, ratio in product(((3, 4), (9, 11), (16, 18)), ("4:2:2", "4:2:0"), (1, 2, 8)):
        yield Case("DecodeJpeg", saved(picture(rng, "RGB", size), "JPEG", subsampling=subsampling), ratio=ratio)
    yield Case("DecodeJpeg", saved(colour.convert("CMYK"), "JPEG")).shapes_only()
    yield Case("DecodeJpeg", full[:-40])
    yield from (Case("DecodeImage", gray, dtype=dtype) for dtype in ("uint16", "float32"))
    yield from (Case("DecodeAndCropJpeg", full, window) for window in ([1, 2, 3, 4], [8, 0, 3, 1], [0, 0, 0, 1]))
    yield from (Case("ExtractJpegShape", file) for file in (full, gray, b"text"))
    for channels in (1, 2, 3):
        yield Case("EncodeJpeg", image := sample(rng, (2, 2, channels), "uint8")).shapes_only()
        yield Case("EncodeJpegVariableQuality", image, 50).shapes_only()


def other_formats(rng: np.random.Generator) -> Iterator[Case]:
    frames = [picture(rng, "P") for _ in range(3)]
    animated = saved(frames[0], "GIF", save_all=True, append_images=frames[1:])
    see_through = saved(frames[0], "GIF", save_all=True, append_images=frames[1:], transparency=1, optimize=False)
    bitmaps = [saved(picture(rng, mode), "BMP") for mode in ("L", "RGB", "RGBA")]
    files = [animated, see_through, saved(frames[0], "GIF"), saved(picture(rng, "RGB"), "PNG"), bitmaps[1]]
    for file in files:
        yield from (Case(op, file) for op in ("DecodeGif", "DecodePng", "DecodeJpeg", "DecodeBmp", "DecodeImage"))
        yield Case("DecodeImage", file, expand_animations=False, channels=3)
    yield from (Case("DecodeBmp", file, channels=channels) for file, channels in product(bitmaps, (0, 1, 3, 4)))
    yield from (Case("DecodeBmp", bitmaps[1][:length]) for length in (10, 70))
    for mode, op in product(("RGB", "RGBA"), ("DecodeWebP", "DecodeImage")):
        yield Case(op, saved(picture(rng, mode), "WEBP", lossless=True))


def chunk(kind: bytes, content: bytes, damage: int = 0) -> bytes:
    return len(content).to_bytes(4) + kind + content + (zlib.crc32(kind + content) ^ damage).to_bytes(4)


def unusual_pngs(rng: np.random.Generator) -> Iterator[Case]:
    """Optional chunks that are large or damaged, before and after the pixels; and damage to those that are needed."""
    file, large = saved(picture(rng, "RGB"), "PNG"), zlib.compress(bytes(3 * 2**20))
    chunks = [
        chunk(b"zTXt", b"note\0\0" + large),
        chunk(b"iTXt", b"note\0\1\0\0\0" + large),
        chunk(b"iCCP", b"profile\0\0" + large),
        chunk(b"zTXt", b"note\0\7junk"),
        chunk(b"tEXt", b"note\0text", damage=1),
        chunk(b"tRNS", bytes(6), damage=1),
        chunk(b"pHYs", b"\1"),
        chunk(b"acTL", b"\1"),
        chunk(b"prIv", b"private"),
        chunk(b"MUST", b"unknown"),
    ]
    for extra, place in product(chunks, (33, -12)):
        yield Case("DecodePng", file[:place] + extra + file[place:])
    for place in (32, len(file) - 13, len(file) - 1):  # The checksums of the header, the pixels and the end.
        yield Case("DecodePng", file[:place] + bytes([file[place] ^ 1]) + file[place + 1 :])
    yield from (Case("DecodePng", changed) for changed in (file[:-12], file[:-2], file + b"more"))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (pngs, jpegs, other_formats, unusual_pngs):
        yield from group(rng)
