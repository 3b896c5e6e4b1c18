import pytest

import graphtool
from tests.export.fusions.formulas import graph_of, normal, ops_of

IMAGES = (2, 8, 8, 3)
BORDER = [[0, 0], [1, 2], [0, 1], [0, 0]]


def convolution(x, taps=(3, 3), op="Conv2D", padding="VALID", stride=1, **attrs):
    return op, x, normal(*taps, 3, 3), {"strides": (1, stride, stride, 1), "padding": padding, **attrs}


def dilated(pads=((2, 2), (3, 1)), crops=((0, 0), (1, 0)), back=(2, 2), **options):
    blocks = "SpaceToBatchND", "x", [2, 2], list(pads)
    return "BatchToSpaceND", convolution(blocks, **options), list(back), list(crops)


def line(x, axis=1, taps=(1, 3), **options):
    return "Squeeze", convolution(("ExpandDims", x, axis), taps, **options), {"squeeze_dims": (axis,)}


def pool(op, x, padding="VALID"):
    return op, x, {"ksize": (1, 3, 3, 1), "strides": (1, 2, 2, 1), "padding": padding}


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (convolution(("Pad", "x", BORDER), stride=2, name="layer"), IMAGES),
        (dilated(name="layer"), IMAGES),
        (line(("Pad", "x", [[0, 0], [2, 0], [0, 0]]), name="layer"), (2, 8, 3)),
        (line("x", 2, (3, 1), padding="SAME", stride=2, name="layer"), (2, 8, 3)),
        (("BatchToSpaceND", line(("SpaceToBatchND", "x", [3], [[3, 4]]), name="layer"), [3], [[0, 1]]), (2, 8, 3)),
    ],
)
def test_a_layer_is_one_conv_with_the_convolutions_name(layer, shape):
    formula = "BiasAdd", layer, normal(3)
    assert ops_of(formula, shape) == {"Transpose": 2, "Conv": 1}
    graph, result = graph_of(formula, shape)
    model = graphtool.to_onnx(graph, outputs={"y": result}).model
    assert [node.name for node in model.graph if node.op_type == "Conv"] == ["layer"]


def test_a_dilated_depthwise_convolution_is_one_conv():
    assert ops_of(dilated(op="DepthwiseConv2dNative"), IMAGES) == {"Transpose": 2, "Conv": 1}


@pytest.mark.parametrize(
    "formula",
    [
        convolution(("Pad", "x", BORDER), padding="SAME", stride=2),
        convolution(("Pad", "x", [[1, 0], [1, 1], [1, 1], [0, 0]])),
        convolution(("PadV2", "x", BORDER, 1.0)),
        dilated(padding="SAME"),
        dilated(stride=2),
        dilated(back=(4, 1)),
        dilated(crops=((3, 0), (0, 0))),
    ],
)
def test_other_borders_and_blocks_stay(formula):
    assert "Pad" in ops_of(formula, IMAGES)


@pytest.mark.parametrize("op", ["MaxPool", "AvgPool"])
@pytest.mark.parametrize("padding", ["VALID", "SAME"])
@pytest.mark.parametrize("source", ["x", convolution("x")])
def test_the_zeros_of_a_pad_count_in_a_pool_of_negative_values(op, padding, source):
    assert "Pad" in ops_of(pool(op, ("Pad", ("Neg", ("Abs", source)), BORDER), padding), IMAGES)


def test_a_pad_after_a_relu_goes_into_the_max_pool():
    assert ops_of(pool("MaxPool", ("Pad", ("Relu", "x"), BORDER)), IMAGES) == {"Transpose": 2, "Relu": 1, "MaxPool": 1}


def test_a_convolution_that_has_two_readers_is_not_repeated():
    layer = convolution("x")
    assert ops_of(("Mul", ("BiasAdd", layer, normal(3)), layer), IMAGES)["Conv"] == 1
