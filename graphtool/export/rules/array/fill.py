"""Ops that repeat a value or a tensor."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.sizes import scalar
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType


def zero(b: Translator, dtype: DType) -> Tensor:
    if dtype.is_object and dtype is not dtypes.string:
        raise Refusal(f"ONNX has no zero of {dtype}")
    return b.constant(b"" if dtype is dtypes.string else 0, dtype)


@onnx_rule("Fill")
def fill(b: Translator, dims: Tensor, value: Tensor) -> Tensor:
    return b.op("Expand", scalar(b, value), b.vector(dims))


@onnx_rule("Empty")
def empty(b: Translator, shape: Tensor, *, dtype: DType) -> Tensor:
    return fill(b, shape, zero(b, dtype))


@onnx_rule("ZerosLike")
def zeros_like(b: Translator, x: Tensor) -> Tensor:
    return fill(b, b.shape(x), zero(b, x.dtype))


@onnx_rule("OnesLike")
def ones_like(b: Translator, x: Tensor) -> Tensor:
    return fill(b, b.shape(x), b.constant(1, x.dtype))


@onnx_rule("Tile")
def tile(b: Translator, x: Tensor, multiples: Tensor) -> Tensor:
    if multiples.value is not None and (multiples.value == 1).all():
        return x
    return b.op("Tile", x, b.vector(multiples))


@onnx_rule("BroadcastTo")
def broadcast_to(b: Translator, x: Tensor, shape: Tensor) -> Tensor:
    return b.op("Expand", x, b.vector(shape))
