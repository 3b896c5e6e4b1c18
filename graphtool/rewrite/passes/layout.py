"""Turning channels-first layers, which TensorFlow's CPU kernels mostly refuse, into channels-last ones.

Each converted node ends in a Transpose back, under its own name. The next layer reads what went into that Transpose,
so only those at the ends of a run of layers stay.
"""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from graphtool.graph.node import Node, Output
from graphtool.ops.traits import BINARY, ELEMENTWISE, FUSED_BATCH_NORMS, IDENTITIES
from graphtool.rewrite.rules import Become, Forward, declared_attrs, rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes

_LAST = {"NCHW": "NHWC", "NCDHW": "NDHWC"}
# The slot of each op's image.
_LAYERS = {
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative", "BiasAdd", "DepthToSpace", "SpaceToDepth"), 0),
    **dict.fromkeys(("AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D", "MaxPoolV2", *FUSED_BATCH_NORMS), 0),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"), 2),
}
_CHANGE = "turned NCHW into NHWC"


class _Converted(dict[Output, tuple[Output, int]]):
    """For a channels-first tensor, its channels-last version and its rank."""


@rule(_CHANGE, _LAYERS)
def convert_layer(node: Node, walk: Walk) -> Become | Forward | None:
    """Make a layer channels-last. Not a BiasAdd of unknown rank."""
    attrs, slot = node.signature.attrs, _LAYERS[node.op]
    if attrs["data_format"] not in _LAST:
        return None
    image, rank = node.inputs[slot], len(attrs["data_format"])
    if node.op == "BiasAdd":
        known = walk.state(_Converted).get(image)
        rank = known[1] if known else len(walk.shape(image) or ())
    lists = [name for name in ("strides", "ksize", "dilations") if name in attrs]
    if rank < 3 or any(len(attrs[name]) != rank for name in lists):
        return None
    order, inputs = _to_last(rank), list(node.inputs)
    changed: dict[str, Any] = {name: [attrs[name][axis] for axis in order] for name in lists}
    if len(paddings := attrs.get("explicit_paddings", ())) == 2 * rank:
        changed["explicit_paddings"] = [paddings[2 * axis + side] for axis in order for side in (0, 1)]
    inputs[slot] = _channels_last(image, rank, node, walk)
    for vector in (0,) if slot else (1, 2) if node.op == "MaxPoolV2" else ():  # Sizes and strides given as tensors.
        inputs[vector] = _permuted_vector(inputs[vector], order, node, walk)
    return _replaced(node, walk, rank, inputs, changed | {"data_format": _LAST[attrs["data_format"]]})


@rule(_CHANGE, ELEMENTWISE | (IDENTITIES - {"IdentityN"}) | {"AddN", "ConcatV2", "Pad"})
def follow_layout(node: Node, walk: Walk) -> Become | Forward | None:
    """Make an op between layers channels-last too.

    Only where the other operands are channels-last already, or constant.
    """
    converted = walk.state(_Converted)
    data = node.inputs[:-1] if node.op in ("ConcatV2", "Pad") else node.inputs
    ranks = {converted[tensor][1] for tensor in data if tensor in converted}
    if len(ranks) != 1:
        return None
    order = _to_last(rank := ranks.pop())
    constants = {}
    for slot, tensor in enumerate(node.inputs):
        if slot < len(data) and tensor in converted:
            continue
        if (value := walk.value(tensor)) is None or value.ndim > rank:
            return None
        if slot < len(data):
            moved = value.reshape((1,) * (rank - value.ndim) + value.shape).transpose(order)
            # Grappler takes an addend of full rank after a BiasAdd for an image, and swaps the two.
            constants[slot] = moved.reshape([*dropwhile((1).__eq__, moved.shape)]) if node.op in BINARY else moved
        elif node.op == "Pad" and value.shape == (rank, 2):
            constants[slot] = value[order]
        elif node.op == "ConcatV2" and value.shape == () and -rank <= value < rank:
            constants[slot] = value.dtype.type(order.index(int(value) % rank))
        else:
            return None
    inputs = [
        walk.constant(node, "operand", constants[slot], tensor.dtype, walk.waits_of(tensor))
        if slot in constants
        else converted[tensor][0]
        for slot, tensor in enumerate(node.inputs)
    ]
    return _replaced(node, walk, rank, inputs, {})


def _to_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def _to_first(rank: int) -> list[int]:
    return [0, rank - 1, *range(1, rank - 1)]


def _transposing(tensor: Output, order: Sequence[int], beside: Node, walk: Walk) -> Become:
    waits = [walk.anchor(tensor)] if walk.is_routed(tensor.node) else []
    inputs = [tensor, walk.constant(beside, "perm", order, dtypes.int32, waits)]
    return Become("Transpose", inputs, {"T": tensor.dtype.base, "Tperm": dtypes.int32})


def _channels_last(image: Output, rank: int, reader: Node, walk: Walk) -> Output:
    converted, source = walk.state(_Converted), image.node
    if image in converted:
        return converted[image][0]
    if walk.is_plain(source) and (match := walk.matcher.match("Transpose(image=*, order=Const)", source)):
        order = walk.value(match.captures["order"])
        if order is not None and order.tolist() == _to_first(rank):
            return match.captures["image"]
    return walk.add(reader, "to_nhwc", *_transposing(image, _to_last(rank), reader, walk))


def _permuted_vector(vector: Output, order: list[int], reader: Node, walk: Walk) -> Output:
    value = walk.value(vector)
    if value is not None and value.ndim == 1:  # Sizes may be given for the spatial axes alone.
        permuted = value[order] if len(value) == len(order) else value
        return walk.constant(reader, "sizes", permuted, vector.dtype, walk.waits_of(vector))
    waits = [walk.anchor(vector)] if walk.is_routed(vector.node) else []
    indices = walk.constant(reader, "perm", order, dtypes.int32, waits)
    return walk.add(reader, "sizes", "Gather", [vector, indices], {"Tparams": vector.dtype, "Tindices": dtypes.int32})


def _replaced(node: Node, walk: Walk, rank: int, inputs: list[Output], changed: dict[str, Any]) -> Become | Forward:
    last = walk.add(node, "nhwc", node.op, inputs, declared_attrs(node) | changed, node.control_inputs)
    back, converted = _transposing(last, _to_first(rank), node, walk), walk.state(_Converted)
    converted[Output(node)] = last, rank
    if not any(map(walk.is_used, node.outputs[1:])):
        return back
    converted[image := walk.add(node, "to_nchw", *back)] = last, rank
    return Forward([image, *last.node.outputs[1:]])
