import pytest

from graphtool import optimize
from tests.builders import add, constant
from tests.rewriting import assert_same, ops, starting, weights

IMAGE = weights(2, 4, 4, 4)


def layer(op="Conv2D", layout="NHWC", channels=3):
    graph = starting(IMAGE.shape)
    constant(graph, "w", weights(2, 2, 4, channels))
    add(graph, "conv", op, "x", "w", strides=[1] * 4, padding="SAME", data_format=layout)
    return graph


def normalized(graph, source, channels, **attrs):
    vectors = [constant(graph, f"v{seed}", weights(channels, seed=seed)).name for seed in range(4)]
    add(graph, "y", "FusedBatchNormV3", source, *vectors, U="float32", **{"is_training": False, **attrs})
    return graph


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("op", "channels"), [("Conv2D", 3), ("DepthwiseConv2dNative", 12)])
def test_a_norm_goes_into_the_weights_and_the_bias(op, channels, layout):
    graph = layer(op, layout)
    add(graph, "biased", "BiasAdd", "conv", constant(graph, "b", weights(channels)).name, data_format=layout)
    small = optimize(normalized(graph, "biased", channels, data_format=layout), "y")
    assert ops(small) == {"Placeholder": 1, "Const": 2, op: 1, "BiasAdd": 1}
    assert_same(graph, small, x=IMAGE)


@pytest.mark.parametrize(("outputs", "training"), [(["y"], True), (["y", "conv"], False), (["y", "y:1"], False)])
def test_a_norm_stays_in_training_or_when_more_is_wanted(outputs, training):
    assert optimize(normalized(layer(), "conv", 3, is_training=training), outputs)["y"].op == "FusedBatchNormV3"


@pytest.mark.parametrize(
    ("shape", "op"), [((), "Conv2D"), ((1, 1, 4), "Conv2D"), ((4, 1), "Mul"), ((1, 1, 1, 1, 4), "Mul")]
)
def test_only_a_scale_by_channel_folds(shape, op):
    graph = layer(channels=4)
    add(graph, "y", "Mul", constant(graph, "scale", weights(*shape)).name, "conv")
    small = optimize(graph, "y")
    assert small["y"].op == op
    assert_same(graph, small, x=IMAGE)
