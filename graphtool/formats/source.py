"""From a path to the bytes of a file."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from graphtool.diagnostics import FileError, did_you_mean, listing
from graphtool.formats import limits
from graphtool.graph.graph import Graph
from graphtool.model.companions import meta_prefix
from graphtool.system.atomic import recover
from graphtool.system.stamps import Stamp, stamp_of

if TYPE_CHECKING:
    from graphtool.model.writing.packaging import Package

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
TFJS_FILE = "model.json"
_GRAPH_PATTERNS = ("*/saved_model.pb", "*/saved_model.pbtxt", "*.meta", "*.pb", "*.pbtxt", "*.bytes", "*/model.json")
_PIECE_BYTES = 1 << 24


def model_file(path: Path) -> Path:
    """Return the file to read: `path`, or the one in the folder of a SavedModel or a TensorFlow.js model."""
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        recover(path)
        return path
    if found := saved_model_file(path):
        return found
    if os.path.isfile(path / TFJS_FILE):  # noqa: PTH113
        return path / TFJS_FILE
    if (path / "saved_model.cpb").exists():
        cure = "save it without `experimental_image_format`, with the weights in variables"
        raise FileError("too-large", "this SavedModel is in the chunked format for graphs over 2 GB", hint=cure)
    hint = other_files_hint(path)
    raise FileError("not-a-graph", "this folder is no SavedModel: it has no saved_model.pb or .pbtxt", hint=hint)


def event_files(path: Path) -> list[Path]:
    """Return the event files of a folder that is a TensorBoard run, or holds runs and no model; else none."""
    if not os.path.isdir(path) or saved_model_file(path) or os.path.isfile(path / TFJS_FILE):  # noqa: PTH112, PTH113
        return []
    for pattern in ("*tfevents*", "*/*tfevents*", "*/*/*tfevents*"):
        if files := [file for file in path.glob(pattern) if is_log_name(file.name) and file.is_file()]:
            return files
        if _graph_files(path):
            break
    return []


def is_log_name(name: str) -> bool:
    """Whether TensorBoard takes a file of this name for an event file."""
    return "tfevents" in name and not name.startswith("._") and not name.endswith(".profile-empty")


def other_files_hint(folder: Path) -> str | None:
    inside = _graph_files(folder)
    return f"name one of the files in it: {listing(inside, 5)}" if inside else None


def _graph_files(folder: Path) -> list[str]:
    return [str(file) for pattern in _GRAPH_PATTERNS for file in sorted(folder.glob(pattern))]


def saved_model_file(folder: Path) -> Path | None:
    recover(folder / SAVED_MODEL_FILES[0])
    return next((folder / name for name in SAVED_MODEL_FILES if os.path.isfile(folder / name)), None)  # noqa: PTH113


def model_stamps(file: Path | None) -> dict[Path, Stamp]:
    """Return the stamps of a graph's file and of the checkpoint index that goes with it, if there is one."""
    if file is None or not file.name:
        return {}
    file = file.absolute()
    index = (
        file.parent / "variables/variables.index"
        if file.name in SAVED_MODEL_FILES
        else Path(f"{meta_prefix(file)}.index")
    )
    stamps = {path: stamp_of(path) for path in (file, index)}
    return stamps if all(stamps.values()) else {}


def require_current(graph: Graph, package: "Package") -> None:
    """Raise FileError if the package's values may be those of a model that has replaced the graph's own."""
    if graph.origin is not None and (package.tensors is not None or package.checkpoint_files):
        graph.origin.require_current()


def read_bytes(path: Path | None) -> bytes:
    """Return the content of a file, or for None of standard input."""
    with opened(path) as file:
        return read_whole(file)


def read_whole(file: BinaryIO) -> bytes:
    readable_size(file)
    return file.getvalue() if isinstance(file, io.BytesIO) else file.read()


def readable_size(file: BinaryIO) -> int:
    """Return a file's size, and go to its start. Raises FileError if that is over the limit."""
    _require_readable_size(size := file.seek(0, os.SEEK_END))
    file.seek(0)
    return size


@contextmanager
def opened(path: Path | None) -> Iterator[BinaryIO]:
    """Open a file, or for None standard input, so that it can be read more than once. Raises FileError."""
    try:
        if path is None:
            yield _read_stream(sys.stdin.buffer)
        else:
            with path.open("rb") as file:
                yield file if path.is_file() else _read_stream(file)
    except (FileNotFoundError, NotADirectoryError):
        raise FileError("missing-file", "no such file or folder", hint=_nearby(path) if path else None) from None
    except OSError as error:
        raise FileError("cannot-read", f"cannot read: {error.strerror or error}") from error


def _read_stream(stream: BinaryIO) -> io.BytesIO:
    content = io.BytesIO()
    while piece := stream.read(_PIECE_BYTES):
        _require_readable_size(content.tell() + len(piece))
        content.write(piece)
    content.seek(0)
    return content


def _require_readable_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        hint = "a model this large keeps its weights in a checkpoint: name its .meta file or its SavedModel folder"
        raise FileError("too-large", "the file is larger than 2 GB, the limit for a graph file", hint=hint)


def _nearby(path: Path) -> str | None:
    try:
        return did_you_mean(path.name, [sibling.name for sibling in path.parent.iterdir()])
    except OSError:
        return None
