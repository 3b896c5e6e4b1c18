"""Writing an ONNX model, with its weights beside it where one file cannot hold them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

import onnx
import onnx_ir as ir

from graphtool.formats.limits import MAX_MESSAGE_BYTES
from graphtool.proto.fields import DELIMITED, Piece, fields, varint
from graphtool.system.atomic import replacing_file, replacing_files

MAX_INLINE_BYTES = MAX_MESSAGE_BYTES - 2**27  # The nodes need room too.
_SMALL_BYTES = 1024  # Shape inference reads small constants, and only from the model's own file.
_ALIGNMENT = 2**16  # Of large weights, so that a runtime can map them, on Windows too.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # The fields that lead from a model to its weights.

_Part = Piece | ir.TensorProtocol


def has_external_data(model: ir.Model) -> bool:
    return sum(tensor.nbytes for tensor in _weights(model).values()) > MAX_INLINE_BYTES


def write_model(model: ir.Model, path: Path) -> None:
    weights, data = _weights(model), path.with_name(f"{path.name}.data")
    if not has_external_data(model):
        with replacing_file(path) as draft, draft.open("wb") as file:
            _write_inline(model, weights, file)
        return
    with replacing_files(path) as transaction:
        with transaction.draft(data).open("wb") as file:
            references = {value: _written(tensor, file, data.name) for value, tensor in weights.items()}
        transaction.draft(path).write_bytes(_with_references(model, references).SerializeToString())


def _write_inline(model: ir.Model, weights: Mapping[ir.Value, ir.TensorProtocol], file: BinaryIO) -> None:
    """Write the bytes that protobuf would, but the weights one by one: it would hold two more copies of them all."""
    message = _with_references(model, {value: _reference(tensor, "unwritten", 0) for value, tensor in weights.items()})
    by_name = {value.name: tensor for value, tensor in weights.items()}
    for initializer in message.graph.initializer:
        if initializer.name in by_name:
            initializer.ClearField("external_data")
            initializer.ClearField("data_location")
    tensors = (by_name.get(initializer.name) for initializer in message.graph.initializer)

    def filled(initializer: memoryview) -> list[_Part]:
        tensor = next(tensors)
        return [initializer] if tensor is None else [initializer, *_delimited(_RAW_DATA, [tensor])]

    outline = memoryview(message.SerializeToString())
    for part in _replaced(outline, _GRAPH, lambda graph: _replaced(graph, _INITIALIZER, filled)):
        file.write(part if isinstance(part, Piece) else part.tobytes())


def _replaced(message: memoryview, number: int, content: Callable[[memoryview], list[_Part]]) -> list[_Part]:
    """Return the parts of a message in which each field of this number has other content."""
    parts: list[_Part] = []
    start = 0
    for field in fields(message):
        parts += _delimited(number, content(field.payload)) if field.number == number else [message[start : field.end]]
        start = field.end
    return parts


def _delimited(number: int, parts: list[_Part]) -> list[_Part]:
    size = sum(len(part) if isinstance(part, Piece) else part.nbytes for part in parts)
    return [varint(number << 3 | DELIMITED) + varint(size), *parts]


def _with_references(model: ir.Model, references: Mapping[ir.Value, ir.ExternalTensor]) -> onnx.ModelProto:
    tensors = {value: value.const_value for value in references}
    try:
        for value, reference in references.items():
            value.const_value = reference
        return ir.to_proto(model)
    finally:
        for value, tensor in tensors.items():
            value.const_value = tensor


def _weights(model: ir.Model) -> dict[ir.Value, ir.TensorProtocol]:
    tensors = ((value, value.const_value) for value in model.graph.initializers.values())
    return {value: x for value, x in tensors if isinstance(x, ir.Tensor) and x.nbytes > _SMALL_BYTES}


def _written(tensor: ir.TensorProtocol, file: BinaryIO, location: str) -> ir.ExternalTensor:
    file.write(bytes(-file.tell() % (_ALIGNMENT if tensor.nbytes > 16 * _ALIGNMENT else 64)))
    offset = file.tell()
    file.write(tensor.tobytes())
    return _reference(tensor, location, offset)


def _reference(tensor: ir.TensorProtocol, location: str, offset: int) -> ir.ExternalTensor:
    shape, name = ir.Shape(tensor.shape.numpy()), tensor.name or ""
    return ir.ExternalTensor(location, offset, tensor.nbytes, tensor.dtype, shape=shape, name=name)
