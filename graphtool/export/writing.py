"""Writing an ONNX model, with its weights beside it where one file cannot hold them."""

from pathlib import Path
from typing import BinaryIO

import onnx_ir as ir

from graphtool.formats.limits import MAX_MESSAGE_BYTES
from graphtool.system.atomic import replacing_file, replacing_files

MAX_INLINE_BYTES = MAX_MESSAGE_BYTES - 2**27  # The nodes need room too.
_SMALL_BYTES = 1024  # Shape inference reads small constants, and only from the model's own file.
_ALIGNMENT = 2**16  # Of large weights, so that a runtime can map them, on Windows too.


def has_external_data(model: ir.Model) -> bool:
    return sum(tensor.nbytes for tensor in _weights(model).values()) > MAX_INLINE_BYTES


def write_model(model: ir.Model, path: Path) -> None:
    if not has_external_data(model):
        with replacing_file(path) as draft:
            draft.write_bytes(ir.to_proto(model).SerializeToString())
        return
    weights, data = _weights(model), path.with_name(f"{path.name}.data")
    try:
        with replacing_files(path) as transaction:
            with transaction.draft(data).open("wb") as file:
                for value, tensor in weights.items():
                    value.const_value = _written(tensor, file, data.name)
            transaction.draft(path).write_bytes(ir.to_proto(model).SerializeToString())
    finally:
        for value, tensor in weights.items():
            value.const_value = tensor


def _weights(model: ir.Model) -> dict[ir.Value, ir.TensorProtocol]:
    tensors = ((value, value.const_value) for value in model.graph.initializers.values())
    return {value: x for value, x in tensors if isinstance(x, ir.Tensor) and x.nbytes > _SMALL_BYTES}


def _written(tensor: ir.TensorProtocol, file: BinaryIO, location: str) -> ir.ExternalTensor:
    file.write(bytes(-file.tell() % (_ALIGNMENT if tensor.nbytes > 16 * _ALIGNMENT else 64)))
    offset = file.tell()
    file.write(tensor.tobytes())
    shape, name = ir.Shape(tensor.shape.numpy()), tensor.name or ""
    return ir.ExternalTensor(location, offset, tensor.nbytes, tensor.dtype, shape=shape, name=name)
