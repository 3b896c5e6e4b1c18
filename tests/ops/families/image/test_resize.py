import numpy as np
import pytest

from graphtool.diagnostics import OpError
from tests.ops.node_harness import noise, run_op


@pytest.mark.parametrize("op", ["ResizeArea", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor"])
def test_a_vast_size_is_refused(op):
    with pytest.raises(OpError, match="over the limit"):
        run_op(op, noise(1, 2, 2, 3), [2**30, 2**30])


@pytest.mark.parametrize("size", [[3, 4], [31, 47]])
def test_bilinear_keeps_a_flat_image_exactly_flat(size):
    resized = run_op("ResizeBilinear", np.full((1, 13, 11, 1), 255, np.uint8), size, T="uint8", half_pixel_centers=True)
    assert (resized == 255).all()


@pytest.mark.parametrize("noise_kind", ["uniform", "gaussian"])
def test_a_glimpse_fills_the_outside_with_noise_in_the_images_range(noise_kind):
    x, attrs = noise(1, 4, 4, 1), {"centered": False, "normalized": False, "uniform_noise": False, "noise": noise_kind}
    seen = run_op("ExtractGlimpseV2", x, [8, 8], [[0.0, 0.0]], **attrs)
    assert (seen[:, :4, :4] == x).all()
    assert x.min() <= seen[:, 4:].min() < seen[:, 4:].max() <= x.max()
