import io
import sys

import numpy as np
import pytest
from PIL import Image

from graphtool.diagnostics import OpError, UsageError
from graphtool.tensors.limits import tensor_limit
from tests.ops.damage import damaged_copies
from tests.ops.node_harness import run_op

FORMATS = ["PNG", "JPEG", "GIF", "BMP", "WEBP"]


def saved(name, size=(12, 9), **options):
    file = io.BytesIO()
    Image.radial_gradient("L").resize(size).convert("RGB").save(file, name, **options)
    return file.getvalue()


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_round_trip(dtype, channels):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (4, 5, channels), dtype)
    decoded = run_op("DecodePng", run_op("EncodePng", image, T=dtype), dtype=dtype)
    assert decoded.tolist() == image.tolist()


def test_jpeg_round_trip_with_metadata():
    image = np.full((8, 9, 3), (200, 100, 50), np.uint8)
    file = run_op("EncodeJpeg", image, progressive=True, x_density=72, xmp_metadata="<note/>").item()
    assert np.abs(run_op("DecodeJpeg", file).astype(int) - image).max() <= 2
    assert Image.open(io.BytesIO(file)).info["dpi"] == (72, 300)
    assert b"<note/>" in file


def test_a_jpeg_smaller_than_the_ratio_keeps_a_pixel():
    assert run_op("DecodeJpeg", saved("JPEG", (20, 3)), ratio=8).shape == (1, 3, 3)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("name", FORMATS)
def test_any_bytes_give_an_image_or_an_error(name):
    outcomes = set()
    for file in damaged_copies(saved(name), 200):
        try:
            with tensor_limit(2**20):
                outcomes.add(run_op("DecodeImage", file, expand_animations=False).ndim)
        except OpError:
            outcomes.add("refused")
    assert outcomes == {3, "refused"}


@pytest.mark.parametrize("name", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a_small_file_cannot_unpack_past_the_limit(name):
    file = saved(name, (300, 300))
    with tensor_limit(100_000), pytest.raises(OpError) as refusal:
        run_op("DecodeImage", file)
    assert "over the limit of 100,000" in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    file = saved("PNG")
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(UsageError, match="PIL"):
        run_op("DecodePng", file)


@pytest.mark.parametrize("name", ["PNG", "JPEG", "GIF", "WEBP"])
def test_our_limit_decides_and_not_pillows(name, monkeypatch):
    file = saved(name, (30, 20))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with tensor_limit(30 * 20 * 3):
        assert run_op("DecodeImage", file, expand_animations=False).shape == (20, 30, 3)
    with tensor_limit(30 * 20 * 3 - 1), pytest.raises(OpError, match="over the limit"):
        run_op("DecodeImage", file, expand_animations=False)
    assert Image.MAX_IMAGE_PIXELS == 10
