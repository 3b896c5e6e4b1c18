"""The floating-point operations of one node. Where TensorFlow's profiler has a count for an op, this is the same."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

from graphtool.opdefs.attrs import Attrs
from graphtool.ops import traits
from graphtool.ops.facts import Fact


class UnknownSize(Exception):
    """The count needs a size that is not known."""


class _Sizes:
    """A node's input or output shapes, each of which must be known in full when it is asked for."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._facts = facts

    def __len__(self) -> int:
        return len(self._facts)

    def __getitem__(self, index: int) -> list[int]:
        dims = self._facts[index].dims
        if dims is None or None in dims:
            raise UnknownSize
        return [size or 0 for size in dims]


_Rule = Callable[[Attrs, _Sizes, _Sizes], int]


def _per_input(cost: int, _attrs: Attrs, inputs: _Sizes, _outputs: _Sizes) -> int:
    return cost * prod(inputs[0])


def _per_output(cost: int, _attrs: Attrs, _inputs: _Sizes, outputs: _Sizes) -> int:
    return cost * prod(outputs[0])


def _reduction(_attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    return max(prod(inputs[0]) - prod(outputs[0]), 0)


def _product(attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    is_transposed = attrs.get("transpose_a") or attrs.get("adj_x")
    return 2 * prod(outputs[0]) * inputs[0][-2 if is_transposed else -1]


def _sparse_product(_attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    return 2 * inputs[1][0] * outputs[0][-1]


def _convolution(slot: int, _attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    return 2 * prod(outputs[0]) * prod(inputs[slot][:-1])


def _depthwise(_attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    return 2 * prod(outputs[0]) * prod(inputs[1][:2])


def _transposed_convolution(_attrs: Attrs, inputs: _Sizes, _outputs: _Sizes) -> int:
    return 2 * prod(inputs[2]) * prod(inputs[1][:-1])


def _filter_gradient(_attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    return 2 * prod(inputs[2]) * prod(outputs[0][:-1])


def _fused(rule: _Rule, attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    """Count a fused op as its parts, so that fusing a graph leaves its count alone."""
    parts = sum(op in ("BiasAdd", "Add") for op in attrs.get("fused_ops", ()))
    return rule(attrs, inputs, outputs) + parts * prod(outputs[0])


def _pool(attrs: Attrs, _inputs: _Sizes, outputs: _Sizes) -> int:
    return int(prod(attrs["ksize"])) * prod(outputs[0])


def _einsum(attrs: Attrs, inputs: _Sizes, outputs: _Sizes) -> int:
    operands, _, result = attrs["equation"].partition("->")
    sizes: dict[str, int] = {}
    for slot, labels in enumerate(operands.split(",")):
        before, _, after = labels.partition("...")
        sizes |= zip(before, inputs[slot])
        sizes |= zip(after[::-1], inputs[slot][::-1])
    summed = [size for label, size in sizes.items() if label not in result]
    if len(inputs) == 1:
        return prod(outputs[0]) * (prod(summed) - 1)
    return prod(outputs[0]) * (2 * prod(summed) if summed else 1)


def _cell(data: int, weights: tuple[int, ...], _attrs: Attrs, inputs: _Sizes, _outputs: _Sizes) -> int:
    """Count a recurrent cell, by its products alone."""
    return 2 * prod(inputs[data][:-1]) * sum(prod(inputs[slot]) for slot in weights)


_RULES: dict[str, _Rule] = {
    **dict.fromkeys(
        ["AssignAdd", "AssignSub", "BiasAdd", "Log", "Mean", "Neg", "Reciprocal", "Square"], partial(_per_input, 1)
    ),
    **dict.fromkeys(
        ["Equal", "Maximum", "Minimum", "Mul", "NotEqual", "Pow", "RealDiv", "Sub"], partial(_per_output, 1)
    ),
    **dict.fromkeys(traits.ADDITIONS | traits.ORDERINGS, partial(_per_output, 1)),
    **dict.fromkeys(["ArgMax", "ArgMin", "BiasAddGrad", "Sum"], _reduction),
    **dict.fromkeys(["AvgPool", "MaxPool"], _pool),
    "Rsqrt": partial(_per_input, 2),
    "RsqrtGrad": partial(_per_output, 4),
    "Softmax": partial(_per_input, 5),
    "SquaredDifference": partial(_per_output, 2),
    "AddN": lambda _attrs, inputs, _outputs: prod(inputs[0]) * (len(inputs) - 1),
    "L2Loss": lambda _attrs, inputs, _outputs: max(3 * prod(inputs[0]) - 1, 0),
    "AvgPoolGrad": lambda attrs, inputs, _outputs: 2 * prod(attrs["ksize"]) * prod(inputs[1]),
    "MaxPoolGrad": lambda attrs, inputs, _outputs: (prod(attrs["ksize"]) + 1) * prod(inputs[1]),
    **dict.fromkeys(traits.MATRIX_PRODUCTS | {"QuantizedMatMul", "SparseMatMul"}, _product),
    **dict.fromkeys(["Conv", "Conv2D", "Conv3D", "QuantizedConv2D"], partial(_convolution, 1)),
    **dict.fromkeys(["DepthwiseConv2dNative", "Dilation2D"], _depthwise),
    **dict.fromkeys(["Conv2DBackpropInput", "Conv3DBackpropInputV2"], _transposed_convolution),
    **dict.fromkeys(["Conv2DBackpropFilter", "Conv3DBackpropFilterV2"], _filter_gradient),
    **dict.fromkeys(["_FusedConv2D", "_FusedConv3D"], partial(_fused, partial(_convolution, 1))),
    "_FusedDepthwiseConv2dNative": partial(_fused, _depthwise),
    "_FusedMatMul": partial(_fused, _product),
    "FusedPadConv2D": partial(_convolution, 2),
    "FusedResizeAndPadConv2D": partial(_convolution, 3),
    "SparseTensorDenseMatMul": _sparse_product,
    "Einsum": _einsum,
    **dict.fromkeys(["BlockLSTM", "BlockLSTMV2"], partial(_cell, 1, (4,))),
    **dict.fromkeys(["CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"], partial(_cell, 0, (3,))),
    "GRUBlockCell": partial(_cell, 0, (2, 3)),
    "LSTMBlockCell": partial(_cell, 0, (3,)),
}


def flops_of(op: str, attrs: Attrs, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> int | None:
    """Return the count, which is 0 for an op without a rule, or None if it needs a size that is unknown."""
    rule = _RULES.get(op)
    try:
        return 0 if rule is None else rule(attrs, _Sizes(inputs), _Sizes(outputs))
    except (UnknownSize, IndexError):  # A broken graph is still inspected.
        return None
