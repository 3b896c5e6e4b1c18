"""Exchanging several files as one step, with a record from which a half-done exchange is undone.

The old files move into the workspace and the drafts move out of it. The last of these renames is the commit. Where
each file lies tells how far the exchange got, so the record is written once and undoing can itself be interrupted.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from os.path import lexists
from pathlib import Path
from typing import NamedTuple, Self

from graphtool.system.workspace import Workspace, stem_of

VERSION = 1
_SAVED_MODEL_STEMS = {"variables", "assets", "debug", "fingerprint", "keras_metadata"}


class Journal(NamedTuple):
    """Names are relative to the output's folder, in the order of the work."""

    folders: list[str]  # To be made.
    displaced: list[str]
    added: list[str]

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        """Read a workspace's journal.

        Raises ValueError for a journal that is not to be followed. It may have come with a stranger's model.
        """
        if not all(os.access(folder, os.R_OK | os.X_OK) for folder in (workspace.new, workspace.old)):
            raise ValueError("the files that it set aside cannot be seen")
        try:
            record = json.loads(workspace.journal.read_bytes())
            if record["version"] != VERSION:
                raise ValueError(f"its journal has the version {record['version']!r}, and only {VERSION} is known here")
            journal = cls(*([*record[field]] for field in cls._fields))
            if journal.added and all(_is_own(workspace, name) for names in journal for name in names):
                return journal
        except (LookupError, TypeError, RecursionError, json.JSONDecodeError, UnicodeError):
            raise ValueError("its journal is damaged") from None
        raise ValueError("its journal names files that are no part of the output")

    def carry_out(self, workspace: Workspace) -> None:
        *others, last = self.added
        if others or self.displaced or self.folders:
            self._record(workspace)
            for name in self.folders:
                (workspace.folder / name).mkdir()
            self._move(workspace.folder, workspace.old, self.displaced)
            self._move(workspace.new, workspace.folder, others)
        self._move(workspace.new, workspace.folder, [last])

    def is_committed(self, workspace: Workspace) -> bool:
        return not lexists(workspace.new / self.added[-1]) and lexists(workspace.folder / self.added[-1])

    def is_overtaken(self, workspace: Workspace) -> bool:
        """Whether another program has since written the last file, so that undoing would spoil what it wrote."""
        last = self.added[-1]
        was_vacant = len(self.added) > 1 and (last not in self.displaced or lexists(workspace.old / last))
        return was_vacant and lexists(workspace.new / last) and lexists(workspace.folder / last)

    def undo(self, workspace: Workspace) -> None:
        folder, new, old = workspace.folder, workspace.new, workspace.old
        placed = [name for name in self.added if not lexists(new / name) and lexists(folder / name)]
        self._move(folder, new, placed[::-1])
        missing = [name for name in self.displaced if lexists(old / name)]
        self._move(old, folder, missing[:0:-1])
        self._move(old, folder, missing[:1])
        for name in reversed(self.folders):
            with suppress(OSError):  # It was not made yet, or somebody has put a file in it.
                (folder / name).rmdir()

    def _record(self, workspace: Workspace) -> None:
        for name in self.displaced:
            (workspace.old / name).parent.mkdir(parents=True, exist_ok=True)
        draft = workspace.new / ".journal"
        draft.write_text(json.dumps({"version": VERSION, **self._asdict()}), encoding="utf-8")
        sync_file(draft)
        _sync_folders([*_holding(workspace.new, self.added), *_holding(workspace.old, self.displaced)])
        draft.replace(workspace.journal)
        _sync_folders([workspace.path, workspace.folder])

    @staticmethod
    def _move(source: Path, destination: Path, names: list[str]) -> None:
        """Move these entries from one folder to another.

        The renames are on the disk when this returns, so a power cut cannot put a later one before them.
        """
        for name in names:
            (source / name).replace(destination / name)
        _sync_folders([*_holding(destination, names), *_holding(source, names)])


def _is_own(workspace: Workspace, name: str) -> bool:
    path = Path(name)
    stem = stem_of(path.parts[0])
    is_part = stem == workspace.stem or (workspace.stem == "saved_model" and stem in _SAVED_MODEL_STEMS)
    parents = [(root / path).parent for root in (workspace.folder, workspace.new, workspace.old)]
    is_inside = not path.anchor and os.pardir not in path.parts and not path.parts[0].startswith(".graphtool")
    return is_part and is_inside and all(Path(os.path.realpath(parent)) == parent for parent in parents)


def _holding(root: Path, names: Iterable[str]) -> set[Path]:
    return {root / parent for name in names for parent in Path(name).parents}


def sync_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _sync_folders(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):  # Windows and some network file systems cannot sync a folder.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
