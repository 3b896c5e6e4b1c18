"""Edges of the image ops that the recorded cases lack."""

from itertools import product

import numpy as np
import pytest

from graphtool import Graph
from tests.builders import add, constant, placeholder
from tests.export.harness import exported_ops, one_op

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
ANY_IMAGES = ("x", (None,) * 4)
SIZE = ("size", (2,), "int32")


def pixels(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("op", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"])
def test_sizes_that_come_at_run_time_read_tensorflows_pixels(op, mode):
    sizes = product((1, 2, 3, 14, 26, 41), (1, 2, 7, 22, 46, 82, 123))
    feeds = [{"x": pixels(1, old, new, 2), "size": np.int32([new, old])} for old, new in sizes]
    exported_ops(*one_op(op, ANY_IMAGES, SIZE, **mode), *feeds, {"x": pixels(0, 2, 2, 1), "size": np.int32([3, 3])})


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("op", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"])
@pytest.mark.parametrize(("old", "new"), [(1, 3), (3, 3), (2, 82), (7, 21), (19, 10)])
def test_known_sizes_read_tensorflows_pixels(op, mode, old, new):
    graph, outputs = one_op(op, ("x", (None, old, old, 2)), np.int32([new, new]), **mode)
    exported_ops(graph, outputs, *({"x": pixels(batch, old, old, 2)} for batch in (0, 2)))


@pytest.mark.parametrize("op", ["ResizeBilinear", "ResizeNearestNeighbor"])
def test_doubling_between_layers_is_one_resize_and_no_transpose(op):
    graph, window = Graph(), {"strides": [1] * 4, "padding": "SAME"}
    placeholder(graph, "x", (None, 4, 5, 3)), constant(graph, "w", pixels(3, 3, 3, 3))
    constant(graph, "size", np.int32([8, 10]))
    add(graph, "first", "Conv2D", "x", "w", **window)
    add(graph, "large", op, "first", "size", half_pixel_centers=True)
    add(graph, "second", "Conv2D", "large", "w", **window)
    assert exported_ops(graph, ["second:0"], {"x": pixels(2, 4, 5, 3)}) == {"Transpose": 2, "Conv": 2, "Resize": 1}


def coarse(*shape, seed):
    """On a grid of quarters, many boxes are flipped, empty or equal, and many scores and overlaps tie."""
    return np.random.default_rng(seed).integers(-1, 6, shape).astype(np.float32) / 4


@pytest.mark.parametrize("pads", [False, True])
def test_suppression_agrees_on_ties_and_odd_boxes(pads):
    settings = [("limit", (), "int32"), ("overlap", ()), ("floor", ()), np.float32(0)]
    graph, outputs = one_op(
        "NonMaxSuppressionV5", ("boxes", (None, 4)), ("scores", (None,)), *settings, pad_to_max_output_size=pads
    )
    feeds = [
        {"boxes": coarse(count, 4, seed=count), "scores": coarse(count, seed=1), "limit": np.int32(limit)}
        | {"overlap": np.float32(overlap), "floor": np.float32(floor)}
        for count, limit, overlap, floor in product((0, 1, 60), (0, 5, 99), (0, 0.25, 0.5, 1), (-np.inf, 0.5, 9))
    ]
    assert exported_ops(graph, outputs, *feeds)["NonMaxSuppression"] == 1


@pytest.mark.parametrize("pads", [False, True])
def test_soft_suppression_agrees_on_ties_and_negative_scores(pads):
    settings = [("limit", (), "int32"), np.float32(0.5), ("floor", ()), ("sigma", ())]
    graph, outputs = one_op(
        "NonMaxSuppressionV5", ("boxes", (None, 4)), ("scores", (None,)), *settings, pad_to_max_output_size=pads
    )
    feeds = [
        {"boxes": pixels(count, 4), "scores": coarse(count, seed=1) - 0.5, "limit": np.int32(limit)}
        | {"sigma": np.float32(sigma), "floor": np.float32(floor)}
        for count, limit, sigma, floor in product((0, 1, 60), (0, 5, 99), (0, 0.25, 2), (-np.inf, -0.3, 0.1, 9))
    ]
    exported_ops(graph, outputs, *feeds)


@pytest.mark.parametrize(("declared", "given"), [(1, 1), (3, 3), (None, 1), (None, 3)])
@pytest.mark.parametrize("flag", [False, True])
def test_suppression_by_class_pads_each_image(declared, given, flag):
    inputs = ("boxes", (None, None, declared, 4)), ("scores", (None, None, 3)), *np.int32([3, 11])
    graph, outputs = one_op(
        "CombinedNonMaxSuppression", *inputs, np.float32(0.25), ("floor", ()), pad_per_class=flag, clip_boxes=flag
    )
    feeds = [
        {"boxes": coarse(batch, count, given, 4, seed=2), "scores": pixels(batch, count, 3) - 0.5}
        | {"floor": np.float32(floor)}
        for batch, count, floor in product((0, 1, 3), (0, 2, 30), (-1, 0.3, 2))
    ]
    exported_ops(graph, outputs, *feeds)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crops_agree_at_and_past_the_edges(method):
    inputs = ANY_IMAGES, ("boxes", (None, 4)), ("owners", (None,), "int32"), SIZE
    graph, outputs = one_op("CropAndResize", *inputs, method=method, extrapolation_value=-7.0)
    feeds = [
        {"x": pixels(2, height, 11, 3), "boxes": coarse(count, 4, seed=3), "size": np.int32(size)}
        | {"owners": np.arange(count, dtype=np.int32) % 2}
        for height, count, size in product((1, 8), (0, 50), ([1, 1], [7, 4], [1, 14]))
    ]
    exported_ops(graph, outputs, *feeds)


def test_colours_agree_on_greys_and_past_the_unit_range():
    colours = {"x": np.float32(list(product((-0.5, 0, 0.3, 1, 2), repeat=3))).reshape(5, 5, 5, 3)}
    for op, *amounts in [("RGBToHSV",), ("HSVToRGB",), ("AdjustHue", -0.7), ("AdjustSaturation", 1.5)]:
        exported_ops(*one_op(op, ("x", (None, None, None, 3)), *np.float32(amounts)), colours)
