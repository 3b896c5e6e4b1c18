"""Folding a constant scale and shift per channel into the convolution or product before it."""

from typing import NamedTuple

import numpy as np

from graphtool.graph.node import Node, Output
from graphtool.matching.batch_norm import STATISTICS, batch_norm, is_training
from graphtool.matching.matcher import Match
from graphtool.matching.patterns import capture, op
from graphtool.ops.affine import merged_affine
from graphtool.ops.traits import ADDITIONS, FUSED_BATCH_NORMS
from graphtool.rewrite.budget import within_budget
from graphtool.rewrite.rules import Become, declared_attrs, pattern_rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array

_RANKS = {"MatMul": 2, "Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5}
_CHANGE = "folded batch norms"

_PRODUCT = op(_RANKS, "*", "Const", where=Node.find_signature, exclusive=True)
_LAYER = op("BiasAdd", _PRODUCT, "Const", optional=True, where=Node.find_signature, exclusive=True)


class _Layer(NamedTuple):
    """A convolution or product with constant weights, perhaps with a constant bias, that only one node reads."""

    product: Node
    weights: Array
    bias: Array | None
    constants: list[Output]
    waits: list[Node]

    @property
    def channels(self) -> int:
        if self.product.op == "DepthwiseConv2dNative":
            return int(self.weights.shape[2] * self.weights.shape[3])
        return int(self.weights.shape[0 if self.product.attrs.get("transpose_b") else -1])

    def per_channel(self, operand: Array) -> Array | None:
        """Return an operand of a broadcasting op as a vector, if it varies by channel only."""
        rank = _RANKS[self.product.op]
        shape = [1] * (rank - operand.ndim) + list(operand.shape)
        if len(shape) > rank or shape.pop(1 if _is_channels_first(self.product) else -1) not in (1, self.channels):
            return None
        return np.broadcast_to(operand.ravel(), self.channels) if set(shape) == {1} else None


@pattern_rule(_CHANGE, batch_norm(_LAYER, *["Const"] * 4))
def fold_batch_norm(match: Match, walk: Walk) -> Become | None:
    """Fold a batch norm into its layer. Not in training mode, nor where its statistics are used elsewhere."""
    node, layer = match.root, _layer_of(match, walk)
    attrs = node.signature.attrs
    if layer is None or is_training(node) or any(map(walk.is_used, node.outputs[1:])):
        return None
    values = [walk.value(match.captures[name]) for name in STATISTICS]
    vectors = [value.astype(np.float64) for value in values if value is not None and value.shape == (layer.channels,)]
    if len(vectors) != 4 or _is_channels_first(node) != _is_channels_first(layer.product):
        return None
    gamma, beta, mean, variance = vectors
    gamma = gamma if attrs.get("scale_after_normalization", True) else np.ones_like(gamma)
    epsilon = attrs["epsilon" if node.op in FUSED_BATCH_NORMS else "variance_epsilon"]
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + epsilon)
        return _folded(node, walk, layer, node.inputs[1:], scale, beta - mean * scale)


@pattern_rule(_CHANGE, op(("Mul", *ADDITIONS), _LAYER, capture("operand", "Const")))
def fold_scale_or_shift(match: Match, walk: Walk) -> Become | None:
    """Fold the Mul or the Add of an unfused batch norm into its layer. A lone Add is a bias already."""
    node, layer = match.root, _layer_of(match, walk)
    if layer is None:
        return None
    value = walk.value(operand := match.captures["operand"])
    if value is None or (vector := layer.per_channel(value)) is None:
        return None
    with np.errstate(all="ignore"):
        if node.op == "Mul":
            return _folded(node, walk, layer, (operand,), vector.astype(np.float64), None)
        return None if layer.bias is None else _folded(node, walk, layer, (operand,), None, vector)


def _is_channels_first(node: Node) -> bool:
    return bool(node.attrs.of_kind("data_format", "string", "").startswith("NC"))


def _layer_of(match: Match, walk: Walk) -> _Layer | None:
    if Output(match.inner[0]).dtype not in (dtypes.float32, dtypes.float64):
        return None
    chain, product = match.inner, match.inner[-1]
    constants = [node.inputs[1] for node in chain]
    *biases, weights = map(walk.value, constants)
    if weights is None or weights.ndim != _RANKS[product.op] or len(set(map(_is_channels_first, chain))) > 1:
        return None
    layer = _Layer(product, weights, biases[0] if biases else None, constants, match.waits)
    return layer if all(bias is not None and bias.shape == (layer.channels,) for bias in biases) else None


def _folded(
    node: Node, walk: Walk, layer: _Layer, operands: tuple[Output, ...], scale: Array | None, shift: Array | None
) -> Become | None:
    product, dtype = layer.product, Output(layer.product).dtype
    step = (1.0 if scale is None else scale), (0.0 if shift is None else shift)
    if (merged := merged_affine((1.0, 0.0 if layer.bias is None else layer.bias), step)) is None:
        return None
    shift = shift if layer.bias is None else merged[1]
    weights = None
    if scale is not None:
        scaled = within_budget(walk.draft, layer.weights.nbytes, lambda: _scaled_weights(layer, scale))
        if scaled is None:
            return None
        weights = scaled.astype(dtype.numpy)
    bias = None if shift is None else shift.astype(dtype.numpy)
    if not all(np.isfinite(array).all() for array in (weights, bias) if array is not None):
        return None
    result, waits = Output(product), walk.waits_of(*layer.constants, *operands)
    if weights is not None:
        inputs = [product.inputs[0], walk.constant(node, "weights", weights, dtype, waits)]
        if bias is None:
            return Become(product.op, inputs, declared_attrs(product), layer.waits)
        result = walk.add(node, product.op, product.op, inputs, declared_attrs(product), product.control_inputs)
    attrs = {"T": dtype, "data_format": "NCHW" if _is_channels_first(product) else "NHWC"}
    return Become("BiasAdd", [result, walk.constant(node, "bias", bias, dtype, waits)], attrs, layer.waits)


def _scaled_weights(layer: _Layer, scale: Array) -> Array:
    if layer.product.op == "DepthwiseConv2dNative":
        scale = scale.reshape(layer.weights.shape[2:])
    scaled: Array = layer.weights * (scale[:, None] if layer.product.attrs.get("transpose_b") else scale)
    return scaled
