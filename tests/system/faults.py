"""Stepping in at each file operation of a write, to fail it, send a signal or see what a power cut would leave."""

import io
import os
import shutil
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

_OPERATIONS = [(os, name) for name in ("open", "mkdir", "rmdir", "unlink", "replace", "rename", "chmod", "fsync")]
_OPERATIONS += [(io, "open"), (shutil, "copyfile")]


@contextmanager
def intercepted(step):
    """Have `step(name, arguments, perform)` stand in for each operation. Those that it makes itself are left alone."""
    busy = []

    def standing_in(name, real):
        def operation(*arguments, **options):
            if busy:
                return real(*arguments, **options)
            busy.append(name)
            try:  # A sync is only noted: the disk's own is slow, and shows nothing.
                return step(name, arguments, lambda: None if name == "fsync" else real(*arguments, **options))
            finally:
                busy.pop()

        return operation

    with pytest.MonkeyPatch.context() as patch:
        for module, name in _OPERATIONS:
            patch.setattr(module, name, standing_in(name, getattr(module, name)))
        yield


def tree(folder):
    """Return all that is in a folder, hidden or not: each file's bytes, and None for each folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")
    }


def plant(folder, entries):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in sorted(entries.items()):
        (folder / name).mkdir() if content is None else (folder / name).write_bytes(content)


def crash_states(folder, work):
    """Return each state in which a kill or a power cut during `work()` could leave the folder.

    A file that was not synced may be empty, and any one rename whose folder was not synced may be lost.
    """
    states, synced, unsynced_renames = [], {path.stat().st_ino for path in folder.rglob("*")}, []

    def step(name, arguments, perform):
        is_new_name = name == "replace" and not Path(arguments[1]).exists()
        try:
            return perform()
        finally:
            if name == "fsync":
                status = os.fstat(arguments[0])
                synced.add(status.st_ino)
                if stat.S_ISDIR(status.st_mode):
                    unsynced_renames[:] = [rename for rename in unsynced_renames if rename[0] != status.st_ino]
            if is_new_name:
                source, target = (Path(path).relative_to(folder).as_posix() for path in arguments)
                unsynced_renames.append((Path(arguments[1]).parent.stat().st_ino, source, target))
            killed = tree(folder)
            cut = {
                key: data and (data if (folder / key).stat().st_ino in synced else b"") for key, data in killed.items()
            }
            lost = [
                {source if key == target else key: data for key, data in cut.items()}
                for _, source, target in unsynced_renames
                if target in cut and source not in cut
            ]
            states.extend(state for state in (killed, cut, *lost) if state not in states)

    with intercepted(step):
        work()
    return states
