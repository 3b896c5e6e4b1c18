"""A convolution with its bias, and with the ops around it that pad it, dilate it or make it one-dimensional."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from graphtool.export.building.tensors import Source, Tensor
from graphtool.export.fusions import fusion
from graphtool.export.fusions._polynomials import Mismatch
from graphtool.export.rules._loop_roles import final_readers
from graphtool.export.rules.nn.convolution import by_group, convolved
from graphtool.export.rules.nn.pooling import pooled
from graphtool.export.translation import Translator
from graphtool.graph.node import Node, Output
from graphtool.matching.matcher import Match
from graphtool.matching.patterns import capture, op
from graphtool.ops.families.nn._operands import channel_axis
from graphtool.ops.families.nn.windows import Sliding, sliding_of
from graphtool.ops.traits import ADDITIONS
from graphtool.tensors.arrays import Array

_FORWARD = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")
_LAYERS = (*_FORWARD, "Conv", "Conv2DBackpropInput", "Conv3DBackpropInputV2", "Squeeze", "BatchToSpaceND")


@fusion(op({"BiasAdd", *ADDITIONS}, capture("layer", op(_LAYERS)), capture("bias")))
def biased_convolution(b: Translator, match: Match) -> Tensor | None:
    layer, bias = (b.tensor(match.captures[name]) for name in ("layer", "bias"))
    made = _producer(layer)
    if made is None or made.op_type not in ("Conv", "ConvTranspose") or len(made.inputs) > 2 or bias.value is None:
        return None
    if len(final_readers(match.captures["layer"])) > 1:  # Those that only wait for it do not count.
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
    return _named_like(b, replace(layer, source=Source(b.scope, value)), layer)


def _producer(x: Tensor) -> ir.Node | None:
    return None if x.source.value is None else x.source.value.producer()


def _named_like(b: Translator, fused: Tensor, plain: Tensor) -> Tensor:
    """Give the fused node the name that the convolution had by itself."""
    new, old = _producer(fused), _producer(plain)
    if new is not None and old is not None:
        new.name, old.name = old.name, new.name
        new.outputs[0].name = b.unique_name(f"{b.prefix}:0")
    return fused


def _sliding(node: Node) -> Sliding:
    attrs = node.signature.attrs
    dilations, explicit = (tuple(attrs.get(name, ())) for name in ("dilations", "explicit_paddings"))
    return sliding_of(node.op, tuple(attrs["strides"]), attrs["padding"], dilations, explicit, attrs["data_format"])


def _with_more_padding(sliding: Sliding, widths: Array) -> Sliding:
    """`widths` has a row for each spatial axis."""
    if sliding.padding == "SAME" or widths.shape != (sliding.rank - 2, 2) or (widths < 0).any():
        raise Mismatch
    explicit = tuple((before, after) for before, after in (widths + sliding.explicit).tolist())
    return sliding._replace(padding="EXPLICIT", explicit=explicit)


def _without_pad(b: Translator, images: Output, sliding: Sliding) -> tuple[Output, Sliding]:
    """Return the images before a Pad that the window can do itself, if there is one."""
    if images.node.op != "Pad" or sliding.padding == "SAME":
        return images, sliding
    source, paddings = images.node.inputs
    widths, channels = b.tensor(paddings).value, 1 if sliding.channels_first else -1
    if widths is None or len(widths) != sliding.rank or widths[[0, channels]].any():
        return images, sliding
    return source, _with_more_padding(sliding, np.delete(widths, [0, channels], 0))


def _rebuilt(b: Translator, layer: Node, images: Output, sliding: Sliding, flat_axis: int | None = None) -> Tensor:
    """Translate a convolution again, for other images and another window. Its filter may have a needless axis."""
    filters, groups = b.tensor(layer.inputs[1]), None
    if layer.op == "DepthwiseConv2dNative":
        filters, groups = by_group(b, filters), filters.known_size(2)
    if flat_axis is not None:
        filters = b.op("Squeeze", filters, [flat_axis])
    images, sliding = _without_pad(b, images, sliding)
    return convolved(b, b.tensor(images), filters, sliding, groups)


@fusion(op(_FORWARD, "Pad", "*"))
def padded_convolution(b: Translator, match: Match) -> Tensor:
    return _rebuilt(b, match.root, match.root.inputs[0], _sliding(match.root))


def _as_one_dimensional(b: Translator, squeeze: Node) -> tuple[Node, Output, Sliding, int]:
    """Return the layer between an ExpandDims and a Squeeze, its real input and window, and the added spatial axis."""
    layer = squeeze.inputs[0].node
    images, added = layer.inputs[0].node.inputs
    sliding, axis = _sliding(layer), b.tensor(added).known_value("axis").item() % 4
    at = axis - (2 if sliding.channels_first else 1)
    if at not in (0, 1) or [each % 4 for each in squeeze.signature.attrs["squeeze_dims"]] != [axis]:
        raise Mismatch
    if b.tensor(layer.inputs[1]).known_size(at) != 1 or any(sliding.explicit[at]):
        raise Mismatch
    kept = slice(1 - at, 2 - at)
    line = sliding._replace(
        strides=sliding.strides[kept], dilations=sliding.dilations[kept], explicit=sliding.explicit[kept]
    )
    return layer, images, line, at


@fusion("Squeeze(Conv2D|DepthwiseConv2dNative(ExpandDims, *))")
def one_dimensional(b: Translator, match: Match) -> Tensor:
    layer, images, sliding, flat_axis = _as_one_dimensional(b, match.root)
    return _named_like(b, _rebuilt(b, layer, images, sliding, flat_axis), b.tensor(Output(layer)))


@fusion(op("BatchToSpaceND", op(_FORWARD, "SpaceToBatchND", "*"), ...))
@fusion("BatchToSpaceND(Squeeze(Conv2D|DepthwiseConv2dNative(ExpandDims(SpaceToBatchND, *), *)), *, *)")
def dilated(b: Translator, match: Match) -> Tensor | None:
    inner, *after = match.root.inputs
    layer, flat_axis = inner.node, None
    if layer.op == "Squeeze":
        layer, blocks, sliding, flat_axis = _as_one_dimensional(b, layer)
    else:
        blocks, sliding = layer.inputs[0], _sliding(layer)
    images, *before = blocks.node.inputs
    rates, pads, same_rates, crops = (b.tensor(each).known_value("blocks") for each in (*before, *after))
    is_plain = sliding.padding == "VALID" and {*sliding.strides, *sliding.dilations} == {1}
    if not is_plain or sliding.channels_first or rates.tolist() != same_rates.tolist():
        return None
    sliding = _with_more_padding(sliding, pads - crops)._replace(dilations=tuple(rates.tolist()))
    return _named_like(b, _rebuilt(b, layer, images, sliding, flat_axis), b.tensor(inner))


@fusion("MaxPool(Pad(Relu|Relu6, *))")
def padded_maximum(b: Translator, match: Match) -> Tensor:
    """A border of zeros changes no maximum of values that are not negative."""
    images, sliding = _without_pad(b, match.root.inputs[0], _sliding(match.root))
    return pooled(b, "MaxPool", b.tensor(images), tuple(match.root.signature.attrs["ksize"]), sliding)
