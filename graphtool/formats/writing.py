"""Saving a graph in the format that a name or the caller asks for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from graphtool.checkpoint.locating import is_checkpoint_file
from graphtool.diagnostics import Diagnostic, FileError, GraphToolError, Location, UsageError, listing, loss, plural
from graphtool.formats import sniffing
from graphtool.formats.encoding import encode
from graphtool.formats.meta_graph import write_meta_graph
from graphtool.formats.outputs import is_asset
from graphtool.formats.saved_model import write_saved_model
from graphtool.formats.source import SAVED_MODEL_FILES, model_stamps
from graphtool.graph.graph import Graph, as_graph
from graphtool.graph.origin import FORMAT_NAMES, Encoding, Format
from graphtool.model import companions
from graphtool.model.signatures import all_signatures
from graphtool.model.writing.packaging import saved_model_package
from graphtool.system.atomic import replacing_file, writing_to
from graphtool.system.stamps import is_same_file
from graphtool.system.unpacked import split_at_file

if TYPE_CHECKING:
    import networkx

_FORMATS: dict[str, tuple[Format, Encoding]] = {
    "pb": ("graphdef", "binary"),
    "pbtxt": ("graphdef", "text"),
    "json": ("graphdef", "json"),
    "meta": ("metagraph", "binary"),
    "graphml": ("metagraph", "graphml"),
    "savedmodel": ("savedmodel", "binary"),
}
# Longest first, since the first match counts.
_SUFFIXES: dict[str, tuple[Format, Encoding]] = {
    ".meta.pbtxt": ("metagraph", "text"),
    ".meta.json": ("metagraph", "json"),
    **{f".{name}": _FORMATS[name] for name in ("pb", "pbtxt", "json", "meta", "graphml")},
}


def save(graph: Graph | networkx.DiGraph[str], path: str | os.PathLike[str], to: str | None = None) -> list[Diagnostic]:
    """Write a graph or a network, whole or not at all, and return a warning for each thing that the format cannot hold.

    The suffix names the format: .pb, .pbtxt, .json, .meta, .meta.pbtxt, .meta.json or .graphml, and none for a
    SavedModel. `to` ("pb", "pbtxt", "json", "meta", "graphml" or "savedmodel") overrides it. Raises FileError if it
    cannot be written. A name in .onnx exports the default signature; `to_onnx` has the options for that.

        save(load("samples/models/digits.pb"), "digits.pbtxt")
    """
    graph, location = as_graph(graph), Location(file=os.fspath(path))
    try:
        if is_onnx(path, to):
            from graphtool.export.exporting import to_onnx

            (exported := to_onnx(graph)).save(path)
            return exported.warnings
        with writing_to(path):
            losses = _write(graph, Path(path), *output_format(graph, path, to))
    except GraphToolError as error:
        raise error.at(location) from None
    return [warning.at(location) for warning in losses]


def is_onnx(path: str | os.PathLike[str], to: str | None = None) -> bool:
    """Whether a name, or else the format that overrides it, asks for ONNX."""
    return to == "onnx" if to is not None else os.fspath(path).lower().endswith(".onnx")


def output_format(graph: Graph, path: str | os.PathLike[str], to: str | None = None) -> tuple[Format, Encoding]:
    """Return the format ("graphdef", "metagraph" or "savedmodel") and the encoding that `save` would write."""
    format, encoding = _named_format(graph, path, to)
    return "graphdef" if encoding == "graphml" and graph.meta is None else format, encoding


def _named_format(graph: Graph, path: str | os.PathLike[str], to: str | None) -> tuple[Format, Encoding]:
    name, target = os.fspath(path), Path(path)
    _require_writable_form(graph, target)
    if name in ("", "-"):
        raise UsageError("unknown-format", "a graph is written to a named file or folder, not to standard output")
    if is_onnx(path, to):
        raise UsageError("unknown-format", "only `graphtool convert` writes ONNX", hint="write a .pb, and convert that")
    if to is not None:
        if to not in _FORMATS:
            raise UsageError("unknown-format", f"{to!r} is not a format", hint=f"the formats are {listing(_FORMATS)}")
        return _FORMATS[to]
    if graph.meta is not None and graph.origin is not None and graph.origin.is_at(target):
        # The suffix of saved_model.pb would turn it into a bare graph, and so destroy the model.
        return graph.origin.format, graph.origin.encoding
    for suffix, chosen in _SUFFIXES.items():
        if name.lower().endswith(suffix):
            return chosen
    if not target.suffix or target.suffix[1:].isdigit() or name.endswith(("/", os.sep)) or os.path.isdir(name):  # noqa: PTH112
        return _FORMATS["savedmodel"]
    hint = "use .pb, .pbtxt, .json, .meta, .graphml, .onnx or no suffix (a SavedModel), or name the format with `to=`"
    raise UsageError("unknown-format", f"the suffix {target.suffix!r} names no format", Location(file=name), hint)


def _require_writable_form(graph: Graph, target: Path) -> None:
    origin = graph.origin
    if origin is None or (origin.packed is None and origin.encoding not in ("tfjs", "events")):
        return
    source = origin.path if origin.packed is None else split_at_file(Path(origin.packed))[0]
    if source is not None and is_same_file(source, target):
        message = "cannot write here: it would replace the input, whose format is read but not written"
        raise FileError("cannot-write", message, Location(file=str(target)), "name another file, such as model.pb")


def _write(graph: Graph, path: Path, format: Format, encoding: Encoding) -> list[Diagnostic]:
    origin = graph.origin
    if format == "savedmodel":
        is_own_file = origin is not None and origin.format == format and origin.is_at(path)
        losses = _write_over_own_file(graph, path, encoding) if is_own_file else write_saved_model(graph, path)
    else:
        require_replaceable(path)
        losses = (
            write_meta_graph(graph, path, encoding)
            if format == "metagraph"
            else _write_alone(graph, path, format, encoding)
        )
        if dropped := list(_beyond(graph, format)):
            kind = "GraphML" if encoding == "graphml" else f"a {FORMAT_NAMES[format]}"
            hint = "a SavedModel (a name without a suffix) keeps everything"
            losses.append(loss(f"{kind} cannot hold the model's {', '.join(dropped)}", hint))
    if origin and origin.path and origin.stamps and (origin.is_at(path) or is_same_file(origin.path.parent, path)):
        graph.origin = origin._replace(stamps=model_stamps(origin.path))  # What lies there now is this very model.
    return losses


def _write_alone(graph: Graph, path: Path, format: Format, encoding: Encoding) -> list[Diagnostic]:
    pieces, losses = encode(graph, format, encoding)
    with replacing_file(path) as draft, draft.open("wb") as file:
        file.writelines(pieces)
    return losses


def _write_over_own_file(graph: Graph, path: Path, encoding: Encoding) -> list[Diagnostic]:
    """A SavedModel's file stands for its folder, unless it has been taken out of that and named otherwise."""
    for file in (path, Path(os.path.realpath(path))):
        if file.name in SAVED_MODEL_FILES:
            return write_saved_model(graph, file.parent, file.name, encoding)
    package = saved_model_package(graph)
    if package.tensors is not None or not all(is_same_file(path.parent / n, f) for n, f in package.files.items()):
        message = "cannot write: the model's variables or assets have changed, and this file has no folder of its own"
        raise FileError("cannot-write", message, hint="name a new folder")
    return [*_write_alone(package.graph, path, "savedmodel", encoding), *package.warnings]


def require_replaceable(path: Path) -> None:
    """Raise FileError if one file would take the place of a part of a larger model."""
    if not path.is_file():
        return
    if is_checkpoint_file(path):
        raise FileError("cannot-write", "cannot write a graph here: it would replace a checkpoint's file")
    if is_asset(path):
        raise FileError("cannot-write", "cannot write a graph here: it would replace a SavedModel's asset")
    if path.name in SAVED_MODEL_FILES:
        with path.open("rb") as file:
            if sniffing.is_saved_model(file.read(sniffing.HEAD_BYTES)):
                message = "cannot write a lone graph here: it would replace a SavedModel's own file"
                raise FileError("cannot-write", message, hint="to replace the SavedModel, name its folder")


def _beyond(graph: Graph, format: Format) -> Iterator[str]:
    """Yield the parts of the model that a single file of this format has no place for."""
    meta, origin = graph.meta, graph.origin
    if meta is None:
        return
    counts = {"asset": len(companions.asset_names(meta))}
    if origin is not None and origin.saved_model is not None:
        counts["other meta graph"] = len(origin.saved_model.meta_graphs) - 1
    if format == "graphdef":
        counts = {"signature": len(all_signatures(meta)), "collection": len(meta.collection_def), **counts}
    yield from (plural(count, noun) for noun, count in counts.items() if count)
    if format == "graphdef":
        yield from (
            name
            for field, name in (("saver_def", "saver"), ("object_graph_def", "object graph"))
            if meta.HasField(field)
        )
        prefix = companions.checkpoint_prefix(graph)
        has_values = graph.contents.checkpoint is not None or (prefix is not None and companions.files_at(prefix))
        if has_values and companions.variable_names(graph):
            yield "variable values"
