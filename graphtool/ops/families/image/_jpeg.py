"""Reading JPEG files with the very pixel values that TensorFlow gives.

TensorFlow runs libjpeg with its fast cosine transform and smooth chroma upsampling. Pillow offers the fast transform
only with blocky upsampling, so for that pair the smoothing and the conversion to RGB are done here.
"""

from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.families.image._formats import check_size, opened, pixels_of
from graphtool.tensors.arrays import Array

_CHROMA_TO_RGB = ((0, 91881), (-22554, -46802), (116130, 0))  # JFIF's matrix, out of 2**16.


class JpegOptions(NamedTuple):
    ratio: int = 1
    fancy_upscaling: bool = True
    dct_method: str = ""


def _halved_axes(image: Any, scale: int) -> tuple[int, ...]:
    """Return the axes along which libjpeg would double the chroma smoothly."""
    luma, *chroma = (layer[1:3] for layer in image.layer)
    if chroma != [(1, 1), (1, 1)] or image.info.get("adobe_transform") == 0 or scale == 8:
        return ()
    if luma[0] == 2 and image.width <= 4 * scale:
        return ()
    return {(2, 2): (0, 1) if scale == 1 else (), (2, 1): (1,), (1, 2): (0,)}.get(luma, ())


def _smoothed(blocky: Array, axes: tuple[int, ...]) -> Any:
    """Give each pixel three parts of its own chroma sample, and one of the nearest other."""
    for axis in axes:
        pixels = np.arange(blocky.shape[axis])
        neighbours = (pixels + 2 * (pixels % 2) - 1).clip(0, len(pixels) - 1)
        blocky = 3 * blocky + blocky.take(neighbours, axis)
    odd = (np.arange(blocky.shape[axes[-1]], dtype=np.int32) % 2).reshape(-1, *[1] * (1 - axes[-1]))
    return (blocky + 8 - odd) >> 4 if len(axes) == 2 else (blocky + 1 + odd) >> 2


def _to_rgb(pixels: Array, axes: tuple[int, ...]) -> Array:
    blue, red = (_smoothed(pixels[..., plane].astype(np.int32), axes) - 128 for plane in (1, 2))
    result = np.empty_like(pixels)
    for channel, (from_blue, from_red) in enumerate(_CHROMA_TO_RGB):
        result[..., channel] = (pixels[..., 0] + ((from_blue * blue + from_red * red + 2**15) >> 16)).clip(0, 255)
    return result


def read_jpeg(data: bytes, channels: int, options: JpegOptions) -> Array:
    """Return [1, height, width, channels]."""
    if channels == 4:
        raise OpError("a JPEG image has 1 or 3 channels, not 4")
    if options.ratio not in (1, 2, 4, 8):
        raise OpError(f"ratio must be 1, 2, 4 or 8, but is {options.ratio}")
    fast = options.dct_method != "INTEGER_ACCURATE"
    with opened(data, "JPEG") as image:
        check_size(image, channels)
        mode = "L" if channels == 1 or (channels == 0 and image.mode == "L") else "RGB"
        smooths = fast and options.fancy_upscaling and mode == "RGB"
        axes = _halved_axes(image, options.ratio) if smooths else ()
        image.draft("YCbCr" if axes else mode, [side / options.ratio for side in image.size])
        image.decoderconfig = (options.ratio, int(fast))
        pixels = pixels_of(image if axes else image.convert(mode))
    return (_to_rgb(pixels, axes) if axes else pixels)[None]
