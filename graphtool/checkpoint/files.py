"""Reading ranges of a checkpoint's files: through memory maps, where those do no harm."""

import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from graphtool.checkpoint.wire import Damage
from graphtool.tensors.arrays import Array

_RELEASED_BYTES = 2**16
# Each map keeps a file open, and macOS allows a process 256. Windows cannot rename or replace a mapped file at all.
_MOST_MAPPED_FILES = 0 if os.name == "nt" else 64


def may_map(file_count: int) -> bool:
    """Whether a checkpoint of this many files can have them all mapped."""
    return file_count <= _MOST_MAPPED_FILES


class StoredFile:
    """A file that is not touched before its first use. What has been read takes memory only while its array lives.

    A mapped file stays open from then on, and its arrays are views of it. Any other is open only during a read.
    """

    def __init__(self, path: Path, *, mapped: bool = False) -> None:
        self.path = path
        self._mapped = mapped
        self._absolute = path.absolute()  # The working folder may change before the first use.

    @cached_property
    def size(self) -> int:
        with _unreadable_as_damage():
            if not self._absolute.is_file():
                raise Damage("the file is missing")
            size = self._absolute.stat().st_size
            return len(self._map) if self._mapped and size else size

    def require(self, end: int) -> None:
        if end > self.size:
            raise Damage(f"the file is cut short, at {self.size:,} bytes")

    def read(self, offset: int, size: int) -> Array:
        """Return an array of these bytes."""
        self.require(offset + size)
        return self._view(offset, size) if self._mapped and size else self._copy(offset, size)

    @cached_property
    def _map(self) -> mmap.mmap:
        with self._absolute.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _view(self, offset: int, size: int) -> Array:
        data = np.frombuffer(self._map, np.uint8, size, offset)
        if size >= _RELEASED_BYTES:
            slack = offset % mmap.PAGESIZE
            weakref.finalize(data, self._map.madvise, mmap.MADV_DONTNEED, offset - slack, size + slack)
        return data

    def _copy(self, offset: int, size: int) -> Array:
        data = np.empty(size, np.uint8)
        with _unreadable_as_damage(), self._absolute.open("rb") as file:
            file.seek(offset)
            if file.readinto(data.data) < size:
                raise Damage("the file has been cut short since the checkpoint was opened")
        return data


@contextmanager
def _unreadable_as_damage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Damage(f"the file cannot be read: {error.strerror}") from error
