"""Convolutions, and their transposes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.nn._windows import channels_back, channels_first, has_same_padding, window_attributes
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Ints, Sliding, takes_sliding
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


def _filter_sizes(filters: Tensor, rank: int) -> Ints:
    if filters.dims is None or None in filters.dims or 0 in filters.dims or len(filters.dims) != rank:
        raise Refusal("the shape of its filter must be known, and not empty")
    return tuple(filter(None, filters.dims))


def _filters_first(filters: Tensor, rank: int) -> Tensor:
    return filters.transposed([rank - 1, rank - 2, *range(rank - 2)])


def by_group(b: Translator, filters: Tensor) -> Tensor:
    """Return depthwise filters as those of a convolution with one group per channel."""
    *taps, channels, multiplier = filters.transposed(range(4)).known_dims()
    outputs = channels and multiplier and channels * multiplier
    return b.op("Reshape", filters, [0, 0, 1, outputs or -1]).with_dims((*taps, 1, outputs))


def _padded_at_run_time(b: Translator, images: Tensor, filters: Tensor, sliding: Sliding) -> Tensor:
    """Return channels-first images with the border that SAME padding gives them."""
    spatial, strides = range(2, sliding.rank), np.array(sliding.strides)
    sizes, spans = b.shape(images, spatial), (b.shape(filters, spatial) - 1) * np.array(sliding.dilations) + 1
    needed = b.op("Max", (sizes - 1) / strides * strides + spans - sizes, 0)
    return b.op("Pad", images, b.vector(0, 0, before := needed / 2, 0, 0, needed - before))


def convolved(b: Translator, images: Tensor, filters: Tensor, sliding: Sliding, groups: int | None) -> Tensor:
    """Add a Conv of any rank. Without `groups`, they follow from the channels of the images."""
    rank, first = sliding.rank, sliding.channels_first
    images, filters = channels_first(images, rank, already=first), _filters_first(filters, rank)
    _, depth, *taps = filters.known_dims()
    if 0 in filters.known_dims():
        raise Refusal("its filter is empty")
    if not groups and depth is None and rank != 5:  # Only in three dimensions does TensorFlow have no groups.
        raise Refusal("the depth of its filter must be known")
    if not groups:  # Unknown channels that are not `depth` fail.
        groups = (images.known_dims()[1] or depth) // depth if depth else 1
    if None in taps or (sliding.padding == "SAME" and not has_same_padding(images, tuple(filter(None, taps)), sliding)):
        images = _padded_at_run_time(b, images, filters, sliding) if sliding.padding == "SAME" else images
        pads = np.transpose(sliding.explicit).ravel().tolist()
        attributes = {"strides": sliding.strides, "dilations": sliding.dilations, "pads": pads}
    else:
        attributes = window_attributes(images, tuple(filter(None, taps)), sliding)
    return channels_back(b.op("Conv", images, filters, group=groups, **attributes), rank, already=first)


@onnx_rule("Conv2D", "Conv3D")
@takes_sliding
def convolve(b: Translator, images: Tensor, filters: Tensor, *, sliding: Sliding) -> Tensor:
    return convolved(b, images, filters, sliding, None)


@onnx_rule("DepthwiseConv2dNative")
@takes_sliding
def convolve_depthwise(b: Translator, images: Tensor, filters: Tensor, *, sliding: Sliding) -> Tensor:
    return convolved(b, images, by_group(b, filters), sliding, filters.known_size(2))


@onnx_rule("Conv")
@takes_sliding
def convolve_batches(b: Translator, images: Tensor, filters: Tensor, *, sliding: Sliding, batch_dims: int) -> Tensor:
    if batch_dims == 1:
        return convolved(b, images, filters, sliding, None)
    dims = images.known_dims()
    batches, rest = b.shape(images, range(batch_dims)), b.shape(images, range(batch_dims, len(dims)))
    flat = b.op("Reshape", images, b.vector(b.reduce("ReduceProd", batches, [0]), rest), allowzero=1)
    result = convolved(b, flat.with_dims((None, *dims[batch_dims:])), filters, sliding, None)
    return b.op("Reshape", result, b.vector(batches, b.shape(result, range(1, sliding.rank))), allowzero=1)


def _transposed_convolution(
    b: Translator, sizes: Tensor, filters: Tensor, gradient: Tensor, sliding: Sliding, groups: int | None
) -> Tensor:
    rank, first = sliding.rank, sliding.channels_first
    *taps, depth, _ = _filter_sizes(filters, rank)
    entries = sizes.fact.entries()
    if entries is None:
        raise Refusal("the length of its input_sizes is unknown")
    spatial = list(range(rank - 2) if len(entries) < rank else range(2, rank) if first else range(1, rank - 1))
    groups = groups or ((entries[1 if first else -1] if len(entries) == rank else None) or depth) // depth
    spans = np.array([(count - 1) * dilation + 1 for count, dilation in zip(taps, sliding.dilations)])
    strides, gradient = np.array(sliding.strides), channels_first(gradient, rank, already=first)

    def spread(pads: Sequence[int] | None, extra: Sequence[int]) -> Tensor:
        window: dict[str, Any] = {"kernel_shape": taps, "strides": sliding.strides, "dilations": sliding.dilations}
        weights = _filters_first(filters, rank)
        return b.op("ConvTranspose", gradient, weights, group=groups, pads=pads, output_padding=extra, **window)

    if 0 in (*entries, *gradient.known_dims()):
        raise Refusal("ONNX Runtime rejects an empty ConvTranspose")
    if None not in (wanted := [entries[axis] for axis in spatial]):
        axes = sliding.over(tuple(filter(None, wanted)), tuple(taps)).axes
        beyond = [(a.outputs - 1) * a.stride + int(span) - a.before - a.size for a, span in zip(axes, spans)]
        result = spread([*(a.before for a in axes), *(max(n, 0) for n in beyond)], [max(-n, 0) for n in beyond])
    else:  # Make all that the sizes can ask for, and cut it down.
        size = b.op("Gather", sizes.cast(dtypes.int64), spatial)
        start = b.constant([before for before, _ in sliding.explicit])
        if sliding.padding == "SAME":
            start = b.op("Max", (size - 1) / strides * strides + spans - size, 0) / 2
        result = b.op("Slice", spread(None, (strides - 1).tolist()), start, start + size, list(range(2, rank)))
    return channels_back(result, rank, already=first)


@onnx_rule("Conv2DBackpropInput", "Conv3DBackpropInputV2")
@takes_sliding
def convolve_transposed(b: Translator, sizes: Tensor, filters: Tensor, gradient: Tensor, *, sliding: Sliding) -> Tensor:
    return _transposed_convolution(b, sizes, filters, gradient, sliding, None)


@onnx_rule("DepthwiseConv2dNativeBackpropInput")
@takes_sliding
def depthwise_transposed(
    b: Translator, sizes: Tensor, filters: Tensor, gradient: Tensor, *, sliding: Sliding
) -> Tensor:
    return _transposed_convolution(b, sizes, by_group(b, filters), gradient, sliding, _filter_sizes(filters, 4)[2])
