"""Codes that are ignored only for some paths."""

import glob
import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path

from graphtool.formats.source import SAVED_MODEL_FILES

PathIgnores = tuple[tuple[str, tuple[str, ...]], ...]  # Absolute patterns, each with its codes.


def anchored(ignores: Mapping[str, Iterable[str]]) -> PathIgnores:
    """Return the patterns made absolute, so that they mean the same in a worker's folder."""
    here = Path(glob.escape(str(Path.cwd())))
    return tuple(
        (os.path.normpath(here / pattern), (codes,) if isinstance(codes, str) else tuple(codes))
        for pattern, codes in ignores.items()
    )


def ignored_at(model: str, ignores: PathIgnores) -> tuple[str, ...]:
    """Return the codes of the patterns that match a model, its SavedModel's file, or a folder above it."""
    if not ignores:
        return ()
    path = Path(os.path.abspath(model))  # noqa: PTH100 - Path.resolve would follow links out of the project.
    own = [path / name for name in SAVED_MODEL_FILES if os.path.isfile(path / name)]  # noqa: PTH113
    places = [str(place) for place in (*own, path, *path.parents)]

    def matches(pattern: str) -> bool:
        forms = pattern, pattern.replace(f"**{os.sep}", "")  # `**/` also stands for no folder at all.
        return any(fnmatch(place, form) for place in places for form in forms)

    return tuple(code for pattern, codes in ignores if matches(pattern) for code in codes)
