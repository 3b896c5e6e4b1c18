"""The fused ops that TensorFlow's optimizer writes: a convolution or product, then the steps in `fused_ops`."""

from collections.abc import Callable, Sequence
from math import pi, sqrt

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.math.products import mat_mul
from graphtool.export.rules.nn import activations
from graphtool.export.rules.nn.convolution import by_group, convolved
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Sliding, takes_sliding
from graphtool.ops.registry import onnx_rule
from graphtool.ops.traits import FUSED_STEP_ARGUMENTS

GELU_CUBIC = 0.044715


def gelu(b: Translator, x: Tensor, *, approximate: bool) -> Tensor:
    """Add a Gelu or, in an opset without one, the ops that ONNX Runtime fuses into its own."""
    if b.opset >= 20:
        return b.op("Gelu", x, approximate="tanh" if approximate else None)
    if approximate:
        return x * 0.5 * (b.op("Tanh", (x + b.op("Pow", x, 3.0) * GELU_CUBIC) * sqrt(2 / pi)) + 1)
    return x * (b.op("Erf", x / sqrt(2)) + 1) * 0.5


_ACTIVATIONS: dict[str, Callable[[Translator, Tensor], Tensor]] = {
    "Identity": lambda b, x: x,
    "Relu": activations.relu,
    "Relu6": activations.relu6,
    "Elu": activations.elu,
    "Tanh": lambda b, x: b.op("Tanh", x),
    "Sigmoid": lambda b, x: b.op("Sigmoid", x),
    "GeluExact": lambda b, x: gelu(b, x, approximate=False),
    "GeluApproximate": lambda b, x: gelu(b, x, approximate=True),
    "_FusedHardSwish": lambda b, x: x * b.op("HardSigmoid", x, alpha=1 / 6, beta=0.5),
    "_MklSwish": lambda b, x: x * b.op("Sigmoid", x),
}
_ARGUMENT_COUNTS = FUSED_STEP_ARGUMENTS | dict.fromkeys(_ACTIVATIONS, 0)


def _finished(
    b: Translator, x: Tensor, steps: Sequence[str], args: list[Tensor], spatial: int, epsilon: float, alpha: float
) -> Tensor:
    """Apply the steps. `spatial` axes follow that of the channels."""
    if unknown := [step for step in steps if step not in _ARGUMENT_COUNTS or step == "Prelu"]:
        raise Refusal(f"its fused step {unknown[0]!r} is unknown")
    if len(args) != sum(_ARGUMENT_COUNTS[step] for step in steps):
        raise Refusal("its fused steps take other arguments")
    rest = iter(args)

    def per_channel() -> Tensor:
        return b.op("Reshape", next(rest).cast(x.dtype), [-1, *[1] * spatial])

    for step in steps:
        if step == "BiasAdd":
            x = x + per_channel()
        elif step == "Add":
            x = x + next(rest)
        elif step == "FusedBatchNorm":
            scale, offset, mean, variance = (per_channel() for _ in range(4))
            x = (x - mean) * (scale / b.op("Sqrt", variance + epsilon)) + offset
        else:
            x = activations.leaky_relu(b, x, alpha=alpha) if step == "LeakyRelu" else _ACTIVATIONS[step](b, x)
    return x


@onnx_rule("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
@takes_sliding
def fused_convolution(
    b: Translator,
    images: Tensor,
    filters: Tensor,
    args: list[Tensor],
    *_host_args: list[Tensor],
    sliding: Sliding,
    fused_ops: Sequence[str],
    epsilon: float,
    leakyrelu_alpha: float,
    filter_format: str = "HWIO",
) -> Tensor:
    if filter_format != "HWIO":
        raise Refusal(f"the filter format {filter_format} is for GPUs only")
    if "Depthwise" in b.node.op:
        result = convolved(b, images, by_group(b, filters), sliding, filters.known_size(2))
    else:
        result = convolved(b, images, filters, sliding, None)
    spatial = sliding.rank - 2 if sliding.channels_first else 0
    return _finished(b, result, fused_ops, args, spatial, epsilon, leakyrelu_alpha)


@onnx_rule("_FusedMatMul")
def fused_product(
    b: Translator,
    x: Tensor,
    y: Tensor,
    args: list[Tensor],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: Sequence[str],
    epsilon: float,
    leakyrelu_alpha: float,
) -> Tensor:
    product = mat_mul(b, x, y, op="MatMul", transpose_a=transpose_a, transpose_b=transpose_b)
    return _finished(b, product, fused_ops, args, 0, epsilon, leakyrelu_alpha)
