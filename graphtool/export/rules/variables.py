"""Reads of variables. An export has frozen them all; a repeated step gives handles whose content is the value."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.gather import gather
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors.dtypes import DType


@onnx_rule("ReadVariableOp")
def read(b: Translator, handle: Tensor, *, dtype: DType) -> Tensor:
    value = handle.content
    if not isinstance(value, Tensor) or value.dtype is not dtype:
        raise Refusal("it reads a variable that could not be frozen")
    return value


@onnx_rule("ResourceGather")
def read_rows(b: Translator, handle: Tensor, indices: Tensor, *, dtype: DType, batch_dims: int) -> Tensor:
    axis = batch_dims + len(indices.known_dims()) if batch_dims < 0 else batch_dims
    return gather(b, read(b, handle, dtype=dtype), indices, axis, batch_dims=batch_dims)
