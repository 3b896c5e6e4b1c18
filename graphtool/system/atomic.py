"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphtool.diagnostics import FileError, Location


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an empty folder on the file system of `path`, from which a rename is atomic; remove it afterwards.

    An OSError in the block becomes a FileError about `path`.
    """
    import tempfile

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".graphtool-", dir=path.parent) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise FileError("cannot-write", f"cannot write: {error.strerror or error}", Location(file=str(path))) from error


@contextmanager
def replacing_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write. When the block ends without an error, that file replaces `path`."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise FileError("cannot-write", "cannot write: it is not a regular file", Location(file=os.fspath(path)))
    with scratch_beside(target) as scratch:
        draft = scratch / target.name
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def replacing_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder to fill. When the block ends without an error, it replaces `path` and all in it."""
    target = Path(path).resolve()
    with scratch_beside(target) as scratch:
        draft, displaced = scratch / "new", scratch / "old"
        draft.mkdir()
        yield draft
        try:
            if target.is_dir():
                target.rename(displaced)
            draft.rename(target)
        except BaseException:
            if displaced.exists():
                displaced.rename(target)
            raise
