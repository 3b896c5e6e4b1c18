"""Convolutions into which `optimize_for_inference` has folded a mirror padding and a resize."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.image._operands import sized_shape
from graphtool.ops.families.image.resize import resize_bilinear
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.families.nn.convolution import convolve, convolve_shape
from graphtool.ops.families.nn.windows import Sliding, takes_sliding
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, merge, with_rank


def _pad_and_convolve(images: Array, paddings: Array, filters: Array, *, mode: str, sliding: Sliding) -> Array:
    with_rank(images.shape, 4, "input")
    expect_shape(paddings, (4, 2), "paddings")
    most = np.maximum(np.array(images.shape) - (mode == "REFLECT"), 0) * (0, 1, 1, 0)
    if ((paddings < 0) | (paddings > most[:, None])).any():
        raise OpError(f"paddings must be from 0 to {most.tolist()} on each side, but are {paddings.tolist()}")
    return convolve(np.pad(images, paddings, "reflect" if mode == "REFLECT" else "symmetric"), filters, sliding=sliding)


def _padded_shape(images: Fact, paddings: Fact, filters: Fact, *, sliding: Sliding) -> Dims:
    batch, *sizes, channels = with_rank(images.dims, 4, "input")
    merge(paddings.dims, (4, 2), "the shape of paddings and its required shape")
    added = [None, None] if paddings.value is None else paddings.value[1:3].sum(1).tolist()
    padded = [None if size is None or more is None else size + more for size, more in zip(sizes, added)]
    return convolve_shape(Fact((batch, *padded, channels)), filters, sliding=sliding)


kernel("FusedPadConv2D")(takes_sliding(_pad_and_convolve))
shape_rule("FusedPadConv2D")(takes_sliding(_padded_shape))


@kernel("FusedResizeAndPadConv2D")
@takes_sliding
def resize_pad_and_convolve(
    images: Array,
    size: Array,
    paddings: Array,
    filters: Array,
    *,
    resize_align_corners: bool,
    mode: str,
    sliding: Sliding,
) -> Array:
    resized = resize_bilinear(images, size, align_corners=resize_align_corners)
    return _pad_and_convolve(resized, paddings, filters, mode=mode, sliding=sliding)


@shape_rule("FusedResizeAndPadConv2D")
@takes_sliding
def resize_pad_and_convolve_shape(images: Fact, size: Fact, paddings: Fact, filters: Fact, *, sliding: Sliding) -> Dims:
    return _padded_shape(Fact(sized_shape(images, size)), paddings, filters, sliding=sliding)
