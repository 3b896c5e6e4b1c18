"""Ops on binary strings: raw numbers, serialized tensors and compressed data."""

import zlib
from collections.abc import Iterator

import numpy as np
from google.protobuf.message import DecodeError

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first, scalar
from graphtool.ops.facts import Fact
from graphtool.ops.families.strings.elementwise import strings
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import decode_tensor, encode_tensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, shape_to_proto

_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
_INFLATE_STEP = 2**14  # Deflate expands at most about a thousandfold, so a step gives at most 17 MB.


def _numbers(rows: list[bytes], shape: tuple[int, ...], length: int, dtype: DType, little_endian: bool) -> Array:
    if length % dtype.size:
        raise OpError(f"the input has length {length}, which is not a multiple of {dtype.size}, the size of {dtype}")
    data = np.frombuffer(b"".join(rows), np.uint8)
    if not little_endian:
        data = data.reshape(-1, dtype.size // 2 if dtype.is_complex else dtype.size)[:, ::-1].flatten()
    return (data != 0 if dtype is dtypes.bool_ else data.view(dtype.numpy)).reshape(*shape, length // dtype.size)


@kernel("DecodeRaw")
def decode_raw(texts: Array, *, out_type: DType, little_endian: bool) -> Array:
    rows = texts.ravel().tolist()
    if len(lengths := set(map(len, rows))) > 1:
        raise OpError(f"the input strings must all be the same size, but range from {min(lengths)} to {max(lengths)}")
    length = max(lengths, default=0)
    check_allocation(texts.shape, length)
    return _numbers(rows, texts.shape, length, out_type, little_endian)


@kernel("DecodePaddedRaw")
def decode_padded_raw(texts: Array, fixed_length: Array, *, out_type: DType, little_endian: bool) -> Array:
    length = scalar_of(fixed_length, "fixed_length")
    if length <= 0:
        raise OpError(f"fixed_length must be positive, but is {length}")
    check_allocation(texts.shape, length)
    rows = [text[:length].ljust(length, b"\0") for text in texts.flat]
    return _numbers(rows, texts.shape, length, out_type, little_endian)


@shape_rule("DecodeRaw", "DecodePaddedRaw")
def decode_raw_shape(texts: Fact, fixed_length: Fact | None = None, *, out_type: DType) -> Shape:
    length = None if fixed_length is None else fixed_length.integer()
    return None if texts.dims is None else (*texts.dims, length // out_type.size if length and length > 0 else None)


@kernel("ParseTensor")
def parse_tensor(serialized: Array, *, out_type: DType) -> Array:
    try:
        tensor = proto.TensorProto.FromString(scalar_of(serialized, "serialized"))
    except DecodeError:
        raise OpError("could not parse the input as a TensorProto") from None
    if tensor.dtype != out_type.enum:
        raise OpError(f"type mismatch between parsed tensor ({dtypes.from_enum(tensor.dtype)}) and dtype ({out_type})")
    return decode_tensor(tensor)


@shape_rule("ParseTensor")
def parse_tensor_shape(_serialized: Fact) -> Shape:
    return None


@kernel("SerializeTensor")
def serialize_tensor(tensor: Array, *, T: DType) -> bytes:
    """Numbers are always packed, even a single one."""
    if T.is_object:
        return encode_tensor(tensor, T).SerializeToString()
    shape = shape_to_proto(tensor.shape)
    return proto.TensorProto(dtype=T.enum, tensor_shape=shape, tensor_content=tensor.tobytes()).SerializeToString()


def _inflated(data: bytes, compression: str) -> Iterator[bytes]:
    """Yield the content piece by piece. A gzip file may have several members, and a cut-off stream just ends."""
    inflater = zlib.decompressobj(_WINDOW_BITS[compression])
    for start in range(0, len(data), _INFLATE_STEP):
        yield inflater.decompress(data[start : start + _INFLATE_STEP])
        while compression == "GZIP" and (rest := inflater.unused_data):
            inflater = zlib.decompressobj(_WINDOW_BITS[compression])
            yield inflater.decompress(rest)


@kernel("DecodeCompressed")
def decode_compressed(texts: Array, *, compression_type: str) -> Array:
    if not compression_type:
        return texts
    if compression_type not in _WINDOW_BITS:
        raise OpError(f"the compression type must be ZLIB, GZIP or empty, but is {compression_type!r}")
    contents, total = [], 0
    for data in texts.flat:
        pieces = []
        try:
            for piece in _inflated(data, compression_type):
                total += len(piece)
                check_allocation([total], 1)
                pieces.append(piece)
        except zlib.error as error:
            raise OpError(f"the input is not valid {compression_type} data: {error}") from None
        contents.append(b"".join(pieces))
    return strings(contents).reshape(texts.shape)


shape_rule("DecodeCompressed")(like_first)
shape_rule("SerializeTensor")(scalar)
