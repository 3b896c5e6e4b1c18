"""The hidden folder beside an output that holds a write's lock, drafts and journal, and exists only during it."""

import errno
import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

_PREFIX = ".graphtool-"
_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP}
# On Windows, what is made in a folder of the mode 0o700 (as tempfile's are) stays closed to others after it is moved.
_PRIVATE = 0o777 if os.name == "nt" else 0o700


def stem_of(name: str) -> str:
    """Return the start of a name that all files of one model share, as "model" in "model-20.data-00000-of-00001"."""
    return re.split(r"[.-]", name, maxsplit=1)[0][:40]


def is_workspace(path: Path) -> bool:
    return path.name.startswith(_PREFIX)


def outputs_being_written(folder: Path) -> list[Path]:
    """Return a stand-in for each output in the folder that has a workspace."""
    return [folder / f"{path.name.removeprefix(_PREFIX)}.any" for path in folder.glob(f"{_PREFIX}*")]


class Workspace:
    """Outputs with one stem share it. `new` holds the drafts and `old` what they displace, under the outputs' names."""

    def __init__(self, output: Path) -> None:
        self.folder = Path(os.path.realpath(output.parent))
        self.stem = stem_of(output.name)
        self.path = self.folder / f"{_PREFIX}{self.stem}"
        self.new, self.old, self.journal = self.path / "new", self.path / "old", self.path / "journal.json"
        self._lock = self.path / "lock"
        self._descriptor: int | None = None

    def try_lock(self, *, or_go_without: bool = False) -> bool:
        """Take the lock unless another has it. `or_go_without` is for a file system that has no locks."""
        from filelock import lock_descriptor

        try:
            self.path.mkdir()
        except FileExistsError:
            self._require_trusted()
        try:
            self._descriptor = os.open(self._lock, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
            # Each holder removes the file, so the one that was opened may no longer be the lock.
            if lock_descriptor(self._descriptor, blocking=False) and os.path.samestat(
                os.fstat(self._descriptor), self._lock.stat()
            ):
                return True
        except FileNotFoundError:
            pass
        except OSError as error:
            if or_go_without and error.errno in _NO_LOCKS and self._descriptor is not None:
                return True
            self._close()
            raise
        self._close()
        return False

    def unlock(self) -> None:
        """Give up the lock if this object has it, and remove the workspace if nothing else is in it."""
        if self._descriptor is not None:
            if os.name == "nt":  # An open file cannot be removed there, which also spares that of the next holder.
                self._close()
            with suppress(OSError):
                self._lock.unlink()
            self._close()
        with suppress(OSError):
            self.path.rmdir()

    def prepare(self) -> None:
        """Make the folders for the new and the old files.

        Raises FileExistsError if `clear` left something, which would be mistaken for a part of this write.
        """
        self.new.mkdir(_PRIVATE)
        self.old.mkdir(_PRIVATE)

    def clear(self) -> None:
        """Remove all but the lock. What cannot go, as a file that is open on Windows, waits for the next command."""
        with suppress(OSError):
            self.journal.unlink(missing_ok=True)
            for folder in (self.new, self.old):
                for file in folder.rglob("*") if os.name == "nt" else ():
                    file.chmod(0o700)  # A read-only file cannot be removed there.
                shutil.rmtree(folder, ignore_errors=True)

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _require_trusted(self) -> None:
        """Refuse a workspace that is another user's, or no folder.

        In a folder such as /tmp, others can make a workspace although they cannot touch the output.
        """
        with suppress(FileNotFoundError):
            found = self.path.lstat()
            is_foreign = self.folder.stat().st_mode & stat.S_ISVTX and found.st_uid != os.geteuid()
            if is_foreign or not stat.S_ISDIR(found.st_mode):
                raise PermissionError(errno.EACCES, f"{self.path.name!r} is in the way, and is not a folder of yours")
