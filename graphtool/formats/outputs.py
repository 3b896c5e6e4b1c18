"""Writing what is no model (a report, results, a picture) without ever putting it in a model's place."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphtool.checkpoint.locating import is_checkpoint_file
from graphtool.diagnostics import FileError, Location
from graphtool.formats import sniffing
from graphtool.formats.source import SAVED_MODEL_FILES, is_log_name
from graphtool.system.atomic import replacing_file, writing_to

# A model that is damaged, or of a kind that is not read here, has only its name to tell it by.
_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", ".onnx", ".tflite", ".h5", ".keras", ".safetensors")
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".pb.gz", ".pbtxt.gz", ".meta.gz")


def require_no_model(path: str | os.PathLike[str], what: str) -> None:
    """Raise FileError if writing `what` here would destroy a graph, a checkpoint or an asset."""
    with writing_to(path):
        is_model = _is_model(Path(path)) or _is_model(Path(os.path.realpath(path)))
    if is_model:
        hint = "-o takes the next word, also the first that a pattern such as *.pb stands for; name another file"
        message = f"cannot write {what} here: it would replace a model's file"
        raise FileError("cannot-write", message, Location(file=os.fspath(path)), hint)


@contextmanager
def replacing_output(path: str | os.PathLike[str], what: str) -> Iterator[Path]:
    """Give a path to write `what`, such as "a report", which takes the place of `path` once the block has ended well.

    Raises FileError rather than replace a graph, a checkpoint or an asset.
    """
    with replacing_file(path) as draft:
        require_no_model(path, what)
        yield draft


def is_asset(path: Path) -> bool:
    """Whether a file lies in `assets/` of a SavedModel that names it. A user's own files there do not count."""
    for folder in (parent for parent in path.absolute().parents if parent.name == "assets"):
        name = os.fsencode(path.name)
        graphs = (folder.with_name(each) for each in SAVED_MODEL_FILES)
        if any(graph.is_file() and name in graph.read_bytes() for graph in graphs):
            return True
    return False


def _is_model(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    if path.suffix.lower() in _MODEL_SUFFIXES or is_checkpoint_file(path) or is_asset(path):
        return True
    if path.name.lower().endswith(_ARCHIVE_SUFFIXES) or is_log_name(path.name):
        return True
    with path.open("rb") as file:
        head = file.read(sniffing.HEAD_BYTES)
    return sniffing.is_graph(head) or sniffing.is_tfjs(head)
