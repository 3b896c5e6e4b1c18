"""Quantization that TensorFlow's current CPU kernels cannot be asked about."""

import numpy as np

from tests.ops.numeric_harness import compute


def test_given_ranges_per_channel_act_as_on_each_channel_alone():
    x = np.linspace(-3, 3, 12, dtype=np.float32).reshape(6, 2)
    low, high = np.float32([-1, -2]), np.float32([2.5, 1])
    attrs = {"signed_input": True, "range_given": True, "narrow_range": False, "num_bits": 4}
    together = compute("QuantizeAndDequantizeV2", x, low, high, axis=1, **attrs)
    for at in range(2):
        alone = compute("QuantizeAndDequantizeV2", x[:, at], low[at, ...], high[at, ...], axis=-1, **attrs)
        assert together[:, at].tolist() == alone.tolist()


def test_relu_x_clips_to_the_levels_of_zero_and_its_ceiling():
    levels, *_ = compute("QuantizedReluX", np.uint8([0, 60, 255]), np.array(50.0), np.array(-55.0), np.array(200.0))
    assert levels.tolist() == [55, 60, 105]
