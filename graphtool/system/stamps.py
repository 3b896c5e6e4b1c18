"""Telling whether a file has changed, and whether two are the same."""

import filecmp
from pathlib import Path

Stamp = tuple[int, int, int] | None


def stamp_of(path: Path) -> Stamp:
    """Return a value that changes when the file is written or replaced, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def is_same_file(first: Path, second: Path) -> bool:
    """Whether both lead to one existing file or folder. On macOS, so may two real paths that differ in case."""
    try:
        return first.samefile(second)
    except OSError:
        return False


def are_equal_files(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)
