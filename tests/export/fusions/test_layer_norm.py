import numpy as np
import pytest

from tests.export.fusions.formulas import normal, ops_of

SCALE, OFFSET = normal(3), normal(4)[1:]


def mean(x, axes=(-1,), keep_dims=True):
    return "Mean", x, list(axes), {"keep_dims": keep_dims}


MEAN = mean("x")
CENTRED = "Sub", "x", MEAN
VARIANCE = mean(("SquaredDifference", "x", ("StopGradient", MEAN)))


def scaled(centre=MEAN, variance=VARIANCE, scale=SCALE, epsilon=0.01):
    """As tf.nn.batch_normalization writes it."""
    factor = "Mul", ("Rsqrt", ("AddV2", variance, epsilon)), scale
    return "AddV2", ("Mul", "x", factor), ("Sub", OFFSET, ("Mul", centre, factor))


def over(axes, keep_dims=True):
    centre = mean("x", axes, keep_dims)
    return scaled(centre, mean(("SquaredDifference", "x", centre), axes, keep_dims))


def by_batch_norm(rows=(1, -1, 3, 1), count=9, scale=1.0, shape=("Shape", "x")):
    ones, zeros, nothing = *(("Fill", [count], x, {"T": "float32"}) for x in (scale, 0.0)), np.zeros(0)
    attrs = {"data_format": "NCHW", "is_training": True, "epsilon": 0.01, "U": "float32"}
    normalized = "FusedBatchNormV3", ("Reshape", "x", list(rows)), ones, zeros, nothing, nothing, attrs
    return "AddV2", ("Mul", ("Reshape", normalized, shape), SCALE), OFFSET


@pytest.mark.parametrize(
    "formula",
    [
        scaled(),
        over([2, 1]),
        scaled(variance=("Sub", mean(("Square", "x")), ("Square", MEAN))),
        scaled(variance=("Maximum", ("Sub", mean(("Square", CENTRED)), ("Square", mean(CENTRED))), 0.0)),
        ("RealDiv", CENTRED, ("Sqrt", ("AddV2", VARIANCE, 0.01))),
        by_batch_norm(),
        by_batch_norm((1, -1, 9, 1), 3),
    ],
)
def test_each_form_is_one_op(formula):
    assert ops_of(formula, (3, 3, 3)) == {"LayerNormalization": 1}


@pytest.mark.parametrize(
    "formula",
    [
        over([1]),
        over([0, 2]),
        over([2], keep_dims=False),
        scaled(centre=mean("x", [1])),
        scaled(centre=("Mul", MEAN, 0.9)),
        scaled(variance=mean(("Square", "x"))),
        scaled(variance=("Mul", VARIANCE, 1.5)),
        scaled(variance=("Maximum", VARIANCE, 2.0)),
        scaled(variance=mean(("SquaredDifference", "x", MEAN), [1, 2])),
        scaled(scale=normal(3, 1)),
        scaled(epsilon=[0.1, 0.2, 0.3]),
        ("RealDiv", CENTRED, ("AddV2", ("Sqrt", VARIANCE), 0.1)),
        by_batch_norm(scale=2.0),
        by_batch_norm((3, 3, 3, 1), 3),
        by_batch_norm(shape=[9, 3]),
    ],
)
def test_what_is_nearly_a_layer_norm_is_not_fused(formula):
    assert "LayerNormalization" not in ops_of(formula, (3, 3, 3))


def test_an_opset_without_the_op_gets_the_arithmetic():
    assert ops_of(scaled(), opset=16)["ReduceMean"] == 2
