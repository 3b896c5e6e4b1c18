"""Activation functions and their gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphtool.ops.common_rules import like_both, like_first
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array

_SMALL = 4096
SELU_SCALE = 1.0507009873554805
SELU_SCALED_ALPHA = 1.7580993408473768

shape_rule("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign")(like_first)


@kernel("Relu")
def relu(x: Array, out: Array | None = None) -> Any:
    if x.size > _SMALL and x.dtype.kind == "f":  # Against a scalar, NumPy's clip is three times as fast as its maximum.
        return x.clip(0, np.inf, out=out)
    return np.maximum(x, 0, out=out)


@kernel("Relu6")
def relu6(x: Array, out: Array | None = None) -> Any:
    return x.clip(0, 6, out=out)


@kernel("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float) -> Any:
    scaled = x * x.dtype.type(alpha)
    return np.maximum(x, scaled) if 0 < alpha <= 1 else np.where(x > 0, x, scaled)


@kernel("Elu")
def elu(x: Array) -> Any:
    x = widened(x)
    return np.maximum(x, np.expm1(x.clip(-np.inf, 0)))


@kernel("Selu")
def selu(x: Array) -> Any:
    x = widened(x)
    return SELU_SCALE * relu(x) + SELU_SCALED_ALPHA * np.expm1(x.clip(-np.inf, 0))


@kernel("Softplus")
def softplus(x: Array) -> Any:
    x = widened(x)
    return relu(x) + np.log1p(np.exp(-np.abs(x)))


@kernel("Softsign")
def softsign(x: Array) -> Any:
    x = widened(x)
    return x / (1 + np.abs(x))


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


# Each takes the incoming gradient, and the activation's input or (for Elu and Selu) its output.
_GRADIENTS: dict[str, Callable[[Array, Array], Any]] = {
    "ReluGrad": lambda gradient, x: gradient * (x > 0),
    "Relu6Grad": lambda gradient, x: gradient * ((x > 0) & (x < 6)),
    "EluGrad": lambda gradient, y: np.where(y < 0, (y + 1) * gradient, gradient),
    "SeluGrad": lambda gradient, y: gradient * np.where(y < 0, y + SELU_SCALED_ALPHA, SELU_SCALE),
    "SoftplusGrad": lambda gradient, x: gradient / (1 + np.exp(-x)),
    "SoftsignGrad": lambda gradient, x: gradient / np.square(1 + np.abs(x)),
}

shape_rule(*_GRADIENTS, "LeakyReluGrad")(like_both)


@kernel(*_GRADIENTS)
def activation_gradient(gradient: Array, x: Array, *, op: str) -> Any:
    expect_shape(gradient, x.shape, "gradients")
    return _GRADIENTS[op](widened(gradient), widened(x))


@kernel("LeakyReluGrad")
def leaky_relu_gradient(gradient: Array, x: Array, *, alpha: float) -> Array:
    expect_shape(gradient, x.shape, "gradients")
    return np.where(x > 0, gradient, gradient * gradient.dtype.type(alpha))
