"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphtool.diagnostics import FileError, Location

# On Windows, what is made in a folder of the mode 0o700 (as tempfile's are) stays closed to others after it is moved.
_SCRATCH_MODE = 0o777 if os.name == "nt" else 0o700


@contextmanager
def writing_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make an OSError in the block a FileError about `path`."""
    try:
        yield
    except OSError as error:
        location = Location(file=os.fspath(path))
        raise FileError("cannot-write", f"cannot write: {error.strerror or error}", location) from error


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an empty folder on the file system of `path`, from which a rename is atomic; remove it afterwards.

    An OSError in the block becomes a FileError about `path`.
    """
    scratch = path.parent / f".graphtool-{os.urandom(6).hex()}"
    with writing_to(path):
        scratch.mkdir(_SCRATCH_MODE, parents=True)
        try:
            yield scratch
        finally:
            _remove(scratch)


def _remove(scratch: Path) -> None:
    """What was replaced may be read-only or still be open, and neither makes a finished write a failure."""
    with suppress(OSError):
        for folder, subfolders, files in os.walk(scratch):
            for name in [*subfolders, *files] if os.name == "nt" else subfolders:
                if not (path := Path(folder, name)).is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write. When the block ends without an error, that file replaces `path`."""
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not os.path.isfile(target):  # noqa: PTH113 - It never raises.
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
    target = Path(os.path.realpath(path))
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
