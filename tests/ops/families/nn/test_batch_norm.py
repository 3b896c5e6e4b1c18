"""What the recorded cases cannot show, because TensorFlow leaves some outputs unwritten or has no CPU kernel."""

import numpy as np
import pytest

from tests.ops.node_harness import assert_close, noise, run_op

SCALE, OFFSET, MEAN, VARIANCE = np.abs(noise(4, 3))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("layout", "shape"),
    [
        ("NHWC", (2, 4, 5, 3)),
        ("NHWC", (1, 80, 80, 3)),
        ("NCHW", (2, 4, 5, 3)),
        ("NDHWC", (2, 2, 4, 5, 3)),
        ("NCDHW", (2, 2, 4, 5, 3)),
    ],
)
def test_output_follows_the_formula(layout, shape, training):
    x, axis = noise(*shape), layout.index("C")
    pixels = x.reshape(-1, 3).astype(np.float64)
    mean, variance = (pixels.mean(0), pixels.var(0)) if training else (MEAN, VARIANCE)
    attrs = {"U": "float32", "data_format": layout, "is_training": training, "epsilon": 0.01}
    y, batch_mean, *_ = run_op("FusedBatchNormV3", np.moveaxis(x, -1, axis), SCALE, OFFSET, MEAN, VARIANCE, **attrs)
    assert_close(np.moveaxis(y, axis, -1), (x - mean) / np.sqrt(variance + 0.01) * SCALE + OFFSET)
    assert_close(batch_mean, mean)


def test_inference_gradient_with_channels_first():
    x, gradient = noise(2, 2, 4, 5, 3)
    wanted = run_op("FusedBatchNormGrad", gradient, x, SCALE, MEAN, VARIANCE, is_training=False)
    moved = np.moveaxis(gradient, -1, 1), np.moveaxis(x, -1, 1)
    got = run_op("FusedBatchNormGrad", *moved, SCALE, MEAN, VARIANCE, is_training=False, data_format="NCHW")
    assert_close(np.moveaxis(got[0], 1, -1), wanted[0])
    assert_close(np.stack(got[1:3]), wanted[1:3])
