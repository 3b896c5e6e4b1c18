import numpy as np
import pytest
from scipy.special import erf, expit

from graphtool.diagnostics import OpError
from tests.ops.node_harness import assert_close, noise, run_op

SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
BIAS = noise(3)
ACTIVATIONS = {
    "Relu": lambda x: np.maximum(x, 0),
    "Relu6": lambda x: x.clip(0, 6),
    "Elu": lambda x: np.where(x > 0, x, np.exp(x) - 1),
    "LeakyRelu": lambda x: np.where(x > 0, x, 0.2 * x),
    "Tanh": np.tanh,
    "Sigmoid": expit,
    "GeluExact": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    "GeluApproximate": lambda x: x * expit(1.5957691 * x + 0.0713548 * x**3),
    "_FusedHardSwish": lambda x: x * (x / 6 + 0.5).clip(0, 1),
    "_MklSwish": lambda x: x * expit(x),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_product_with_bias_and_activation(activation):
    a, b = 3 * noise(4, 5), noise(3, 5)
    got = run_op("_FusedMatMul", a, b, BIAS, transpose_b=True, num_args=1, fused_ops=["BiasAdd", activation])
    assert_close(got, ACTIVATIONS[activation](a @ b.T + BIAS))


def fused_conv2d(x, filters, *args, fused_ops):
    return run_op(
        "_FusedConv2D",
        x,
        filters,
        *args,
        TArgs=["float32"] * len(args),
        num_args=len(args),
        fused_ops=fused_ops,
        **SAME,
    )


def test_convolution_with_each_step_that_takes_arguments():
    x, filters, other = noise(2, 4, 4, 2), noise(3, 3, 2, 3), noise(2, 4, 4, 3)
    y, statistics = run_op("Conv2D", x, filters, **SAME), np.abs(noise(4, 3))
    assert_close(
        fused_conv2d(x, filters, BIAS, other, fused_ops=["BiasAdd", "Add", "Relu"]), (y + BIAS + other).clip(0)
    )
    assert_close(fused_conv2d(x, filters, BIAS, fused_ops=["Prelu"]), np.where(y > 0, y, y * BIAS))
    normalized = run_op("FusedBatchNorm", y, *statistics, is_training=False)[0]
    assert_close(fused_conv2d(x, filters, *statistics, fused_ops=["FusedBatchNorm"]), normalized)


@pytest.mark.parametrize(
    ("op", "x", "filters"),
    [
        ("DepthwiseConv2dNative", noise(1, 4, 4, 3), noise(2, 2, 3, 1)),
        ("Conv3D", noise(1, 2, 3, 3, 2), noise(2, 2, 2, 2, 3)),
    ],
)
def test_other_convolutions_with_bias(op, x, filters):
    attrs = {"strides": [1] * x.ndim, "padding": "SAME"}
    got = run_op(f"_Fused{op}", x, filters, BIAS, num_args=1, fused_ops=["BiasAdd", "Relu6"], **attrs)
    assert_close(got, (run_op(op, x, filters, **attrs) + BIAS).clip(0, 6))


def test_batch_norm_with_side_input_and_activation():
    x, statistics, attrs = noise(2, 2, 2, 3), np.abs(noise(4, 3)), {"U": "float32", "is_training": False}
    got = run_op("_FusedBatchNormEx", x, *statistics, -x, num_side_inputs=1, activation_mode="Relu", **attrs)[0]
    assert_close(got, (run_op("FusedBatchNormV3", x, *statistics, **attrs)[0] - x).clip(0))


@pytest.mark.parametrize(("steps", "message"), [(["BiasAdd", "Cube"], "'Cube' is not"), (["Relu"], "take 0 arguments")])
def test_a_fusion_that_makes_no_sense_is_refused(steps, message):
    with pytest.raises(OpError, match=message):
        fused_conv2d(noise(1, 2, 2, 1), noise(1, 1, 1, 3), BIAS, fused_ops=steps)
