"""The models among the files and folders that a user names."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

_MODEL_FOLDER_MARKS = {"saved_model.pb", "saved_model.pbtxt", "tfhub_module.pb"}
_GRAPH_SUFFIXES = (".pb", ".meta", ".graphdef")
_SHARED_SUFFIXES = (".pbtxt", ".json")  # Label maps and all kinds of configuration have these too.
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_PEEKED_BYTES = 2**16
_GRAPH_FIELD = re.compile(rb'(?i)\b(node|node_?def|graph_?def|meta_?graphs|meta_?info_?def)"?[\s:]*[{<\[]')
_OP_FIELD = re.compile(rb'\b(op|tags)"?\s*[:{]')


def find_models(paths: Iterable[str], exclude: Iterable[str] = ()) -> list[str]:
    """Return each model once: the files as they are named, and what the folders hold, sorted.

    A SavedModel's folder is one model. A folder without any is kept, so that reading it reports the mistake.
    `exclude` holds patterns for the names or paths of what to pass over inside folders.
    """
    patterns = [pattern.rstrip("/") for pattern in exclude]
    found: dict[str, str] = {}
    for path in paths:
        inside = sorted(_models_in(Path(path), patterns)) if path != "-" and Path(path).is_dir() else []
        for model in inside or [path]:
            found.setdefault(os.path.realpath(model), model)
    return list(found.values())


def _models_in(top: Path, patterns: list[str]) -> Iterator[str]:
    def is_wanted(path: Path) -> bool:
        excluded = any(fnmatchcase(path.as_posix(), form) for pattern in patterns for form in (pattern, f"*/{pattern}"))
        return not (excluded or path.name.startswith(".") or path.name in _SKIPPED_FOLDERS)

    seen: set[str] = set()  # Links are followed, and may lead in a circle.
    unreadable: list[OSError] = []
    for folder, subfolders, files in os.walk(top, onerror=unreadable.append, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
        elif _MODEL_FOLDER_MARKS.intersection(files):
            subfolders.clear()
            yield folder
        else:
            subfolders[:] = sorted(name for name in subfolders if is_wanted(Path(folder, name)))
            candidates = (Path(folder, name) for name in files)
            yield from (str(path) for path in candidates if is_wanted(path) and _may_be_graph(path))
        seen.add(real)
    yield from (error.filename for error in unreadable)


def _may_be_graph(path: Path) -> bool:
    """A damaged graph must fail the check, so only what is plainly something else is passed over."""
    suffix = path.suffix.lower()
    if suffix not in _GRAPH_SUFFIXES + _SHARED_SUFFIXES or path.is_fifo():
        return False
    if suffix in _GRAPH_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            head = file.read(_PEEKED_BYTES)
    except OSError:
        return True
    is_binary_graph = suffix == ".pbtxt" and b"\x12" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = head.replace(b"\0", b"")  # Good enough for finding ASCII words in UTF-16.
    is_pointer = suffix == ".pbtxt" and text.startswith(b"version https://git-lfs")
    return is_binary_graph or is_pointer or bool(_GRAPH_FIELD.search(text) and _OP_FIELD.search(text))
