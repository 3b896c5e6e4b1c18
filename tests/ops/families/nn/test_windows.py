import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.nn.windows import sliding_of
from tests.ops.node_harness import assert_close, noise, run_op, shapes_of

ONES = [1, 1, 1, 1]


@given(st.integers(1, 9), st.integers(1, 6), st.integers(1, 4), st.integers(1, 3))
def test_overlaps_are_exactly_the_taps_that_fall_on_the_input(size, taps, stride, dilation):
    axis = sliding_of("Conv2D", (1, stride, 1, 1), "SAME", (1, dilation, 1, 1)).over((size, 1), (taps, 1)).axes[0]
    found = {
        (tap, *pair)
        for tap, written, read in axis.overlaps()
        for pair in zip(range(axis.outputs)[written], range(size)[read], strict=True)
    }
    every = [(tap, at, at * stride + tap * dilation - axis.before) for tap, at in np.ndindex(taps, axis.outputs)]
    assert found == {entry for entry in every if 0 <= entry[2] < size}


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"strides": [1, 1]}, "strides must have 4 entries"),
        ({"strides": [1, 0, 1, 1]}, "strides must be positive"),
        ({"strides": [2, 1, 1, 1]}, "batch and depth"),
        ({"dilations": [1, 3, 1, 1]}, "negative dimension size caused by subtracting 7 from 5"),
        ({"explicit_paddings": [0] * 8}, "must be empty"),
        ({"padding": "EXPLICIT", "explicit_paddings": [0, 0, -1, 0, 0, 0, 0, 0]}, "nonnegative"),
        ({"padding": "EXPLICIT", "explicit_paddings": [1] * 8}, "batch and depth"),
    ],
)
def test_bad_attrs_are_refused_on_import(attrs, message):
    with pytest.raises(OpError, match=message):
        shapes_of("Conv2D", Fact((1, 5, 5, 2)), Fact((3, 3, 2, 1)), **{"strides": ONES, "padding": "VALID", **attrs})


def test_the_gpu_layout_imports_but_does_not_run():
    attrs = {"ksize": ONES, "strides": ONES, "padding": "SAME", "data_format": "NCHW_VECT_C"}
    assert shapes_of("MaxPool", Fact((1, 2, 3, 3, 4)), **attrs) == [(None,) * 5]
    with pytest.raises(OpError, match="GPUs only"):
        run_op("MaxPool", noise(1, 2, 3, 3, 4), **attrs)


def test_a_vast_pooling_window_costs_no_more_than_the_input():
    x = noise(1, 3, 3, 1)
    pooled = run_op("MaxPool", x, ksize=[1, 2**30, 2**30, 1], strides=ONES, padding="SAME")
    assert_close(pooled, np.full(x.shape, x.max()))


def test_vast_padding_is_refused():
    with pytest.raises(OpError, match="over the limit"):
        run_op(
            "Conv2D", noise(1, 3, 3, 1), noise(2, 2, 1, 1), strides=ONES, padding="SAME", dilations=[1, 2**20, 2**20, 1]
        )


def channels_first(value):
    """Reorder an image, or a list with one entry per axis."""
    return [value[0], value[-1], *value[1:-1]] if isinstance(value, list) else np.moveaxis(value, -1, 1)


def layout_cases():
    """Yield an op, its inputs, which of them have a layout, and its attrs, all with the channels last."""
    for suffix, image, pooled in (("", [2, 5, 6, 3], [2, 3, 3, 3]), ("3D", [2, 5, 6, 4, 3], [2, 3, 3, 2, 3])):
        x, gradient, rank = noise(*image), noise(*pooled), len(image) - 2
        sliding = {"strides": [1, *[2] * rank, 1], "padding": "SAME"}
        pooling = {**sliding, "ksize": [1, 3, *[2] * (rank - 1), 1]}
        maxima = run_op(f"MaxPool{suffix}", x, **pooling)
        yield f"MaxPool{suffix}", [x], [0], pooling
        yield f"AvgPool{suffix}", [x], [0], pooling
        yield f"AvgPool{suffix}Grad", [image, gradient], [0, 1], pooling
        yield (
            f"MaxPool{suffix}Grad",
            [x, maxima, gradient],
            [0, 1, 2],
            pooling | ({"TInput": "float32"} if suffix else {}),
        )
        yield f"MaxPool{suffix}GradGrad", [x, maxima, -x], [0, 1, 2], pooling
        for op, version, count in (
            [("Conv3D", "V2", 3)] if suffix else [("Conv2D", "", 3), ("DepthwiseConv2dNative", "", 1)]
        ):
            filters, attrs = noise(3, *[2] * (rank - 1), 3, count), {**sliding, "dilations": [1, 2, *[1] * rank]}
            yield op, [x, filters], [0], attrs
            yield f"{op}BackpropInput{version}", [image, filters, gradient], [0, 2], attrs
            yield f"{op}BackpropFilter{version}", [x, filters.shape, gradient], [0, 2], attrs


@pytest.mark.parametrize(
    ("op", "inputs", "laid_out", "attrs"), [pytest.param(*case, id=case[0]) for case in layout_cases()]
)
def test_channels_first_is_channels_last_transposed(op, inputs, laid_out, attrs):
    wanted = run_op(op, *inputs, **attrs)
    moved = [channels_first(value) if at in laid_out else value for at, value in enumerate(inputs)]
    attrs = {name: channels_first(value) if isinstance(value, list) else value for name, value in attrs.items()}
    got = run_op(op, *moved, **attrs, data_format="NCDHW" if "3D" in op else "NCHW")
    assert_close(got, wanted if "Filter" in op else channels_first(wanted))


def test_explicit_paddings_follow_the_layout():
    x, filters = noise(1, 4, 5, 2), noise(2, 2, 2, 3)
    wanted = run_op("Conv2D", np.pad(x, [(0, 0), (1, 2), (0, 3), (0, 0)]), filters, strides=ONES, padding="VALID")
    attrs = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 0, 1, 2, 0, 3], "data_format": "NCHW"}
    assert_close(run_op("Conv2D", channels_first(x), filters, strides=ONES, **attrs), channels_first(wanted))
