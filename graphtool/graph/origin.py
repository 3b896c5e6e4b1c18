"""Where a graph was loaded from."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from graphtool import proto

Format = Literal["graphdef", "metagraph", "savedmodel"]
Encoding = Literal["binary", "text", "json"]
FORMAT_NAMES = {"graphdef": "GraphDef", "metagraph": "MetaGraphDef", "savedmodel": "SavedModel"}


class Origin(NamedTuple):
    path: Path | None  # The file that was read; None for standard input. A SavedModel's other files lie beside it.
    format: Format
    encoding: Encoding
    saved_model: proto.SavedModel | None = None  # The rest of a SavedModel: this graph's entry is left empty.
    position: int = 0  # Of that entry among its meta graphs.
