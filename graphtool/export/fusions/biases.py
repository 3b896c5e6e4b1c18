"""A convolution with its bias."""

from dataclasses import replace

from graphtool.export.building.tensors import Source, Tensor
from graphtool.export.fusions import fusion
from graphtool.export.translation import Translator
from graphtool.matching.matcher import Match
from graphtool.matching.patterns import capture, op
from graphtool.ops.families.nn._operands import channel_axis

_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "Conv3DBackpropInputV2")


@fusion(op({"BiasAdd", "Add", "AddV2"}, capture("layer", op(_CONVOLUTIONS, exclusive=True)), capture("bias")))
def biased_convolution(b: Translator, match: Match) -> Tensor | None:
    layer, bias = (b.tensor(match.captures[name]) for name in ("layer", "bias"))
    made = None if layer.source.value is None else layer.source.value.producer()
    if made is None or made.op_type not in ("Conv", "ConvTranspose") or len(made.inputs) > 2 or bias.value is None:
        return None
    rank, dims = len(layer.known_dims()), bias.value.shape
    if channel_axis(match.root.attrs.of_kind("data_format", "string", "NHWC")) == 1:
        dims += (1,) * (rank - 2)
    channels = (layer.permutation or range(rank)).index(1)
    wanted = tuple(size if axis == channels else 1 for axis, size in enumerate(layer.known_dims()))
    if (1,) * (rank - len(dims)) + dims != wanted:
        return None
    attributes = {name: each.value for name, each in made.attributes.items()}
    (value,) = b.emit(made.op_type, [*made.inputs, b.value_of(b.constant(bias.value.ravel()))], 1, attributes)
    return replace(layer, source=Source(b.scope, value))
