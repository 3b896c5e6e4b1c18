"""The fused ops that TensorFlow's optimizer writes: a convolution or product, then the steps in `fused_ops`."""

from collections.abc import Callable, Sequence
from math import pi, sqrt
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn import activations
from graphtool.ops.families.nn.batch_norm import batch_norm, batch_norm_shape, normalize
from graphtool.ops.families.nn.bias import bias_for
from graphtool.ops.families.nn.convolution import convolve, convolve_depthwise, convolve_depthwise_shape, convolve_shape
from graphtool.ops.families.nn.windows import GPU_LAYOUT, Ints, Sliding, sliding_of, takes_sliding
from graphtool.ops.registry import kernel, shape_rule
from graphtool.ops.traits import FUSED_STEP_ARGUMENTS
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, merge_dim, with_rank


def _exact_gelu(x: Array) -> Any:
    from scipy.special import ndtr

    return x * ndtr(x)


# These may overwrite their operand.
_ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "Identity": lambda x: x,
    "Relu": lambda x: activations.relu(x, x),
    "Relu6": lambda x: activations.relu6(x, x),
    "Elu": activations.elu,
    "Tanh": np.tanh,
    "Sigmoid": activations.sigmoid,
    "GeluExact": _exact_gelu,
    "GeluApproximate": lambda x: 0.5 * x * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x * x * x))),
    "_FusedHardSwish": lambda x: x * activations.relu6(x + 3) / 6,
    "_MklSwish": lambda x: x * activations.sigmoid(x),
}


def _finish(x: Array, steps: Sequence[str], args: Sequence[Array], axis: int, epsilon: float, alpha: float) -> Array:
    """Apply the steps to a result that may be overwritten. Each takes its arguments from the front of `args`."""
    if unknown := [step for step in steps if step not in FUSED_STEP_ARGUMENTS and step not in _ACTIVATIONS]:
        raise OpError(f"fusion with {unknown[0]!r} is not implemented", hint="use the model from before optimization")
    if len(args) != (needed := sum(FUSED_STEP_ARGUMENTS.get(step, 0) for step in steps)):
        raise OpError(f"the fused ops {list(steps)} take {needed} arguments, but there are {len(args)}")
    rest = map(widened, args)
    for step in steps:
        match step:
            case "BiasAdd":
                x += bias_for(x, next(rest), axis)
            case "Add":
                x += next(rest)
            case "FusedBatchNorm":
                x = normalize(x, next(rest), next(rest), next(rest), next(rest), epsilon, axis)
            case "Prelu":
                x = activations.relu(x) + next(rest) * x.clip(-np.inf, 0)
            case "LeakyRelu":
                x = activations.leaky_relu(x, alpha=alpha)
            case _:
                x = _ACTIVATIONS[step](x)
    return x


def _register_convolution(ops: Sequence[str], compute: Callable[..., Array], infer: Callable[..., Dims]) -> None:
    @kernel(*ops)
    @takes_sliding
    def fused(
        images: Array,
        filters: Array,
        args: list[Array],
        *_host_args: list[Array],
        sliding: Sliding,
        fused_ops: Sequence[str],
        epsilon: float,
        leakyrelu_alpha: float,
        filter_format: str = "HWIO",
    ) -> Array:
        if filter_format != "HWIO":
            raise OpError(f"the filter format {filter_format} is for GPUs only")
        result = compute(images, filters, sliding=sliding)
        return _finish(result, fused_ops, args, 1 if sliding.channels_first else -1, epsilon, leakyrelu_alpha)

    @shape_rule(*ops)
    def fused_shape(
        images: Fact,
        filters: Fact,
        *_args: list[Fact],
        op: str,
        strides: Ints,
        padding: str,
        dilations: Ints,
        data_format: str,
        explicit_paddings: Ints = (),
        filter_format: str = "HWIO",
    ) -> Shape:
        if data_format == GPU_LAYOUT or filter_format != "HWIO":
            return None
        return infer(
            images, filters, sliding=sliding_of(op, strides, padding, dilations, explicit_paddings, data_format)
        )


_register_convolution(("_FusedConv2D", "_FusedConv3D"), convolve, convolve_shape)
_register_convolution(("_FusedDepthwiseConv2dNative",), convolve_depthwise, convolve_depthwise_shape)


def _product_shape(a: Shape, b: Shape, transpose_a: bool, transpose_b: bool) -> Dims:
    rows, inner_a = with_rank(a, 2, "a")[:: -1 if transpose_a else 1]
    inner_b, columns = with_rank(b, 2, "b")[:: -1 if transpose_b else 1]
    merge_dim(inner_a, inner_b, "the inner dimensions")
    return rows, columns


@kernel("_FusedMatMul")
def fused_product(
    a: Array,
    b: Array,
    args: list[Array],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: Sequence[str],
    epsilon: float,
    leakyrelu_alpha: float,
) -> Array:
    _product_shape(a.shape, b.shape, transpose_a, transpose_b)
    a, b = widened(a.T if transpose_a else a), widened(b.T if transpose_b else b)
    check_allocation((len(a), b.shape[1]), a.itemsize)
    return _finish(a @ b, fused_ops, args, -1, epsilon, leakyrelu_alpha)


@shape_rule("_FusedMatMul")
def fused_product_shape(a: Fact, b: Fact, _args: list[Fact], *, transpose_a: bool, transpose_b: bool) -> Dims:
    return _product_shape(a.dims, b.dims, transpose_a, transpose_b)


@kernel("_FusedBatchNormEx")
def fused_batch_norm(
    *inputs: Any,
    op: str,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
    activation_mode: str,
) -> tuple[Any, ...]:
    *operands, side_inputs = inputs
    y, *statistics = batch_norm(
        *operands,
        op=op,
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    steps = ["Add"] * len(side_inputs) + [activation_mode]
    return _finish(y, steps, side_inputs, -1, epsilon, alpha=0.2), *statistics


@shape_rule("_FusedBatchNormEx")
def fused_batch_norm_shape(
    *inputs: Any, op: str, exponential_avg_factor: float, data_format: str, is_training: bool
) -> tuple[Shape, ...]:
    return batch_norm_shape(
        *inputs[:-1],
        op=op,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
