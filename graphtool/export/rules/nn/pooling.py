"""Maximum and average pools."""

from typing import Any

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.sizes import LAST
from graphtool.export.rules.nn._windows import channels_back, channels_first, window_attributes
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Ints, Sliding, sliding_of, spatial_entries, takes_sliding
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

# ONNX Runtime may move or remove these before it looks for a Pad.
_TRANSPARENT = {"Add", "Cast", "Div", "Expand", "Identity", "Mul", "Reshape", "Slice", "Sub", "Transpose"}
_MOST_PASSED = 8


def _apart_from_pad(b: Translator, images: Tensor) -> Tensor:
    """ONNX Runtime merges a Pad into the pool that reads it, after which negative inputs beat the zeros."""
    value = images.source.value
    for _ in range(_MOST_PASSED):
        if value is None or (made := value.producer()) is None or made.op_type not in {"Pad", *_TRANSPARENT}:
            break
        if made.op_type == "Pad":
            return b.op("Max", images, images)
        value = next((each for each in made.inputs if each is not None and each.const_value is None), None)
    return images


def _pool_operands(b: Translator, images: Tensor, ksize: Ints, sliding: Sliding) -> tuple[Tensor, dict[str, Any]]:
    rank, first = sliding.rank, sliding.channels_first
    taps, images = spatial_entries(ksize, rank, first, "ksize"), channels_first(images, rank, already=first)
    attributes = window_attributes(images, taps, sliding)
    if any(pad >= count for pad, count in zip(attributes.get("pads", ()), taps * 2)):
        raise Refusal("ONNX Runtime rejects padding that is as wide as the window")
    return _apart_from_pad(b, images), attributes


def _whole_windows(b: Translator, result: Tensor, images: Tensor, attributes: dict[str, Any]) -> Tensor:
    """Where an image falls short of the window by less than a stride, ONNX Runtime gives one row instead of none."""
    if "pads" not in attributes:
        return result
    taps, pads, strides = attributes["kernel_shape"], attributes["pads"], attributes["strides"]
    least = {axis + 2: count - sum(pads[axis :: len(taps)]) for axis, count in enumerate(taps) if strides[axis] > 1}
    if not (axes := [axis for axis, size in least.items() if size > 1 and images.known_dims()[axis] is None]):
        return result
    ends = b.op("Where", b.shape(images, axes) < [least[axis] for axis in axes], 0, b.constant(LAST, dtypes.int64))
    return b.op("Slice", result, [0] * len(axes), ends, axes)


def pooled(b: Translator, op: str, images: Tensor, ksize: Ints, sliding: Sliding) -> Tensor:
    """Add ONNX's MaxPool or AveragePool."""
    images, attributes = _pool_operands(b, images, ksize, sliding)
    is_short = any(count < stride for count, stride in zip(attributes["kernel_shape"], sliding.strides))
    if op == "AveragePool" and "auto_pad" in attributes and is_short:  # ONNX Runtime would find a negative padding.
        raise Refusal("its padding depends on the size of its input, which is unknown; give the inputs a shape")
    if images.dtype is dtypes.int32 and op == "MaxPool":  # It has no kernel for them, but a float64 holds them all.
        images = images.cast(dtypes.float64)
    result = _whole_windows(b, b.op(op, images, **attributes), images, attributes)
    return channels_back(result, sliding.rank, already=sliding.channels_first)


@onnx_rule("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def pool(
    b: Translator,
    images: Tensor,
    *,
    op: str,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str,
    explicit_paddings: Ints = (),
) -> Tensor:
    if op.startswith("Max") and data_format == "NHWC" and ksize[:3] == (1, 1, 1) and ksize[3] > 1 and strides == ksize:
        runs = b.op("Reshape", images, [0, 0, 0, images.known_size(3) // ksize[3], ksize[3]])
        return b.reduce("ReduceMax", runs, [4])
    sliding = sliding_of(op, strides, padding, (), explicit_paddings, data_format)
    return pooled(b, "MaxPool" if op.startswith("Max") else "AveragePool", images, ksize, sliding)


@onnx_rule("MaxPoolV2")
def max_pool_v2(
    b: Translator, images: Tensor, ksize: Tensor, strides: Tensor, *, op: str, padding: str, data_format: str
) -> Tensor:
    window, steps = (tuple(each.known_value("window").ravel().tolist()) for each in (ksize, strides))
    return pool(b, images, op=op, ksize=window, strides=steps, padding=padding, data_format=data_format)


@onnx_rule("MaxPoolWithArgmax")
@takes_sliding
def max_pool_with_argmax(
    b: Translator, images: Tensor, *, ksize: Ints, sliding: Sliding, include_batch_in_index: bool
) -> tuple[Tensor, Tensor]:
    images, attributes = _pool_operands(b, images, ksize, sliding)
    maxima, found = (_whole_windows(b, x, images, attributes) for x in b.ops("MaxPool", images, count=2, **attributes))
    # Both count through the whole batch, but ONNX with the channels first.
    channels, pixels = b.shape(images, 1), b.shape(images, 2) * b.shape(images, 3)
    plane = found / pixels
    index = (found - plane * pixels) * channels + b.op("Mod", plane, channels)
    if include_batch_in_index:
        index = index + plane / channels * (channels * pixels)
    return channels_back(maxima, 4), channels_back(index, 4)
