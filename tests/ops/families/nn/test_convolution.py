import tracemalloc

import numpy as np
import pytest

from graphtool.ops.families.nn import _correlation
from tests.ops.node_harness import assert_close, noise, run_op

SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}


def by_definition(x, filters, stride=1, dilation=1):
    """A grouped convolution without padding, one output at a time."""
    height, width, depth, count = filters.shape
    rows, columns = (
        range(0, size - (taps - 1) * dilation, stride) for size, taps in zip(x.shape[1:3], (height, width))
    )
    result = np.zeros((len(x), len(rows), len(columns), count))
    for row, column, output in np.ndindex(result.shape[1:]):
        first = output // (count * depth // x.shape[3]) * depth
        patch = x[:, rows[row] :: dilation, columns[column] :: dilation, first : first + depth][:, :height, :width]
        result[:, row, column, output] = (patch * filters[..., output]).sum((1, 2, 3))
    return result


@pytest.mark.parametrize("band_bytes", [2**21, 3000, 64])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 2), (3, 2)])
@pytest.mark.parametrize("shape", [(3, 2, 8, 3), (1, 1, 8, 5), (2, 2, 8, 1), (2, 3, 4, 6), (3, 3, 1, 8), (2, 2, 1, 16)])
def test_every_strategy_matches_the_definition_and_its_gradients_are_adjoint(
    monkeypatch, shape, stride, dilation, band_bytes
):
    monkeypatch.setattr(_correlation, "BAND_BYTES", band_bytes)
    x, filters = noise(3, 7, 6, 8), noise(*shape)
    attrs = {"strides": [1, stride, stride, 1], "dilations": [1, dilation, dilation, 1], "padding": "VALID"}
    y = run_op("Conv2D", x, filters, **attrs)
    assert_close(y, by_definition(x, filters, stride, dilation))
    gradient = noise(*y.shape)
    product = pytest.approx(np.vdot(y, gradient), abs=2e-3)
    assert np.vdot(run_op("Conv2DBackpropInputV2", x, filters, gradient, **attrs), x) == product
    assert np.vdot(run_op("Conv2DBackpropFilterV2", x, filters, gradient, **attrs), filters) == product


def test_depthwise_convolution_honours_dilations():
    x, filters = noise(2, 7, 8, 3), noise(3, 2, 3, 2)
    got = run_op("DepthwiseConv2dNative", x, filters, strides=[1, 1, 1, 1], dilations=[1, 2, 2, 1], padding="VALID")
    assert_close(got, by_definition(x, filters.reshape(3, 2, 1, 6), dilation=2))


def test_scratch_memory_stays_far_below_all_patches():
    x, filters = noise(1, 256, 256, 8), noise(7, 7, 8, 8)
    tracemalloc.start()
    run_op("Conv2D", x, filters, **SAME)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 49 * x.nbytes / 5


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
def test_folded_padding_and_resize_equal_the_separate_steps(mode):
    x, filters, paddings = noise(1, 4, 5, 2), noise(2, 3, 2, 2), [[0, 0], [1, 2], [3, 0], [0, 0]]
    wanted = run_op("Conv2D", np.pad(x, paddings, mode.lower()), filters, **SAME)
    assert_close(run_op("FusedPadConv2D", x, paddings, filters, mode=mode, **SAME), wanted)
    resized = run_op("ResizeBilinear", x, [6, 7], align_corners=True)
    got = run_op("FusedResizeAndPadConv2D", x, [6, 7], paddings, filters, mode=mode, resize_align_corners=True, **SAME)
    assert_close(got, run_op("FusedPadConv2D", resized, paddings, filters, mode=mode, **SAME))
