"""Reading ranges of a checkpoint's files.

They are read, not mapped into memory: another program that writes over a mapped file changes the arrays that were
already verified, or ends the process with SIGBUS.
"""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from graphtool.checkpoint.wire import Damage
from graphtool.system.stamps import stamp_of
from graphtool.tensors.arrays import Array

CHUNK_BYTES = 2**20  # Small enough to stay in the processor's cache between reading, summing and writing.
_MOST_READ_BYTES = 2**30  # macOS refuses a single read of 2 GB.
# macOS allows a process 256 open files. Windows cannot rename or replace an open file at all.
_MOST_HELD_FILES = 0 if os.name == "nt" else 64


def may_hold(file_count: int) -> bool:
    """Whether a checkpoint of this many files can keep them all open."""
    return file_count <= _MOST_HELD_FILES


class StoredFile:
    """A file that is not opened before its first use.

    One that is `held` stays open from then on, and so outlives its replacement. Any other is open only during a read.
    """

    def __init__(self, path: Path, *, held: bool = False) -> None:
        self.path = path
        self._held = held
        self._absolute = path.absolute()  # The working folder may change before the first use.
        self._stamp = stamp_of(self._absolute)

    @property
    def has_changed(self) -> bool:
        """Whether the file has been written, replaced or removed since this object was made."""
        return stamp_of(self._absolute) != self._stamp

    @cached_property
    def size(self) -> int:
        with _unreadable_as_damage():
            if not self._absolute.is_file():
                raise Damage("the file is missing")
            return (os.fstat(self._descriptor) if self._held else self._absolute.stat()).st_size

    def require(self, end: int) -> None:
        if end > self.size:
            raise Damage(f"the file is cut short, at {self.size:,} bytes")

    def read(self, offset: int, size: int) -> Array:
        """Return an array of these bytes."""
        self.require(offset + size)
        return self._fill(np.empty(size, np.uint8), offset)

    def chunks(self, offset: int, size: int) -> Iterator[Array]:
        """Yield these bytes as arrays of `CHUNK_BYTES`, and a shorter last one. Each overwrites the one before."""
        self.require(offset + size)
        buffer = np.empty(min(size, CHUNK_BYTES), np.uint8)
        for start in range(0, size, CHUNK_BYTES):
            yield self._fill(buffer[: size - start], offset + start)

    def _fill(self, data: Array, offset: int) -> Array:
        filled = 0
        with _unreadable_as_damage():
            while filled < len(data):
                if not (count := self._read_into(data.data[filled : filled + _MOST_READ_BYTES], offset + filled)):
                    raise Damage("the file is cut short")
                filled += count
        return data

    @cached_property
    def _descriptor(self) -> int:
        descriptor = os.open(self._absolute, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        return descriptor

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        if self._held:
            return os.preadv(self._descriptor, [buffer], offset)  # Threads and forks share the descriptor's position.
        with self._absolute.open("rb") as file:
            file.seek(offset)
            return file.readinto(buffer)


@contextmanager
def _unreadable_as_damage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Damage(f"the file cannot be read: {error.strerror}") from error
