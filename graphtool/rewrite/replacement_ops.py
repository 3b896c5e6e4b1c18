"""Replacing the ops that TensorFlow has removed with those that took over."""

from collections.abc import Callable

from graphtool.graph.node import Node, Output
from graphtool.ops.traits import FORWARDERS
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.driver import apply_rules
from graphtool.rewrite.rules import Become, Rule, as_op
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes

_UNBATCHED = """
    Cholesky CholeskyGrad FFT FFT2D FFT3D IFFT IFFT2D IFFT3D MatrixBandPart MatrixDeterminant MatrixDiag MatrixDiagPart
    MatrixInverse MatrixSetDiag MatrixSolve MatrixSolveLs MatrixTriangularSolve SelfAdjointEigV2 Svd
"""
_ARRAY_VERBS = ("", "Close", "Concat", "Gather", "Grad", "Read", "Scatter", "Size", "Split", "Write")
# These take the same inputs and attrs.
_RENAMED = {**{f"Batch{op}": op for op in _UNBATCHED.split()}, "PlaceholderV2": "Placeholder"}
# The newer ops pass a resource where these passed a string, so all the ops of one array change, removed or not.
_ARRAYS = {f"TensorArray{verb}V2": f"TensorArray{verb}V3" for verb in _ARRAY_VERBS}

Replace = Callable[[Node, Walk], Become | None]


def replace_removed_ops(draft: Draft) -> None:
    ops = {node.op for body in draft.bodies() for node in body if _is_removed(node)}
    rules = [
        Rule(f"replaced the removed op {op}", [op], _REPLACEMENTS[op]) for op in sorted(ops & _REPLACEMENTS.keys())
    ]
    if not ops.isdisjoint(_ARRAYS):
        carriers = {*_ARRAYS, *FORWARDERS}
        rules.append(Rule("moved to TensorArrayV3", carriers, _array_op))
    apply_rules(draft, rules)


def _is_removed(node: Node) -> bool:
    spec = node.spec
    return spec is not None and spec.removed_in is not None and node.graph.versions.producer >= spec.removed_in


def _array_op(node: Node, _walk: Walk) -> Become | None:
    if node.op in _ARRAYS:
        return as_op(node, _ARRAYS[node.op])
    if node.inputs[0].dtype is dtypes.resource and node.attrs.get("T") is dtypes.string:
        return as_op(node, node.op, T=dtypes.resource)
    return None


def _global_batch_norm(node: Node, walk: Walk) -> Become:
    """Plain arithmetic takes every dtype that the op took, and `optimize` folds it."""
    (data, mean, variance, beta, gamma), attrs = node.inputs, node.signature.attrs

    def computed(op: str, *inputs: Output) -> Output:
        return walk.add(node, op, op, inputs, {"T": attrs["T"]}, node.control_inputs)

    epsilon = walk.constant(node, "epsilon", attrs["variance_epsilon"], attrs["T"])
    scale = computed("Rsqrt", computed("Add", variance, epsilon))
    scale = computed("Mul", scale, gamma) if attrs["scale_after_normalization"] else scale
    return as_op(node, "Add", [computed("Mul", data, scale), computed("Sub", beta, computed("Mul", mean, scale))])


def _top_k(node: Node, walk: Walk) -> Become:
    return as_op(node, "TopKV2", [*node.inputs, walk.constant(node, "k", node.attrs["k"], dtypes.int32)])


def _audio_summary(node: Node, walk: Walk) -> Become:
    rate = walk.constant(node, "sample_rate", node.attrs["sample_rate"], dtypes.float32)
    return as_op(node, "AudioSummaryV2", [*node.inputs, rate])


def _adjust_contrast(node: Node, walk: Walk) -> Become:
    images, factor, lowest, highest = node.inputs
    floats = {"T": dtypes.float32}
    images = walk.add(node, "Cast", "Cast", [images], {"SrcT": node.attrs["T"], "DstT": dtypes.float32})
    adjusted = walk.add(node, "AdjustContrastv2", "AdjustContrastv2", [images, factor], floats)
    return Become("Maximum", [walk.add(node, "Minimum", "Minimum", [adjusted, highest], floats), lowest], floats)


def _convolution_gradient(slot: int) -> Replace:
    """Return a rule that gives a convolution's gradient its V2 op.

    The replacement op takes only the shape of the tensor in this slot.
    """

    def replace(node: Node, walk: Walk) -> Become:
        inputs = list(node.inputs)
        inputs[slot] = walk.add(node, "Shape", "Shape", [inputs[slot]], {"T": node.attrs["T"]})
        return as_op(node, f"{node.op}V2", inputs)

    return replace


def _quantize_and_dequantize(node: Node, walk: Walk) -> Become:
    attrs = node.signature.attrs
    bounds = [walk.constant(node, name, attrs[name], attrs["T"]) for name in ("input_min", "input_max")]
    return as_op(node, "QuantizeAndDequantizeV2", [*node.inputs, *bounds])


_REPLACEMENTS: dict[str, Replace] = {
    **dict.fromkeys(_RENAMED, lambda node, _walk: as_op(node, _RENAMED[node.op])),
    "AdjustContrast": _adjust_contrast,
    "AudioSummary": _audio_summary,
    "BatchNormWithGlobalNormalization": lambda node, walk: (
        _global_batch_norm(node, walk) if node.attrs["T"].is_floating else None
    ),
    "Conv3DBackpropFilter": _convolution_gradient(1),
    "Conv3DBackpropInput": _convolution_gradient(0),
    "QuantizeAndDequantize": _quantize_and_dequantize,
    "RandomPoisson": lambda node, _walk: as_op(node, "RandomPoissonV2", R=node.attrs["dtype"]),
    "TopK": _top_k,
}
