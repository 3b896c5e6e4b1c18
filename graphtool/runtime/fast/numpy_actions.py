"""Steps and layers as NumPy calls that write into the workspace."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphtool.ops.families.nn._correlation import correlate, correlate_depthwise
from graphtool.ops.families.nn._operands import per_channel
from graphtool.runtime.fast.eligible import VIEWS, op_of
from graphtool.runtime.fast.layers import UNBOUNDED, Layer, attrs_of
from graphtool.runtime.fast.workspace import Workspace
from graphtool.runtime.planning.steps import Step
from graphtool.tensors.arrays import Array

Action = Callable[[], Any]

_EXACT_UFUNCS: dict[str, np.ufunc] = {
    "Add": np.add,
    "AddV2": np.add,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "LogicalAnd": np.logical_and,
    "LogicalNot": np.logical_not,
    "LogicalOr": np.logical_or,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Square": np.square,
    "Sub": np.subtract,
}
_FLOAT_UFUNCS = _EXACT_UFUNCS | {"Exp": np.exp, "Log": np.log, "RealDiv": np.divide, "Sqrt": np.sqrt, "Tanh": np.tanh}


def copying(source: Array, target: Array) -> Action:
    return partial(target.__setitem__, ..., source)


def step_actions(step: Step, space: Workspace) -> Sequence[Action]:
    op, inputs = op_of(step), [space[value] for value in step.inputs]
    if op in VIEWS and _became_views(step, inputs, space):
        return []
    outputs = [space.place(value) for value in step.outputs]
    is_float = inputs[0].dtype in (np.float32, np.float64)
    if op in _FLOAT_UFUNCS if is_float else op in _EXACT_UFUNCS and inputs[0].dtype.kind in "biu":
        return [partial(_FLOAT_UFUNCS[op], *inputs, *outputs)]
    if op == "Sigmoid" and is_float:
        return _sigmoid(*inputs, *outputs)
    if op == "BiasAdd" and is_float and attrs_of(step)["data_format"] == "NHWC":
        return [partial(np.add, *inputs, *outputs)]
    if op == "Reshape":
        return [copying(inputs[0], outputs[0].reshape(inputs[0].shape))]
    if op == "ConcatV2" and all(array.size for array in inputs):
        return [partial(np.concatenate, inputs[:-1], inputs[-1].item(), *outputs)]
    return [partial(_call_and_copy, step.call, inputs, outputs)]


def _became_views(step: Step, inputs: Sequence[Array], space: Workspace) -> bool:
    """A view of a fixed array is fixed too, so it is made now and costs nothing later."""
    (source,) = (value for value in step.inputs if value not in space.trace.known)
    views = step.call(*inputs)
    if not all(np.may_share_memory(view, space[source]) for view in views):
        return False
    for value, view in zip(step.outputs, views):
        space.alias(value, view, source)
    return True


def _sigmoid(x: Array, out: Array) -> list[Action]:
    one = np.ones((), x.dtype)
    return [
        partial(np.negative, x, out),
        partial(np.exp, out, out),
        partial(np.add, out, one, out),
        partial(np.divide, one, out, out),
    ]


def _call_and_copy(call: Callable[..., Sequence[Array]], inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
    for output, result in zip(outputs, call(*inputs)):
        output[...] = result


def layer_actions(layer: Layer, space: Workspace) -> Iterator[Action]:
    source, weights = layer.operands(space[layer.source], space[layer.weights])
    out = space.place(layer.output)
    scale = None if (layer.scale == 1).all() else layer.scale.astype(np.float32)
    if scale is not None and layer.weights in space.trace.known:
        weights, scale = weights * (scale.reshape(weights.shape[2:]) if layer.is_depthwise else scale), None
    if layer.window is not None:
        yield partial(correlate_depthwise if layer.is_depthwise else correlate, source, weights, layer.window, out)
    elif weights.ndim == 2 and source.flags.c_contiguous:  # One large product beats many small ones.
        yield partial(np.matmul, source.reshape(-1, len(weights)), weights, out.reshape(-1, out.shape[-1]))
    else:
        yield partial(np.matmul, source, weights, out)
    if scale is not None:
        yield partial(np.multiply, out, per_channel(scale, out), out)
    if layer.bias.any():
        yield partial(np.add, out, per_channel(layer.bias.astype(np.float32), out), out)
    if layer.residual is not None:
        yield partial(np.add, out, space[layer.residual], out)
    if layer.bounds != UNBOUNDED:
        yield partial(out.clip, *layer.bounds, out)
