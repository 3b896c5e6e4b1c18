"""Ops that measure tensors, or compute on shapes."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import as_tensor, count_of, rank_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


@onnx_rule("Shape")
def shape(b: Translator, x: Tensor) -> Tensor:
    return b.shape(x)


@onnx_rule("ShapeN")
def shapes(b: Translator, tensors: list[Tensor]) -> list[Tensor]:
    return [b.shape(x) for x in tensors]


@onnx_rule("Size")
def size(b: Translator, x: Tensor) -> Tensor:
    return as_tensor(b, count_of(b, x))


@onnx_rule("Rank")
def rank(b: Translator, x: Tensor) -> Tensor:
    return as_tensor(b, rank_of(b, x))
