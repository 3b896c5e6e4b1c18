import numpy as np

from tests.ops.node_harness import run_op


def test_relu_of_a_large_tensor_keeps_nan_and_infinity():
    x = np.tile(np.float32([np.nan, np.inf, -np.inf, -1, 2]), 2000)
    np.testing.assert_array_equal(run_op("Relu", x), np.tile([np.nan, np.inf, 0, 0, 2], 2000))
