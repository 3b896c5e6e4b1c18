"""Which files a graph may touch."""

import os
from pathlib import Path

from graphtool.diagnostics import OpError


class FileAccess:
    """None by default. Links and `..` are resolved first, so neither leads out of an allowed folder."""

    def __init__(self, *, allow_all: bool = False) -> None:
        self.allow_all = allow_all
        self._readable: set[Path] = set()
        self._drives: set[str] = set()

    def allow_reading(self, path: str | os.PathLike[str]) -> None:
        self._readable.add(real := Path(os.path.realpath(path)))
        self._drives |= {real.drive, Path(path).drive}

    def path(self, name: bytes, *, write: bool = False) -> Path:
        text = os.fsdecode(name)
        if "\0" in text:
            raise OpError(f"{text!r} is not a file name")
        if self.allow_all:
            return Path(text)
        # On Windows, merely resolving a path on another host's share would contact that host.
        is_elsewhere = Path(text).drive.startswith("\\\\") and Path(text).drive not in self._drives
        path = Path(text if is_elsewhere else os.path.realpath(text))
        if write or self._readable.isdisjoint((path, *path.parents)):
            raise OpError(
                f"the graph may not {'write' if write else 'read'} the file {text!r}",
                hint="if you trust the graph, run it with `allow_io=`",
                code="io-not-allowed",
            )
        return path
