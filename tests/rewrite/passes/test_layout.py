from graphtool import optimize
from tests.builders import add, constant
from tests.rewriting import assert_same, ops, starting, weights

FIRST = {"data_format": "NCHW"}


def test_a_run_of_layers_has_one_transpose_at_each_end():
    graph = starting((None, 2, 6, 8))
    paddings = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 0, 1, 0, 2, 1]}
    constant(graph, "w", weights(2, 3, 2, 3))
    add(graph, "conv", "Conv2D", "x", "w", strides=[1, 1, 1, 2], **paddings, **FIRST)
    add(graph, "biased", "BiasAdd", "conv", constant(graph, "b", weights(3)).name, **FIRST)
    add(graph, "scaled", "Mul", "biased", constant(graph, "s", weights(3, 1, 1)).name)
    add(graph, "both", "ConcatV2", "scaled", "conv", constant(graph, "axis", 1).name, N=2)
    add(graph, "padded", "Pad", "both", constant(graph, "pads", [[0, 0], [0, 0], [1, 0], [0, 2]]).name)
    add(graph, "pooled", "MaxPool", "padded", ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding="VALID", **FIRST)
    constant(graph, "up", weights(1, 1, 2, 6))
    constant(graph, "sizes", [1, 2, 3, 7])
    add(
        graph,
        "y",
        "Conv2DBackpropInput",
        "sizes",
        "up",
        "pooled",
        T="float32",
        strides=[1] * 4,
        padding="SAME",
        **FIRST,
    )
    small = optimize(graph, "y", passes=["nchw-to-nhwc"])
    assert {node.attrs.get("data_format") for node in small} == {None, "NHWC"}
    assert ops(small)["Transpose"] == 2
    assert_same(graph, small, x=weights(1, 2, 6, 8))


def test_the_statistics_of_a_norm_survive():
    graph = starting((2, 3, 2, 2))
    add(graph, "y", "FusedBatchNorm", "x", *[constant(graph, "v", weights(3)).name] * 4, **FIRST)
    small = optimize(graph, ["y:0", "y:1"], passes=["nchw-to-nhwc"])
    assert all(node.attrs.get("data_format") != "NCHW" for node in small)
    for fetch in ("y:0", "y:1"):
        assert_same(graph, small, fetch, x=weights(2, 3, 2, 2))
