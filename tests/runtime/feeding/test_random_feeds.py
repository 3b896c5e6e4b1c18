import numpy as np
import pytest

import graphtool
from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.runtime.feeding.random_feeds import random_feeds
from tests.builders import add, constant, placeholder


def test_only_needed_placeholders_are_fed_and_each_alike_in_any_company():
    graph = Graph()
    for name in ("a", "b", "unused"):
        placeholder(graph, name, (None, None, 3))
    add(graph, "y", "Mul", "a", "b")
    both, alone = random_feeds(graph, ["y:0"]), random_feeds(graph, ["y:0"], ["a"])
    assert (list(both), list(alone), both["a:0"].shape) == (["a:0", "b:0"], ["b:0"], (1, 64, 3))
    assert np.array_equal(both["b:0"], alone["b:0"])
    assert not np.array_equal(both["a:0"], both["b:0"])
    assert not np.array_equal(both["a:0"], random_feeds(graph, ["y:0"], seed=1)["a:0"])


@pytest.mark.parametrize(("dtype", "expected"), [("bool", False), ("int64", 1), ("string", b"")])
def test_scalars_are_harmless(dtype, expected):
    graph = Graph()
    placeholder(graph, "x", (), dtype)
    assert random_feeds(graph, ["x:0"])["x:0"] == expected


def test_a_huge_placeholder_is_refused():
    graph = Graph()
    placeholder(graph, "x", (10**6, 10**6))
    with pytest.raises(GraphError, match=r"'x'.*over the limit"):
        random_feeds(graph, ["x:0"])


WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}


def weights(graph, *shape):
    return constant(graph, graph.unique_name("w"), np.ones(shape, np.float32)).name


def made_up(graph, fetch="y", **given):
    """Return the shape of each random feed, once the graph has run on them."""
    job = graphtool.runtime.Job(graph, [fetch])
    job.feed(given)
    job.feed_the_rest_at_random()
    job.run(graphtool.Session(graph))
    return {name: np.shape(value) for name, value in job.feeds.items()}


@pytest.mark.parametrize("declared", [None, (None,) * 4])
@pytest.mark.parametrize("channels", [1, 3])
def test_rank_and_channels_follow_the_first_filter(declared, channels):
    graph = Graph()
    placeholder(graph, "x", declared)
    add(graph, "y", "Conv2D", add(graph, "scaled", "Square", "x").name, weights(graph, 3, 3, channels, 64), **WINDOW)
    assert made_up(graph) == {"x:0": (1, 64, 64, channels)}


def test_an_image_gets_the_size_that_a_dense_layer_needs():
    graph = Graph()
    placeholder(graph, "x", (None, None, None, 1))
    add(graph, "conv", "Conv2D", "x", weights(graph, 3, 3, 1, 2), **WINDOW)
    add(graph, "flat", "Reshape", "conv", constant(graph, "shape", [1, -1]).name)
    add(graph, "y", "MatMul", "flat", weights(graph, 14 * 14 * 2, 3))
    (shape,) = made_up(graph).values()
    assert -(-shape[1] // 2) * -(-shape[2] // 2) == 14 * 14


def test_inputs_fit_one_another_and_what_was_fed():
    graph = Graph()
    placeholder(graph, "a")
    placeholder(graph, "b")
    add(graph, "y", "MatMul", "a", "b")
    assert made_up(graph, a=np.ones((2, 5)))["b:0"][0] == 5
    assert {len(shape) for shape in made_up(graph).values()} == {2}


@pytest.mark.parametrize("rows", [1, 9])
def test_indices_span_their_table(rows):
    graph = Graph()
    placeholder(graph, "ids", (200,), "int32")
    axis = constant(graph, "axis", 0).name
    add(
        graph, "y", "GatherV2", weights(graph, rows, 2), "ids", axis, Tparams="float32", Tindices="int32", Taxis="int32"
    )
    assert set(random_feeds(graph, ["y:0"])["ids:0"].tolist()) == set(range(rows))


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        *((op, {}) for op in ("DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeImage", "DecodeWav")),
        ("StringToNumber", {}),
        ("DecodeRaw", {"out_type": "float32"}),
    ],
)
def test_a_string_is_what_its_decoder_reads(op, attrs):
    graph = Graph()
    placeholder(graph, "text", (), "string")
    add(graph, "y", op, add(graph, "bytes", "DecodeBase64", "text").name, **attrs)
    assert graphtool.run(graph, fetches=["y"], random_feeds=True)["y"].size


def test_a_picture_has_the_size_that_the_model_needs():
    graph = Graph()
    placeholder(graph, "file", (), "string")
    add(graph, "y", "EnsureShape", add(graph, "pixels", "DecodeJpeg", "file", channels=3).name, shape=(20, 30, 3))
    assert graphtool.run(graph, random_feeds=True)["y:0"].shape == (20, 30, 3)


def test_a_queue_is_fed_unless_a_setup_op_fills_it():
    graph = Graph()
    types = {"component_types": ["float32"]}
    add(graph, "queue", "FIFOQueueV2", shapes=[()], **types)
    add(graph, "fill", "QueueEnqueueV2", "queue", constant(graph, "seven", 7.0).name, Tcomponents=["float32"])
    add(graph, "y", "Neg", add(graph, "next", "QueueDequeueV2", "queue", **types).name)
    assert made_up(graph) == {"next:0": ()}
    assert graphtool.run(graph, setup=["fill"], random_feeds=True) == {"y:0": -7}


def test_a_failure_says_what_to_give():
    graph = Graph()
    placeholder(graph, "x", (2, 3))
    add(graph, "y", "MatMul", "x", "x")
    with pytest.raises(GraphError, match=r"random feeds \('x:0' \[2,3\]\) may not suit"):
        graphtool.run(graph, random_feeds=True)


def test_weights_beside_a_graphdef_are_found_for_a_trial(tmp_path):
    graph = Graph()
    add(graph, "w", "VariableV2", dtype="float32", shape=())
    add(graph, "start", "NoOp", "^" + add(graph, "set", "Assign", "w", weights(graph)).name)
    add(graph, "y", "Maximum", placeholder(graph, "x", ()).name, "w")
    with pytest.raises(GraphError, match="`setup=` start"):
        graphtool.run(graph, random_feeds=True)
    graphtool.save(graph, tmp_path / "net.pb")
    graphtool.write_checkpoint(tmp_path / "net", {"w": np.float32(5)})
    assert graphtool.run(graphtool.load(tmp_path / "net.pb"), random_feeds=True) == {"y:0": 5}
    with pytest.raises(GraphError, match=r"`checkpoint=` \S*net, which lies beside"):
        graphtool.run(graphtool.load(tmp_path / "net.pb"), {"x": 1})
