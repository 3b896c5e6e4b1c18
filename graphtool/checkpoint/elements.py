"""A tensor's elements as the bytes of a V2 data file, with the checksum that its index entry holds.

Numbers are stored raw. Strings are all their lengths, a checksum of those, then all their bytes. Each element of a
variant is a length, a serialized message and a checksum; here such an element stays those bytes.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from graphtool.checkpoint.wire import Checksum, Damage, read_varint
from graphtool.diagnostics import GraphError
from graphtool.proto.varints import varint
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType

_MISMATCH = "the checksum does not match"
_WRONG_SIZE = "the stored size does not match the dtype and shape"


def decode_elements(data: Array, dtype: DType, shape: tuple[int, ...], checksum: int, *, big_endian: bool) -> Array:
    """Return the tensor in these bytes: a view of them where that is possible."""
    if dtype in (dtypes.string, dtypes.variant):
        items, found = (_split_strings if dtype is dtypes.string else _split_variants)(data.tobytes(), prod(shape))
        if found.masked != checksum:
            raise Damage(_MISMATCH)
        return np.array(items, object).reshape(shape)
    if not dtype.size or dtype.is_ref:
        raise Damage(f"values of the type {dtype} cannot be read")
    if len(data) != prod(shape) * dtype.size:
        raise Damage(_WRONG_SIZE)
    if Checksum(data).masked != checksum:
        raise Damage(_MISMATCH)
    array = data.view(dtype.numpy).reshape(shape)
    # Tensors are stored back to back, and NumPy computes slowly on one that is not aligned.
    return array.byteswap() if big_endian else array if array.flags.aligned else array.copy()


def encode_elements(array: Array, dtype: DType) -> tuple[list[bytes | memoryview], int]:
    """Return the bytes to store, in chunks, and their checksum."""
    if not dtype.is_object:
        data = np.ascontiguousarray(array, dtype.numpy).reshape(-1).view(np.uint8)
        return [data.data], Checksum(data).masked
    items = array.ravel().tolist()
    if not all(isinstance(item, bytes) for item in items):
        raise GraphError("bad-dtype", f"these {dtype} values cannot be stored in a checkpoint")
    chunks, checksum = (_join_strings if dtype is dtypes.string else _join_variants)(items)
    return [*chunks], checksum.masked


def _lengths_checksum(lengths: Sequence[int]) -> Checksum:
    return Checksum(b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths))


def _join_strings(strings: list[bytes]) -> tuple[list[bytes], Checksum]:
    lengths = list(map(len, strings))
    checksum = _lengths_checksum(lengths)
    rest = b"".join([checksum.stored, *strings])
    checksum.add(rest)
    return [b"".join(map(varint, lengths)), rest], checksum


def _split_strings(data: bytes, count: int) -> tuple[list[bytes], Checksum]:
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    if position + 4 + sum(lengths) != len(data):
        raise Damage(_WRONG_SIZE)
    checksum = _lengths_checksum(lengths)
    checksum.add(memoryview(data)[position:])
    strings, position = [], position + 4
    for length in lengths:
        strings.append(data[position : position + length])
        position += length
    return strings, checksum


def _join_variants(messages: list[bytes]) -> tuple[list[bytes], Checksum]:
    chunks, checksum = [], Checksum()
    for message in messages:
        checksum.add(len(message).to_bytes(8, "little"), message)
        chunks += [varint(len(message)), message, checksum.stored]
        checksum.add(checksum.stored)
    return chunks, checksum


def _split_variants(data: bytes, count: int) -> tuple[list[bytes], Checksum]:
    messages, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        messages.append(data[position : position + length])
        position += length + 4
    if position != len(data):
        raise Damage(_WRONG_SIZE)
    return messages, _join_variants(messages)[1]
