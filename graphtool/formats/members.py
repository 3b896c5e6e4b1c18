"""Which model is meant, in an unpacked archive."""

import os
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from graphtool.checkpoint.locating import FINGERPRINT
from graphtool.diagnostics import FileError, listing
from graphtool.formats import foreign, sniffing
from graphtool.formats.source import SAVED_MODEL_FILES, is_log_name
from graphtool.model.companions import SAVED_MODEL_PARTS

_LISTED = 12
_GRAPH_SUFFIXES = (".pb", ".graphdef")  # A damaged graph has only its name to show what it was.
_SNIFFED_SUFFIXES = (".meta", ".pbtxt", ".json", ".bytes")


class _Form(IntEnum):
    """The forms in which one model is published, the most useful first."""

    SAVED_MODEL = 0
    FROZEN = 1
    META_GRAPH = 2
    TEXT = 3
    OTHER = 4  # Nothing says that it is the same model as its neighbours.


def choose_model(folder: Path) -> tuple[Path, list[Path]]:
    """Return the model in a folder, and its other forms there. Raises FileError if there is none, or several."""
    files = sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    models = dict(_models(files))
    if not models:
        return _without_graph_files(folder, files), []
    best, *others = sorted(models, key=lambda model: (model != folder, models[model]))
    if others and best != folder and not _are_one_model(best, others, models):
        hint = f"name one of them: {listing(map(str, sorted(models)), _LISTED)}"
        raise FileError("several-models", f"the archive holds {len(models):,} models", hint=hint)
    return best, others


def _are_one_model(best: Path, others: list[Path], forms: dict[Path, _Form]) -> bool:
    """A model zoo puts a frozen graph, a checkpoint's .meta file and a folder `saved_model` side by side."""
    home = best if forms[best] == _Form.SAVED_MODEL and best.name != "saved_model" else best.parent
    return all(other.parent == home and forms[best] < forms[other] < _Form.OTHER for other in others)


def _models(files: list[Path]) -> Iterator[tuple[Path, _Form]]:
    folders = {file.parent for file in files if file.name in SAVED_MODEL_FILES}
    yield from ((folder, _Form.SAVED_MODEL) for folder in sorted(folders))
    for file in files:
        is_part = any(_is_part_of(file, folder) for folder in folders.intersection(file.parents))
        if not is_part and (form := _form_of(file)) is not None:
            yield file, form


def _is_part_of(file: Path, saved_model: Path) -> bool:
    top = file.relative_to(saved_model).parts[0]
    return top in (*SAVED_MODEL_FILES, *SAVED_MODEL_PARTS, FINGERPRINT)


def _form_of(file: Path) -> _Form | None:
    with file.open("rb") as stream:
        head = stream.read(sniffing.HEAD_BYTES)
    if sniffing.is_tfjs(head):
        return _Form.OTHER
    if file.suffix not in _GRAPH_SUFFIXES and not (file.suffix in _SNIFFED_SUFFIXES and sniffing.is_graph(head)):
        return None
    if file.suffix == ".meta":
        return _Form.META_GRAPH
    if file.suffix == ".pbtxt":
        return _Form.TEXT
    return _Form.FROZEN if "frozen" in file.name.lower() else _Form.OTHER


def _without_graph_files(folder: Path, files: list[Path]) -> Path:
    """A lone file is read whatever it is, so that the message says what it is."""
    if logs := [file for file in files if is_log_name(file.name)]:
        return Path(os.path.commonpath([log.parent for log in logs]))
    names = [file.relative_to(folder).as_posix() for file in files]
    foreign.refuse_by_members(names)
    if len(files) == 1:
        return files[0]
    hint = f"it holds {listing(names, _LISTED)}" if names else None
    if any(file.suffix in (".index", ".ckpt") for file in files):
        hint = "it holds a checkpoint's weights: see them with `graphtool checkpoint list`"
    raise FileError(
        "not-a-graph", "the archive holds no TensorFlow graph" if names else "the archive is empty", hint=hint
    )
