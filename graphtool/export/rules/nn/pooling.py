"""Maximum and average pools."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.nn._windows import channels_back, channels_first, window_attributes
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Ints, sliding_of, spatial_entries
from graphtool.ops.registry import onnx_rule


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
    sliding = sliding_of(op, strides, padding, (), explicit_paddings, data_format)
    rank, first = sliding.rank, sliding.channels_first
    taps, images = spatial_entries(ksize, rank, first, "ksize"), channels_first(images, rank, already=first)
    attributes = window_attributes(images, taps, sliding)
    if any(pad >= count for pad, count in zip(attributes.get("pads", ()), taps * 2)):
        raise Refusal("ONNX Runtime rejects padding that is as wide as the window")
    return channels_back(
        b.op("MaxPool" if op.startswith("Max") else "AveragePool", images, **attributes), rank, already=first
    )


@onnx_rule("MaxPoolV2")
def max_pool_v2(
    b: Translator, images: Tensor, ksize: Tensor, strides: Tensor, *, op: str, padding: str, data_format: str
) -> Tensor:
    window, steps = (tuple(each.known_value("window").ravel().tolist()) for each in (ksize, strides))
    return pool(b, images, op=op, ksize=window, strides=steps, padding=padding, data_format=data_format)
