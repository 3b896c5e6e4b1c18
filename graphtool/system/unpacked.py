"""The temporary folders that hold unpacked archives: how long they last, and the paths that lead into them.

Variables and assets are read when they are needed, by any graph, session or checkpoint that has come from the model.
So a folder that may still be needed lasts until the end of the `unpacking` block, or else of the program.
"""

import atexit
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from graphtool.diagnostics import FileError, Location
from graphtool.diagnostics.aliases import add_alias, aliased, remove_alias
from graphtool.system.signals import DeferredSignals
from graphtool.system.stamps import stamp_of

_SUFFIXES = re.compile(r"(?i)(\.(tar|t?gz|zip|bz2|xz))+$")


class Unpacked:
    """An archive's files, in `folder`. Messages name them as if the archive were that folder."""

    def __init__(self, name: str) -> None:
        import tempfile

        self._temporary = Path(tempfile.mkdtemp(prefix="graphtool-")).resolve()
        self._owner = os.getpid()
        # A model without a folder of its own is named after this one, in a picture or a chain.
        self.folder = self._temporary / (_SUFFIXES.sub("", Path(name).name).strip(".") or "model")
        self.folder.mkdir()
        self.is_needed = False
        add_alias(str(self.folder), name)

    def member(self, relative: Path) -> Path:
        if ".." in relative.parts:
            raise FileError("unsafe-path", f"{str(relative)!r} would lie outside the archive")
        return self.folder / relative

    def remove(self) -> None:
        import shutil

        if os.getpid() == self._owner:  # The child of a fork leaves it to its parent.
            shutil.rmtree(self._temporary, ignore_errors=True)
        remove_alias(str(self.folder))


class _Scope:
    def __init__(self) -> None:
        self.kept: dict[object, Unpacked] = {}
        self.signals: ExitStack | None = None  # Set for a block, and filled once it has something to remove.
        self.is_guarded = False

    def guard(self) -> None:
        """Have a request to terminate wait until the folders are removed."""
        if self.signals is not None and not self.is_guarded:
            self.is_guarded = True
            deferred = self.signals.enter_context(DeferredSignals())
            self.signals.callback(self.clear)
            self.signals.enter_context(deferred.interruptible())

    def clear(self) -> None:
        while self.kept:
            self.kept.popitem()[1].remove()


_program = _Scope()
_scope = ContextVar("unpacking", default=_program)
atexit.register(_program.clear)


@contextmanager
def unpacking() -> Iterator[None]:
    """Remove, at the end of the block, the temporary files of the archives that were opened in it.

    A model from an archive reads its variables and assets from those files, so finish with it inside the block.
    Without such a block they are removed when the program ends.

        with unpacking():
            save(freeze(load("model.tar.gz")), "frozen.pb")
    """
    scope = _Scope()
    token = _scope.set(scope)
    try:
        with ExitStack() as scope.signals:
            yield
    finally:
        _scope.reset(token)


@contextmanager
def opened_archive(file: IO[bytes], path: Path | None) -> Iterator[Unpacked]:
    """Unpack an archive, unless that is done already. The files go after the block, unless it sets `is_needed`."""
    from graphtool.system.archives import unpack

    scope, name = _scope.get(), "standard input" if path is None else str(path)
    key = (name, stamp_of(path)) if path is not None and path.is_file() else object()
    if key in scope.kept:
        yield scope.kept[key]
        return
    scope.guard()
    archive = Unpacked(name)
    try:
        try:
            unpack(file, archive.folder)
        except FileError as error:
            raise error.at(Location(file=name)) from None
        yield archive
    finally:
        if not archive.is_needed:
            archive.remove()
        elif scope.kept.setdefault(key, archive) is not archive:  # Another thread was first.
            scope.kept[object()] = archive


def split_at_file(path: Path) -> tuple[Path, Path]:
    """Return the file that a path passes through, as in `zoo.zip/small.pb`, and the rest; or else the path and "."."""
    if not os.path.lexists(path):
        for parent in path.parents:
            if os.path.isfile(parent):  # noqa: PTH113 - Path.is_file raises for a name that is too long.
                return parent, path.relative_to(parent)
    return path, Path()


def is_unpacked(path: Path) -> bool:
    """Whether a path lies in an unpacked archive."""
    text = os.path.normpath(path)
    return aliased(text) != text
