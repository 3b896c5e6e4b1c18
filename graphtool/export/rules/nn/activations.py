"""Activation functions, softmax and adding a bias, and their gradients."""

from collections.abc import Callable

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.math.unary import expm1, in_float32, log1p
from graphtool.export.translation import Translator
from graphtool.ops.families.nn._operands import channel_axis
from graphtool.ops.families.nn.activations import SELU_SCALE, SELU_SCALED_ALPHA
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("Relu")
def relu(b: Translator, x: Tensor) -> Tensor:
    return b.op("Relu", x) if x.dtype.is_floating else b.op("Max", x, 0)


@onnx_rule("Relu6")
def relu6(b: Translator, x: Tensor) -> Tensor:
    return b.op("Clip", x, 0, 6)


@onnx_rule("LeakyRelu")
def leaky_relu(b: Translator, x: Tensor, *, alpha: float) -> Tensor:
    if x.dtype is dtypes.float64:
        return b.op("Where", x > 0, x, x * alpha)
    return b.op("LeakyRelu", x, alpha=alpha)


# ONNX Runtime has the next four in float32 only.
@onnx_rule("Elu")
def elu(b: Translator, x: Tensor) -> Tensor:
    return b.op("Where", x < 0, expm1(b, x), x) if x.dtype is dtypes.float64 else b.op("Elu", x)


@onnx_rule("Selu")
def selu(b: Translator, x: Tensor) -> Tensor:
    if x.dtype is dtypes.float64:
        return b.op("Where", x < 0, SELU_SCALED_ALPHA * expm1(b, x), SELU_SCALE * x)
    return b.op("Selu", x)


@onnx_rule("Softplus")
def softplus(b: Translator, x: Tensor) -> Tensor:
    if x.dtype is dtypes.float64:
        return b.op("Relu", x) + log1p(b, b.op("Exp", -b.op("Abs", x)))
    return b.op("Softplus", x)


@onnx_rule("Softsign")
def softsign(b: Translator, x: Tensor) -> Tensor:
    return x / (1 + b.op("Abs", x)) if x.dtype is dtypes.float64 else b.op("Softsign", x)


@onnx_rule("Softmax", "LogSoftmax")
def softmax(b: Translator, x: Tensor, *, op: str) -> Tensor:
    return b.op(op, x, axis=-1)


@onnx_rule("BiasAdd", "BiasAddV1")
def bias_add(b: Translator, x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Tensor:
    if channel_axis(data_format) == 1 and (rank := len(x.known_dims())) > 2:
        bias = b.op("Unsqueeze", bias.with_dims(bias.dims or (None,)), list(range(1, rank - 1)))
    return x + bias


@onnx_rule("BiasAddGrad")
def bias_gradient(b: Translator, gradient: Tensor, *, data_format: str) -> Tensor:
    rank = len(gradient.known_dims())
    others = [axis for axis in range(rank) if axis != channel_axis(data_format) % rank]
    return b.reduce("ReduceSum", in_float32(gradient), others)


# The slope at the activation's input or, for Elu and Selu, at its output.
_SLOPES: dict[str, Callable[[Translator, Tensor], Tensor]] = {
    "ReluGrad": lambda b, x: (x > 0).cast(x.dtype),
    "Relu6Grad": lambda b, x: ((x > 0) & (x < 6)).cast(x.dtype),
    "EluGrad": lambda b, y: b.op("Where", y < 0, y + 1, 1),
    "SeluGrad": lambda b, y: b.op("Where", y < 0, y + SELU_SCALED_ALPHA, SELU_SCALE),
    "SoftplusGrad": lambda b, x: 1 / (1 + b.op("Exp", -x)),
    "SoftsignGrad": lambda b, x: 1 / ((sum_ := 1 + b.op("Abs", x)) * sum_),
}


@onnx_rule(*_SLOPES)
def activation_gradient(b: Translator, gradient: Tensor, x: Tensor, *, op: str) -> Tensor:
    return in_float32(gradient) * _SLOPES[op](b, in_float32(x))


@onnx_rule("LeakyReluGrad")
def leaky_relu_gradient(b: Translator, gradient: Tensor, x: Tensor, *, alpha: float) -> Tensor:
    return b.op("Where", x > 0, gradient, gradient * alpha)
