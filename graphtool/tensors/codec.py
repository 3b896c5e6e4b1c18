"""TensorProto to and from NumPy, in every encoding that TensorFlow writes."""

from __future__ import annotations

from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.proto.fields import Piece
from graphtool.proto.varints import varint_at
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import MAX_ARRAY_RANK, check_allocation
from graphtool.tensors.shapes import format_shape, shape_from_proto, shape_to_proto

MIN_VIEWED_BYTES = 1 << 14  # Content of this size is kept out of messages, which copy it at every use.

_VALUE_FIELDS = {
    dtypes.float32: "float_val",
    dtypes.float64: "double_val",
    dtypes.int64: "int64_val",
    dtypes.uint32: "uint32_val",
    dtypes.uint64: "uint64_val",
    dtypes.bool_: "bool_val",
    dtypes.string: "string_val",
    dtypes.complex64: "scomplex_val",
    dtypes.complex128: "dcomplex_val",
    dtypes.float16: "half_val",
    dtypes.bfloat16: "half_val",
    dtypes.resource: "resource_handle_val",
    dtypes.variant: "variant_val",
}


class StoredTensor:
    """The value of a tensor attr. Its type and shape are free; its elements are decoded on first use, once.

    Large `content` is given apart from the rest of the message, read-only and aligned, and the array is a view of it.
    """

    def __init__(self, tensor: proto.TensorProto, content: Piece = b"") -> None:
        self.header = tensor
        self.content = content
        self.dtype = dtypes.from_enum(tensor.dtype)
        self.shape = shape_from_proto(tensor.tensor_shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredTensor, (self.header, bytes(self.content))

    @cached_property
    def array(self) -> Array:
        """The elements, read-only. Raises OpError if they are malformed or too many."""
        return decode_tensor(self.header, self.content)

    @property
    def stored_bytes(self) -> int:
        """About the size of the message."""
        return self.header.ByteSize() + len(self.content)

    def check(self) -> None:
        """Raise OpError if the tensor is malformed, without making its array."""
        _stored_values(self.header, *_type_and_shape(self.header), self.content)

    @property
    def proto(self) -> proto.TensorProto:
        """The whole message, which must not be changed. It is a copy of large content."""
        if not self.content:
            return self.header
        whole = proto.TensorProto(tensor_content=bytes(self.content))
        whole.MergeFrom(self.header)
        return whole

    def __repr__(self) -> str:
        return f"<tensor {self.dtype} {format_shape(self.shape)}>"


def _malformed(problem: str) -> OpError:
    return OpError(f"cannot parse tensor from proto: {problem}", code="bad-constant")


def decode_tensor(tensor: proto.TensorProto, content: Piece = b"") -> Array:
    """Return the tensor as a read-only array. The elements of a resource or variant tensor stay messages."""
    dtype, shape = _type_and_shape(tensor)
    if len(shape) > MAX_ARRAY_RANK:
        raise OpError(f"a tensor of rank {len(shape)} is over the limit of {MAX_ARRAY_RANK}", code="tensor-too-large")
    values, count = _stored_values(tensor, dtype, shape, content), prod(shape)
    if len(values) < count:
        # A short list repeats its last value, and an empty one means zeros.
        check_allocation(shape, values.itemsize)
        filler = values[-1] if len(values) else b"" if dtype is dtypes.string else 0
        stored, values = values, np.empty(count, values.dtype)
        values[: len(stored)] = stored
        values[len(stored) :].fill(filler)
    array = values[:count].reshape(shape)
    array.flags.writeable = False
    return array


def _type_and_shape(tensor: proto.TensorProto) -> tuple[DType, tuple[int, ...]]:
    dtype = dtypes.from_enum(tensor.dtype)
    if dtype.kind == "invalid" or dtype.is_ref:
        raise _malformed(f"its dtype is {dtype}")
    shape = tuple(dim.size for dim in tensor.tensor_shape.dim)
    if tensor.tensor_shape.unknown_rank or any(size < 0 for size in shape):
        raise _malformed(f"its shape {format_shape(shape_from_proto(tensor.tensor_shape))} is not fully known")
    if prod(size for size in shape if size) * (dtype.size or 8) >= 2**63:
        raise _malformed(f"its shape {format_shape(shape)} has too many elements")
    return dtype, shape


def _stored_values(tensor: proto.TensorProto, dtype: DType, shape: tuple[int, ...], content: Piece) -> Array:
    count = prod(shape)
    content = content or tensor.tensor_content
    if not content or not count:
        return _listed_values(tensor, dtype)
    if dtype is dtypes.string:
        return _unpack_strings(bytes(content), count)
    if len(content) != count * dtype.size:
        needed = f"{dtype} {format_shape(shape)} needs {count * dtype.size:,}"
        raise _malformed(f"it holds {len(content):,} bytes, but {needed}")
    return np.frombuffer(content, np.uint8) != 0 if dtype is dtypes.bool_ else np.frombuffer(content, dtype.numpy)


def _listed_values(tensor: proto.TensorProto, dtype: DType) -> Array:
    if dtype.is_floating and dtype.size == 1:
        return np.frombuffer(tensor.float8_val, dtype.numpy)
    field = _VALUE_FIELDS.get(dtype, "int_val")
    listed = getattr(tensor, field)
    if field == "half_val":  # Bit patterns, not numbers.
        return np.fromiter(listed, np.int32).astype(np.uint16).view(dtype.numpy)
    if field == "int_val":
        return np.fromiter(listed, np.int32).astype(dtype.numpy, copy=False)
    if dtype.is_complex:
        return np.fromiter(listed, np.finfo(dtype.numpy).dtype, len(listed) // 2 * 2).view(dtype.numpy)
    return np.fromiter(listed, dtype.numpy, len(listed))


def _unpack_strings(content: bytes, count: int) -> Array:
    """Packed strings are all their lengths as varints, then all their bytes."""
    lengths: list[int] = []
    position = 0
    while len(lengths) < count and (read := varint_at(content, position)):
        length, position = read
        lengths.append(length)
    if len(lengths) < count or position + sum(lengths) != len(content):
        raise _malformed(f"its {len(content):,} bytes are not {count:,} packed strings")
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        strings[index] = content[position : position + length]
        position += length
    return strings


def store_tensor(array: Array, dtype: DType | None = None) -> StoredTensor:
    """Return an array as the value of an attr, at the cost of one copy. It is written as `encode_tensor` would."""
    dtype = (dtype or dtypes.as_dtype(array.dtype)).base
    if dtype.is_object or (dtype.is_floating and dtype.size == 1) or array.size * dtype.size < MIN_VIEWED_BYTES:
        return StoredTensor(encode_tensor(array, dtype))
    header = proto.TensorProto(dtype=dtype.enum, tensor_shape=shape_to_proto(array.shape))
    return StoredTensor(header, np.asarray(array, dtype.numpy).tobytes())


def encode_tensor(array: Array, dtype: DType | None = None, *, listed: bool = False) -> proto.TensorProto:
    """Return the message that TensorFlow's Python writes for an array. Give `dtype` for a quantized one.

    `listed` keeps the elements out of `tensor_content`, as a V1 checkpoint must.
    """
    dtype = (dtype or dtypes.as_dtype(array.dtype)).base
    tensor = proto.TensorProto(dtype=dtype.enum, tensor_shape=shape_to_proto(array.shape))
    array = np.ascontiguousarray(array, dtype.numpy).reshape(-1)
    field = _VALUE_FIELDS.get(dtype, "int_val")
    if dtype.is_floating and dtype.size == 1:
        tensor.float8_val = array.tobytes()
    elif array.size > 1 and not dtype.is_object and not listed:
        tensor.tensor_content = array.tobytes()
    elif field == "half_val":
        tensor.half_val.extend(array.view(np.uint16).tolist())
    else:
        getattr(tensor, field).extend((array.view(array.real.dtype) if dtype.is_complex else array).tolist())
    return tensor
