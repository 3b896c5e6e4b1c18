"""The one way to write: an output's files are drafted under a lock, and then appear together or not at all."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from os.path import lexists
from pathlib import Path

from graphtool.diagnostics import FileError, Location
from graphtool.system.journal import Journal, sync_file
from graphtool.system.progress import current_listener
from graphtool.system.signals import DeferredSignals
from graphtool.system.workspace import Workspace

_POLL_SECONDS = 0.02
_being_written: ContextVar[frozenset[Path]] = ContextVar("being_written", default=frozenset())


@contextmanager
def writing_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make an OSError in the block a FileError about `path`."""
    try:
        yield
    except OSError as error:
        location = Location(file=os.fspath(path))
        raise FileError("cannot-write", f"cannot write: {error.strerror or error}", location) from error


class Transaction:
    """The changes to the files in and below `folder`. No file that it is not told of is touched."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.folder = folder
        self._workspace = workspace
        self._added: dict[Path, None] = {}
        self._removed: dict[Path, None] = {}
        self._folders: set[Path] = set()

    def draft(self, path: Path) -> Path:
        """Return where to write what will replace `path`. Ask last for the file by which readers find the others."""
        name = self._name(path)
        if lexists(path) and not (path.is_symlink() or path.is_file()):
            raise OSError(errno.EEXIST, f"{name.as_posix()!r} is not a regular file")
        self._added[name] = None
        self._folders.update(name.parents)
        draft = self._workspace.new / name
        draft.parent.mkdir(parents=True, exist_ok=True)
        return draft

    def remove(self, path: Path) -> None:
        """Have this file go, if it is there and gets no draft."""
        if path.is_symlink() or path.is_file():
            self._removed[self._name(path)] = None

    def add_folder(self, path: Path) -> None:
        if not path.is_dir():
            name = self._name(path)
            self._folders.update([name, *name.parents])

    def _name(self, path: Path) -> Path:
        name = path.relative_to(self.folder)
        for parent in name.parents[:-1]:
            if (self.folder / parent).is_symlink():  # What lies there may be another model's too.
                raise OSError(errno.ELOOP, f"{parent.as_posix()!r} is a link; put a folder of its own in its place")
        return name

    def _planned(self) -> Journal:
        """Finish the drafts, and return the moves. Only a lone draft is renamed straight over its predecessor."""
        folder, added = self._workspace.folder, list(self._added)
        replaced = [name for name in reversed(added) if lexists(folder / name)]
        removed = [name for name in self._removed if name not in self._added]
        for name in added:
            self._finish(self._workspace.new / name, [folder / other for other in (name, *replaced[:1], *removed[:1])])
        folders = sorted(name for name in self._folders if not (folder / name).is_dir())
        displaced = [*replaced, *removed] if len(added) > 1 else removed
        return Journal(*([name.as_posix() for name in names] for names in (folders, displaced, added)))

    def _finish(self, draft: Path, predecessors: list[Path]) -> None:
        """Flush a draft, and set its permissions.

        A private model stays private, and a new one follows the umask, as the workspace's own mode did.
        """
        sync_file(draft)
        old = next((path.stat() for path in predecessors if path.is_file()), None)
        with suppress(PermissionError):  # Some mounts give every file the same mode.
            draft.chmod(stat.S_IMODE(old.st_mode) & 0o777 if old else self._workspace.path.stat().st_mode & 0o666)
        for owner in (-1, old.st_uid) if old and os.name != "nt" else ():
            with suppress(OSError):  # Only root may give a file away, as when a container writes a mounted folder.
                os.chown(draft, owner, old.st_gid if old else -1)


@contextmanager
def replacing_files(output: Path) -> Iterator[Transaction]:
    """Yield a transaction on the folder of `output`, and commit it if the block ends without an error.

    `output` is a file or a prefix; other writers of it wait. Raises OSError, and then nothing has changed.
    """
    workspace = Workspace(output)
    if workspace.path in _being_written.get():
        raise OSError(errno.EDEADLK, "the write of a file with a name like it is under way, and waits for this one")
    with DeferredSignals() as signals, _made_if_needed(workspace.folder), _locked(workspace, signals, to_write=True):
        if (left := _left_journal(workspace)) and not left.is_overtaken(workspace):
            _settle(workspace, left)
        workspace.clear()
        transaction, journal = Transaction(workspace, output.parent), None
        token = _being_written.set(_being_written.get() | {workspace.path})
        try:
            workspace.prepare()
            with signals.interruptible():
                yield transaction
                journal = transaction._planned()
            journal.carry_out(workspace)
        finally:
            _being_written.reset(token)
            if journal is not None:
                _settle(workspace, journal)
            workspace.clear()


@contextmanager
def replacing_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write. When the block ends without an error, that file replaces `path`, or what it links to."""
    target = Path(os.path.realpath(path))
    if lexists(target) and not os.path.isfile(target):  # noqa: PTH113 - It never raises.
        raise FileError("cannot-write", "cannot write: it is not a regular file", Location(file=os.fspath(path)))
    with writing_to(path), replacing_files(target) as transaction:
        yield transaction.draft(target)


def recover(output: Path) -> None:
    """Before a file or prefix is read: wait for a commit that is under way, and undo one that was cut off.

    Raises FileError if the files are half replaced and cannot be put back.
    """
    workspace = Workspace(output)
    if not lexists(workspace.path):
        return
    try:
        with DeferredSignals() as signals, _locked(workspace, signals, to_write=False) as is_abandoned:
            left = _left_journal(workspace) if is_abandoned else None
            if left is not None:
                if left.is_overtaken(workspace):
                    return
                _settle(workspace, left)
            if is_abandoned:
                workspace.clear()
    except OSError as error:
        left = _left_journal(workspace)
        if left is not None and not (left.is_committed(workspace) or left.is_overtaken(workspace)):
            raise _unfinished(workspace, error.strerror or str(error)) from error


@contextmanager
def _locked(workspace: Workspace, signals: DeferredSignals, *, to_write: bool) -> Iterator[bool]:
    """Yield whether the lock is held. A reader waits only for a commit, not for the drafting before it."""
    try:
        while True:
            if to_write:
                workspace.folder.mkdir(parents=True, exist_ok=True)  # A failed writer removes what it made.
            is_held = workspace.try_lock(or_go_without=to_write)
            if is_held or not (to_write or lexists(workspace.journal)):
                break
            with signals.interruptible():
                if listener := current_listener():
                    listener("waiting for another writer", 0, None)
                time.sleep(_POLL_SECONDS)
        yield is_held
    finally:
        workspace.unlock()


@contextmanager
def _made_if_needed(folder: Path) -> Iterator[None]:
    """If the block fails, remove those of the folder and its parents that it made and left empty."""
    absent = [path for path in (folder, *folder.parents) if not lexists(path)]
    try:
        yield
    except BaseException:
        for path in absent:
            with suppress(OSError):
                path.rmdir()
        raise


def _left_journal(workspace: Workspace) -> Journal | None:
    try:
        return Journal.read(workspace) if os.path.isfile(workspace.journal) else None  # noqa: PTH113
    except (ValueError, OSError) as error:
        raise _unfinished(workspace, str(error)) from None


def _settle(workspace: Workspace, journal: Journal) -> None:
    try:
        if not journal.is_committed(workspace):
            journal.undo(workspace)
    except OSError as error:
        raise _unfinished(workspace, error.strerror or str(error)) from error


def _unfinished(workspace: Workspace, reason: str) -> FileError:
    message = f"a write to this folder was cut off, and cannot be undone: {reason}"
    hint = (
        f"read it again with the right to write there; or move the files in {str(workspace.old)!r} back by hand,"
        f" and then remove {workspace.path.name!r}"
    )
    return FileError("unfinished-write", message, Location(file=str(workspace.folder)), hint)
