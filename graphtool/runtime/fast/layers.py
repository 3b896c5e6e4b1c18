"""Fusing a convolution or matrix product with the padding before it and the element-wise steps after it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from graphtool.ops.affine import merged_affine
from graphtool.ops.families.nn.windows import Window, sliding_of
from graphtool.ops.traits import ADDITIONS, CONVOLUTIONS, FUSED_BATCH_NORMS
from graphtool.runtime.fast.eligible import PRODUCTS, op_of
from graphtool.runtime.fast.trace import Trace
from graphtool.runtime.planning.steps import Step, Value
from graphtool.tensors.arrays import Array

UNBOUNDED = (-inf, inf)
_BOUNDS = {"Relu": (0, inf), "Relu6": (0, 6)}
_SUMS = ADDITIONS | {"BiasAdd"}


@dataclass(eq=False)
class Layer:
    """`clip(product(source, weights) * scale + bias + residual, *bounds)`, in float32 with the channels last."""

    source: Value
    weights: Value
    output: Value
    scale: Array  # It has one value per channel, as has the bias.
    bias: Array
    residual: Value | None = None
    bounds: tuple[float, float] = UNBOUNDED
    window: Window | None = None  # None for a matrix product.
    is_depthwise: bool = False
    transposes: tuple[bool, bool] = (False, False)

    @property
    def outputs(self) -> tuple[Value, ...]:
        return (self.output,)

    def reads(self) -> tuple[Value, ...]:
        return (self.source, self.weights) if self.residual is None else (self.source, self.weights, self.residual)

    def operands(self, source: Array, weights: Array) -> tuple[Array, Array]:
        """Return the source and the weights as they are multiplied."""
        return source.mT if self.transposes[0] else source, weights.mT if self.transposes[1] else weights


def attrs_of(step: Step) -> Mapping[str, Any]:
    assert step.operation is not None  # A region holds no bookkeeping.
    return step.operation.signature.attrs


def with_layers(trace: Trace) -> list[Step | Layer]:
    """Return the trace's steps, with each layer in the place of the last step that it takes in."""
    fuser = _Fuser(trace)
    for step in trace.steps:
        if op_of(step) in PRODUCTS and trace.is_float32(step) and has_channels_last(step):
            fuser.fuse(step)
    return [item for step in trace.steps if (item := fuser.replacements.get(step, step)) is not None]


def has_channels_last(step: Step) -> bool:
    return bool(attrs_of(step).get("data_format", "NHWC") == "NHWC")


class _Fuser:
    def __init__(self, trace: Trace) -> None:
        self.replacements: dict[Step, Layer | None] = {}
        self._trace = trace
        self._pads = {step.outputs[0]: step for step in trace.steps if op_of(step) == "Pad"}
        self._readers: defaultdict[Value, list[Step | None]] = defaultdict(list)  # None reads the region's outputs.
        for value in trace.outputs:
            self._readers[value].append(None)
        for step in trace.steps:
            for value in step.inputs:
                self._readers[value].append(step)

    def fuse(self, step: Step) -> None:
        layer = self._layer_of(step)
        while (reader := self._only_reader(layer.output)) and self._take_in(layer, reader):
            self.replacements[step] = None
            step, layer.output = reader, reader.outputs[0]
        self.replacements[step] = layer

    def _only_reader(self, value: Value) -> Step | None:
        readers = self._readers[value]
        return readers[0] if len(readers) == 1 and readers[0] not in self.replacements else None

    def _layer_of(self, step: Step) -> Layer:
        op, attrs, shapes = op_of(step), attrs_of(step), self._trace.shapes
        (source, weights), (output,) = step.inputs, step.outputs
        layer = Layer(source, weights, output, np.ones(shapes[output][-1]), np.zeros(shapes[output][-1]))
        if op in CONVOLUTIONS:
            sliding = sliding_of(op, attrs["strides"], attrs["padding"], attrs["dilations"], attrs["explicit_paddings"])
            layer.source, layer.window = self._unpadded(source, sliding.over(shapes[source][1:3], shapes[weights][:2]))
            layer.is_depthwise = op == "DepthwiseConv2dNative"
        elif op == "MatMul":
            layer.transposes = attrs["transpose_a"], attrs["transpose_b"]
        else:
            layer.transposes = attrs["adj_x"], attrs["adj_y"]
        return layer

    def _unpadded(self, source: Value, window: Window) -> tuple[Value, Window]:
        """Take in a Pad that only this layer reads, if it leaves the batch and the channels alone."""
        pad = self._pads.get(source)
        if pad is None or not self._only_reader(source) or not self._trace.size(pad.inputs[0]):
            return source, window
        batch, *borders, channels = self._trace.known[pad.inputs[1]].tolist()
        if any(batch + channels):
            return source, window
        self.replacements[pad] = None
        axes = [
            axis._replace(size=axis.size - before - after, before=axis.before + before, after=axis.after + after)
            for axis, (before, after) in zip(window.axes, borders)
        ]
        return pad.inputs[0], window._replace(axes=tuple(axes))

    def _take_in(self, layer: Layer, step: Step) -> bool:
        """Make the layer do the step's work too, if it can."""
        op, shapes = op_of(step), self._trace.shapes
        if layer.bounds != UNBOUNDED or not self._trace.is_float32(step) or not has_channels_last(step):
            return False
        if shapes[step.outputs[0]] != shapes[layer.output]:
            return False
        if op in _BOUNDS:
            layer.bounds = _BOUNDS[op]
            return True
        others = [value for value in step.inputs if value is not layer.output]
        if affine := self._affine(layer, step, others):
            merged = merged_affine((layer.scale, layer.bias), affine)
            if merged is None or not np.isfinite(np.array(merged, np.float32)).all():
                return False
            if layer.residual and op not in _SUMS:
                return False
            layer.scale, layer.bias = merged
            return True
        if op in _SUMS and layer.residual is None and shapes[others[0]] == shapes[layer.output]:
            layer.residual = others[0]
            return True
        return False

    def _affine(self, layer: Layer, step: Step, others: list[Value]) -> tuple[Any, Any] | None:
        """If a step multiplies each channel by a constant and adds one, return the two."""
        known = self._trace.known
        if not others or not all(value in known and max(known[value].shape[:-1], default=1) == 1 for value in others):
            return None
        op, comes_first = op_of(step), step.inputs[0] is layer.output
        operand, *rest = (known[value].astype(np.float64).ravel() for value in others)
        if op in _SUMS:
            return 1, operand
        if op == "Mul":
            return operand, 0
        if op == "Sub":
            return (1, -operand) if comes_first else (-1, operand)
        if op == "RealDiv" and comes_first:
            return 1 / operand, 0
        if (
            op in FUSED_BATCH_NORMS
            and not attrs_of(step)["is_training"]
            and not any(map(self._readers.get, step.outputs[1:]))
        ):
            offset, mean, variance = rest
            scale = operand / np.sqrt(variance + attrs_of(step)["epsilon"])
            return scale, offset - mean * scale
        return None
