"""What a checkpoint holds under one key, in any format: a dtype, a shape, and pieces that are loaded on demand."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from graphtool import proto
from graphtool.checkpoint.files import StoredFile
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.wire import Damage
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import MAX_ARRAY_RANK
from graphtool.tensors.shapes import format_shape


class Stream(ABC):
    """A piece's `load` whose bytes can also be had a chunk at a time, so that it need not fit in memory."""

    dtype: DType
    checksum: int | None = None  # Of those bytes. Only a stream of numbers may leave it to the writer.

    @abstractmethod
    def __call__(self) -> Array: ...

    @abstractmethod
    def chunks(self) -> Iterator[Array]:
        """Yield the bytes that a V2 data file would hold.

        A chunk is valid only until the next is asked for. Damage may come to light only after the last.
        """


class Piece(NamedTuple):
    """A stored slice. `load` raises Damage; it needs the first `end` bytes of `file`."""

    part: Slice
    load: Callable[[], Array]
    file: StoredFile | None = None
    end: int = 0

    def require_present(self) -> None:
        if self.file is not None:
            self.file.require(self.end)

    def verify(self) -> None:
        if isinstance(self.load, Stream):
            deque(self.load.chunks(), maxlen=0)
        else:
            self.load()


class Entry(NamedTuple):
    """`nbytes` is the size of the elements. A V1 file does not tell that of strings, which then count as 0."""

    dtype: DType
    shape: tuple[int, ...]
    nbytes: int
    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, array: Array, dtype: DType | None = None, part: Slice | None = None) -> Entry:
        """Return an array as something to write. Give `dtype` for a quantized one, and `part` if it is a slice."""
        part = part or Slice.whole(array.shape)
        return cls(
            dtype or dtypes.as_dtype(array.dtype),
            part.full_shape,
            array.nbytes,
            (Piece(part, partial(np.asarray, array)),),
        )

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} {format_shape(self.shape)}"


def add_entry(entries: dict[str, Entry], key: str, entry: Entry) -> bool:
    """Add a tensor, or further slices of one. Return False, and change nothing, if it clashes with what is there."""
    known = entries.get(key)
    if known is not None:
        parts = {piece.part for piece in known.pieces}
        if (known.dtype, known.shape) != (entry.dtype, entry.shape) or any(p.part in parts for p in entry.pieces):
            return False
        entry = known._replace(nbytes=known.nbytes + entry.nbytes, pieces=known.pieces + entry.pieces)
    entries[key] = entry
    return True


def stored_shape(message: proto.TensorShapeProto) -> tuple[int, ...]:
    shape = tuple([dim.size for dim in message.dim])
    if len(shape) > MAX_ARRAY_RANK or min(shape, default=0) < 0 or prod(filter(None, shape)) >= 2**58:
        raise Damage(f"it lists a tensor of the impossible shape {format_shape(shape[:MAX_ARRAY_RANK])}")
    return shape


def stored_slices(shape: tuple[int, ...], messages: Iterable[proto.TensorSliceProto]) -> list[Slice]:
    parts = [Slice.from_proto(shape, message) for message in messages]
    if not all(part.fits for part in parts) or len(set(parts)) < len(parts):
        raise Damage(f"it lists a slice twice, or one that lies outside the shape {format_shape(shape)}")
    return parts
