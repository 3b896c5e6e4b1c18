"""A tensor's elements as the bytes of a V2 data file, with the checksum that its index entry holds.

Numbers are stored raw. Strings are all their lengths, a checksum of those, then all their bytes. Each element of a
variant is a length, a serialized message and a checksum; here such an element stays those bytes.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from graphtool.checkpoint.wire import Checksum, Damage, read_varint
from graphtool.diagnostics import GraphError
from graphtool.proto.varints import varint
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType

_MISMATCH = "the checksum does not match"
_WRONG_SIZE = "the stored size does not match the dtype and shape"
_MOST_VARINT_BYTES = 9  # Enough for any length that a file can hold.


class Layout(NamedTuple):
    """What an index says about the bytes of one stored slice."""

    dtype: DType
    shape: tuple[int, ...]
    checksum: int
    big_endian: bool


def decode_elements(data: Array, layout: Layout) -> Array:
    """Return the tensor in these bytes: a view of them where that is possible."""
    dtype, shape, checksum, big_endian = layout
    if dtype in (dtypes.string, dtypes.variant):
        if dtype is dtypes.string:
            items, found = _split_strings(data.tobytes(), prod(shape), big_endian)
        elif big_endian:
            raise Damage("big-endian variants cannot be read, here or in TensorFlow")
        else:
            items, found = _split_variants(data.tobytes(), prod(shape))
        _require_match(found, checksum)
        return np.array(items, object).reshape(shape)
    _require_numbers(len(data), layout)
    _require_match(Checksum(data), checksum)
    if big_endian:
        data = data.view(f"u{dtype.size // 2 if dtype.is_complex else dtype.size}").byteswap()
    return data.view(dtype.numpy).reshape(shape)


def verified_chunks(chunks: Iterable[Array], size: int, layout: Layout) -> Iterator[Array]:
    """Pass on the `size` bytes of little-endian numbers or strings, and raise Damage by their end if they are wrong."""
    found = Checksum()
    if layout.dtype is dtypes.string:
        yield from _summed_strings(chunks, prod(layout.shape), found)
    else:
        _require_numbers(size, layout)
        for chunk in chunks:
            found.add(chunk)
            yield chunk
    _require_match(found, layout.checksum)


def _require_numbers(size: int, layout: Layout) -> None:
    if not layout.dtype.size or layout.dtype.is_ref:
        raise Damage(f"values of the type {layout.dtype} cannot be read")
    if size != prod(layout.shape) * layout.dtype.size:
        raise Damage(_WRONG_SIZE)


def _require_match(found: Checksum, expected: int) -> None:
    if found.masked != expected:
        raise Damage(_MISMATCH)


def _summed_strings(chunks: Iterable[Array], count: int, checksum: Checksum) -> Iterator[Array]:
    """Pass on the bytes of `count` strings while adding them to the checksum, which takes the lengths decoded."""
    rest, awaited = np.empty(0, np.uint8), 4
    for chunk in chunks:
        yield chunk
        if count:
            lengths, chunk = _leading_varints(np.concatenate([rest, chunk]), count)
            checksum.add(_fixed_width(lengths))
            count, awaited, rest = count - len(lengths), awaited + sum(lengths), chunk
        if not count:
            checksum.add(chunk)
            awaited -= len(chunk)
        elif len(rest) > _MOST_VARINT_BYTES:
            break
    if count or awaited:
        raise Damage(_WRONG_SIZE)


def _leading_varints(data: Array, most: int) -> tuple[list[int], Array]:
    """Return up to `most` whole numbers from the start of the bytes, and the bytes after them."""
    bounds = np.concatenate([[0], np.flatnonzero(data < 0x80)[:most] + 1])
    starts, widths = bounds[:-1], np.diff(bounds)
    if widths.max(initial=0) > _MOST_VARINT_BYTES:
        raise Damage(_WRONG_SIZE)
    numbers = np.zeros(len(starts), np.int64)
    for place in range(widths.max(initial=0)):
        longer = widths > place
        numbers[longer] |= (data[starts[longer] + place] & 0x7F).astype(np.int64) << 7 * place
    return numbers.tolist(), data[bounds[-1] :]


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


def _fixed_width(lengths: Sequence[int], big_endian: bool = False) -> bytes:
    """Return the lengths as a checksum takes them: as the integers of the machine that wrote them."""
    if max(lengths, default=0) < 2**32:
        return np.array(lengths, ">u4" if big_endian else "<u4").tobytes()
    return b"".join(size.to_bytes(4 if size < 2**32 else 8, "big" if big_endian else "little") for size in lengths)


def _join_strings(strings: list[bytes]) -> tuple[list[bytes], Checksum]:
    lengths = list(map(len, strings))
    checksum = Checksum(_fixed_width(lengths))
    rest = b"".join([checksum.stored, *strings])
    checksum.add(rest)
    return [b"".join(map(varint, lengths)), rest], checksum


def _split_strings(data: bytes, count: int, big_endian: bool) -> tuple[list[bytes], Checksum]:
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    if position + 4 + sum(lengths) != len(data):
        raise Damage(_WRONG_SIZE)
    checksum = Checksum(_fixed_width(lengths, big_endian), memoryview(data)[position:])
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
