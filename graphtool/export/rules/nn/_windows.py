"""A sliding window's layout and padding, as ONNX states them."""

from typing import Any

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.ops.families.nn.windows import Ints, Sliding


def channels_first(x: Tensor, rank: int, *, already: bool = False) -> Tensor:
    return x.transposed(range(rank) if already else [0, rank - 1, *range(1, rank - 1)])


def channels_back(x: Tensor, rank: int, *, already: bool = False) -> Tensor:
    """Undo `channels_first`."""
    return x.transposed(range(rank) if already else [0, *range(2, rank), 1])


def window_attributes(images: Tensor, taps: Ints, sliding: Sliding) -> dict[str, Any]:
    """Return the attributes of a Conv or a pool over channels-first images."""
    sizes = images.known_dims()[2:]
    if 0 in sizes or 0 in sliding.output_sizes(sizes, taps, must_fit=False):
        raise Refusal("ONNX Runtime rejects a window that does not fit in its input")
    attributes: dict[str, Any] = {"kernel_shape": taps, "strides": sliding.strides}
    if set(sliding.dilations) != {1}:
        attributes["dilations"] = sliding.dilations
    spans = [(count - 1) * dilation + 1 for count, dilation in zip(taps, sliding.dilations)]
    varying = [size is None and 1 not in (stride, span) for size, stride, span in zip(sizes, sliding.strides, spans)]
    if sliding.padding == "SAME" and any(varying):
        # ONNX Runtime ignores dilations here, and lets the padding of a short window go negative.
        if "dilations" in attributes or any(span + 1 < stride for span, stride in zip(spans, sliding.strides)):
            raise Refusal("its padding depends on the size of its input, which is unknown; give the inputs a shape")
        return attributes | {"auto_pad": "SAME_UPPER"}
    axes = sliding.over(tuple(size or span for size, span in zip(sizes, spans)), taps).axes
    return attributes | {"pads": [*(axis.before for axis in axes), *(axis.after for axis in axes)]}
