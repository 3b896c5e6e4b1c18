"""Ops that put tensors side by side."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import known_axis
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


def joined(b: Translator, values: list[Tensor], axis: Tensor | int) -> Tensor:
    rank = next((x.rank for x in values if x.rank is not None), None)
    return values[0] if len(values) == 1 else b.op("Concat", *values, axis=known_axis(axis, rank))


@onnx_rule("ConcatV2")
def concat(b: Translator, values: list[Tensor], axis: Tensor) -> Tensor:
    return joined(b, values, axis)


@onnx_rule("Concat")
def concat_v1(b: Translator, axis: Tensor, values: list[Tensor]) -> Tensor:
    return joined(b, values, axis)


@onnx_rule("ParallelConcat")
def parallel_concat(b: Translator, values: list[Tensor]) -> Tensor:
    return joined(b, values, 0)


@onnx_rule("Pack")
def pack(b: Translator, values: list[Tensor], *, axis: int) -> Tensor:
    return joined(b, [b.op("Unsqueeze", x, [axis]) for x in values], axis)
