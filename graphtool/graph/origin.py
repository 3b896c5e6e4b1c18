"""Where a graph was loaded from, and what it has gained since that the files there do not hold."""

from __future__ import annotations

from collections.abc import Mapping
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphtool import proto
from graphtool.diagnostics import FileError, Location
from graphtool.system.stamps import Stamp, is_same_file, stamp_of

if TYPE_CHECKING:
    from graphtool.checkpoint.reader import Checkpoint
    from graphtool.graph.graph import Graph

Format = Literal["graphdef", "metagraph", "savedmodel"]
Encoding = Literal["binary", "text", "json", "graphml", "tfjs", "events"]
SERVING_TAG = "serve"
FORMAT_NAMES = {"graphdef": "GraphDef", "metagraph": "MetaGraphDef", "savedmodel": "SavedModel"}


class Origin(NamedTuple):
    path: Path | None  # The file that was read; None for standard input. A SavedModel's other files lie beside it.
    format: Format
    encoding: Encoding
    saved_model: proto.SavedModel | None = None  # The rest of a SavedModel: this graph's entry is left empty.
    position: int = 0  # Of that entry among its meta graphs.
    signatures: Mapping[str, proto.SignatureDef] = {}  # As the file has them, which is what its other files fit.
    stamps: Mapping[Path, Stamp] = {}  # Of the file and its checkpoint's index, as they were; empty without the latter.
    packed: str | None = None  # How messages name the model, if it was compressed or in an archive.
    other_forms: tuple[str, ...] = ()  # The same model in other forms, in that archive.

    def is_at(self, path: Path) -> bool:
        """Whether this is the file that was read, or where it was."""
        return self.path is not None and (is_same_file(self.path, path) or realpath(self.path) == realpath(path))

    def require_current(self) -> None:
        """Raise FileError if another model has taken this one's place. New values alone, or a new graph, do no harm."""
        if self.stamps and all(stamp_of(path) not in (stamp, None) for path, stamp in self.stamps.items()):
            message = "the model has been replaced since it was loaded, so its variables' values are gone"
            raise FileError("changed-file", message, Location(file=str(self.path)), "load it again")


class Contents(NamedTuple):
    """Only `graphtool.model` reads or replaces this. Values and files are not read until they are needed."""

    checkpoint: Checkpoint | None = None  # In place of the one beside the file.
    saved: Mapping[Any, Any] = {}  # By resource, its place in that checkpoint, where the saver does not say.
    assets: Mapping[str, Path] = {}  # By asset name, in place of the files in assets/.
    stamps: Mapping[Path, Stamp] = {}  # Of those files, when they were taken.
    loaded: Graph | None = None  # A model with an object graph, as its file has it.
    traced: Graph | None = None  # The model as it was when its object graph's functions were last known to be true.
    stale: frozenset[str] = frozenset()  # Those functions that edits before then did not reach.
    is_recomputed: bool = False  # Whether it now computes something other than its Keras metadata describes.
