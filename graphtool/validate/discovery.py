"""The models among the files and folders that a user names."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from graphtool.formats.sniffing import encoding_of, starts_with_node
from graphtool.system.workspace import outputs_being_written

_MODEL_FOLDER_MARKS = {"saved_model.pb", "saved_model.pbtxt", "tfhub_module.pb"}
_GRAPH_SUFFIXES = (".pb", ".graphdef", ".pb.bytes")
# Label maps and all kinds of configuration have these too. Unity names any binary asset .bytes, and its notes .meta.
_SHARED_SUFFIXES = (".meta", ".pbtxt", ".json", ".bytes", ".graphml")
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_PEEKED_BYTES = 2**16
_GRAPH_FIELD = re.compile(rb'(?i)\b(node|node_?def|graph_?def|meta_?graphs|meta_?info_?def)"?[\s:]*[{<\[]')
_OTHER_META = re.compile(rb"(\xef\xbb\xbf)?(fileFormatVersion:|\s*\{)")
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


def models_among(paths: Iterable[str], exclude: Iterable[str] = ()) -> list[str]:
    """Return only what a search of the current folder would take for models, of these files and in these folders.

    A file of a SavedModel stands for that model. This suits the changed files that a Git hook is given.
    """
    patterns = [pattern.rstrip("/") for pattern in exclude]
    found = (model for path in paths for model in _models_at(Path(path), patterns))
    return find_models(found)


def _models_at(path: Path, patterns: list[str]) -> list[str]:
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    for step in (*reversed(path.parents), path):
        if step.name not in ("", "..") and not _is_wanted(step, patterns):
            return []
        if any(os.path.isfile(step / mark) for mark in _MODEL_FOLDER_MARKS):  # noqa: PTH113
            return [str(step)]
    if path.is_dir():
        return sorted(_models_in(path, patterns))
    return [str(path)] if _may_be_graph(path) else []


def _is_wanted(path: Path, patterns: list[str]) -> bool:
    excluded = any(fnmatchcase(path.as_posix(), form) for pattern in patterns for form in (pattern, f"*/{pattern}"))
    return not (excluded or path.name.startswith(".") or path.name in _SKIPPED_FOLDERS)


def _models_in(top: Path, patterns: list[str]) -> Iterator[str]:
    seen: set[str] = set()  # Links are followed, and may lead in a circle.
    unreadable: list[OSError] = []
    for folder, subfolders, files in os.walk(top, onerror=unreadable.append, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
        elif _MODEL_FOLDER_MARKS.intersection(files) or _is_half_written(Path(folder), subfolders):
            subfolders.clear()
            yield folder
        else:
            subfolders[:] = sorted(name for name in subfolders if _is_wanted(Path(folder, name), patterns))
            candidates = (Path(folder, name) for name in files)
            yield from (str(path) for path in candidates if _is_wanted(path, patterns) and _may_be_graph(path))
        seen.add(real)
    yield from (error.filename for error in unreadable)


def _is_half_written(folder: Path, subfolders: list[str]) -> bool:
    """A write that was cut off may have moved the graph aside. Reading the model puts it back."""
    outputs = outputs_being_written(folder) if "variables" in subfolders else []
    return any(output.stem == "saved_model" for output in outputs)


def _may_be_graph(path: Path) -> bool:
    """A damaged graph must fail the check, so only what is plainly something else is passed over."""
    name, suffix = path.name.lower(), path.suffix.lower()
    if not name.endswith(_GRAPH_SUFFIXES + _SHARED_SUFFIXES) or path.is_fifo():
        return False
    if name.endswith(_GRAPH_SUFFIXES):
        return True
    try:
        with path.open("rb") as file:
            head = file.read(_PEEKED_BYTES)
    except OSError:
        return True
    if suffix == ".graphml":
        return b"graphtool_format" in head
    if suffix == ".meta" and not _OTHER_META.match(head):
        return True
    if suffix == ".bytes" and encoding_of(head) == "binary":
        return starts_with_node(head)
    is_binary_graph = suffix == ".pbtxt" and b"\x12" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = head.replace(b"\0", b"")  # Good enough for finding ASCII words in UTF-16.
    is_pointer = suffix == ".pbtxt" and text.startswith(b"version https://git-lfs")
    return is_binary_graph or is_pointer or bool(_GRAPH_FIELD.search(text) and _OP_FIELD.search(text))
