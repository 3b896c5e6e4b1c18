"""A sliding window's layout and padding, as ONNX states them."""

from typing import Any

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.ops.families.nn.windows import Ints, Sliding


def channels_first(x: Tensor, rank: int, *, already: bool = False) -> Tensor:
    return x.transposed(range(rank) if already else [0, rank - 1, *range(1, rank - 1)])


def channels_back(x: Tensor, rank: int, *, already: bool = False) -> Tensor:
    """Undo `channels_first`."""
    return x.transposed(range(rank) if already else [0, *range(2, rank), 1])


def _spans(taps: Ints, sliding: Sliding) -> list[int]:
    return [(count - 1) * dilation + 1 for count, dilation in zip(taps, sliding.dilations)]


def _padding_varies(images: Tensor, spans: list[int], sliding: Sliding) -> bool:
    axes = zip(images.known_dims()[2:], sliding.strides, spans)
    return any(size is None and 1 not in (stride, span) for size, stride, span in axes)


def has_same_padding(images: Tensor, taps: Ints, sliding: Sliding) -> bool:
    """Whether attributes can state SAME padding for these channels-first images."""
    spans = _spans(taps, sliding)
    # ONNX Runtime's auto_pad ignores dilations, and lets the padding of a short window go negative.
    is_plain = set(sliding.dilations) == {1} and all(span + 1 >= step for span, step in zip(spans, sliding.strides))
    return is_plain or not _padding_varies(images, spans, sliding)


def window_attributes(images: Tensor, taps: Ints, sliding: Sliding) -> dict[str, Any]:
    """Return the attributes of a Conv or a pool over channels-first images."""
    sizes = images.known_dims()[2:]
    if 0 in sizes or 0 in sliding.output_sizes(sizes, taps, must_fit=False):
        raise Refusal("ONNX Runtime rejects a window that does not fit in its input")
    attributes: dict[str, Any] = {"kernel_shape": taps, "strides": sliding.strides}
    if set(sliding.dilations) != {1}:
        attributes["dilations"] = sliding.dilations
    spans = _spans(taps, sliding)
    if sliding.padding == "SAME" and _padding_varies(images, spans, sliding):
        if not has_same_padding(images, taps, sliding):
            raise Refusal("its padding depends on the size of its input, which is unknown; give the inputs a shape")
        return attributes | {"auto_pad": "SAME_UPPER"}
    axes = sliding.over(tuple(size or span for size, span in zip(sizes, spans)), taps).axes
    return attributes | {"pads": [*(axis.before for axis in axes), *(axis.after for axis in axes)]}
