"""Saving a graph in the format that a name or the caller asks for."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from graphtool.diagnostics import Diagnostic, GraphToolError, Location, UsageError, listing, loss, plural
from graphtool.formats.encoding import encode
from graphtool.formats.saved_model import FINGERPRINT, write_saved_model
from graphtool.graph.graph import Graph
from graphtool.graph.origin import Encoding, Format
from graphtool.model import companions
from graphtool.system.atomic import replacing_file, writing_to

_FORMATS: dict[str, tuple[Format, Encoding]] = {
    "pb": ("graphdef", "binary"),
    "pbtxt": ("graphdef", "text"),
    "json": ("graphdef", "json"),
    "meta": ("metagraph", "binary"),
    "savedmodel": ("savedmodel", "binary"),
}
# Longest first, since the first match counts.
_SUFFIXES: dict[str, tuple[Format, Encoding]] = {
    ".meta.pbtxt": ("metagraph", "text"),
    ".meta.json": ("metagraph", "json"),
    **{f".{name}": _FORMATS[name] for name in ("pb", "pbtxt", "json", "meta")},
}


def save(graph: Graph, path: str | os.PathLike[str], to: str | None = None) -> list[Diagnostic]:
    """Write a graph, whole or not at all, and return a warning for each thing that the format cannot hold.

    The suffix names the format: .pb, .pbtxt, .json, .meta, .meta.pbtxt or .meta.json, and none for a SavedModel.
    `to` ("pb", "pbtxt", "json", "meta" or "savedmodel") overrides it. Raises FileError if it cannot be written.

        save(load("samples/models/digits.pb"), "digits.pbtxt")
    """
    location = Location(file=os.fspath(path))
    try:
        with writing_to(path):
            losses = _write(graph, Path(path), *output_format(graph, path, to))
    except GraphToolError as error:
        raise error.at(location) from None
    return [warning.at(location) for warning in losses]


def output_format(graph: Graph, path: str | os.PathLike[str], to: str | None = None) -> tuple[Format, Encoding]:
    """Return what `save` would write."""
    name, target = os.fspath(path), Path(path)
    if name in ("", "-"):
        raise UsageError("unknown-format", "a graph is written to a named file or folder, not to standard output")
    if to is not None:
        if to not in _FORMATS:
            raise UsageError("unknown-format", f"{to!r} is not a format", hint=f"the formats are {listing(_FORMATS)}")
        return _FORMATS[to]
    if graph.meta is not None and graph.origin is not None and _is_source(graph, target):
        # The suffix of saved_model.pb would turn it into a bare graph, and so destroy the model.
        return graph.origin.format, graph.origin.encoding
    for suffix, chosen in _SUFFIXES.items():
        if name.lower().endswith(suffix):
            return chosen
    if not target.suffix or target.suffix[1:].isdigit() or name.endswith(("/", os.sep)) or os.path.isdir(name):  # noqa: PTH112
        return _FORMATS["savedmodel"]
    hint = "use .pb, .pbtxt, .json, .meta or no suffix (a SavedModel), or name the format with --to"
    raise UsageError("unknown-format", f"the suffix {target.suffix!r} names no format", Location(file=name), hint)


def _is_source(graph: Graph, path: Path) -> bool:
    source = graph.origin and graph.origin.path
    if source is None:
        return False
    try:
        return source.samefile(path)  # On macOS, two real paths that differ in case may be one file.
    except OSError:
        return os.path.realpath(source) == os.path.realpath(path)


def _write(graph: Graph, path: Path, format: Format, encoding: Encoding) -> list[Diagnostic]:
    if format == "savedmodel" and not (graph.origin and graph.origin.format == format and _is_source(graph, path)):
        return write_saved_model(graph, path)
    pieces, losses = encode(graph, format, encoding)
    with ExitStack() as drafts:
        with drafts.enter_context(replacing_file(path)).open("wb") as file:
            file.writelines(pieces)
        if format == "metagraph" and not _shares_checkpoint(graph, path):
            losses += _carry_checkpoint(graph, companions.meta_prefix(path), drafts)
    if format == "savedmodel":
        path.with_name(FINGERPRINT).unlink(missing_ok=True)
    elif dropped := list(_beyond(graph, format)):
        kind = "a GraphDef" if format == "graphdef" else "a MetaGraphDef"
        hint = "a SavedModel (a name without a suffix) keeps everything"
        losses.append(loss(f"{kind} cannot hold the model's {', '.join(dropped)}", hint))
    return losses


def _shares_checkpoint(graph: Graph, path: Path) -> bool:
    """Whether a .meta file here finds the same checkpoint as the one that the graph came from."""
    source = graph.origin.path if graph.origin and graph.origin.format == "metagraph" else None
    return source is not None and companions.meta_prefix(source).resolve() == companions.meta_prefix(path).resolve()


def _carry_checkpoint(graph: Graph, prefix: Path, drafts: ExitStack) -> list[Diagnostic]:
    """Copy the checkpoint to where a .meta file's belongs, unless that would destroy another."""
    files = companions.checkpoint_files(graph) if companions.restores_state(graph) else {}
    if not files:
        return []
    if present := companions.files_at(prefix):
        if present.keys() == files.keys() and all(filecmp.cmp(files[key], present[key]) for key in files):
            return []
        message = f"the variables' values were not copied: another checkpoint is at {str(prefix)!r}"
        return [loss(message, f"the graph's own is {str(companions.checkpoint_prefix(graph))!r}")]
    for suffix, source in files.items():
        shutil.copyfile(source, drafts.enter_context(replacing_file(f"{prefix}{suffix}")))
    return []


def _beyond(graph: Graph, format: Format) -> Iterator[str]:
    """Yield the parts of the model that a single file of this format has no place for."""
    meta, origin = graph.meta, graph.origin
    if meta is None:
        return
    counts = {"asset": len(companions.asset_names(meta))}
    if origin is not None and origin.saved_model is not None:
        counts["other meta graph"] = len(origin.saved_model.meta_graphs) - 1
    if format == "graphdef":
        counts = {"signature": len(meta.signature_def), "collection": len(meta.collection_def), **counts}
    yield from (plural(count, noun) for noun, count in counts.items() if count)
    if format == "graphdef":
        yield from (
            name
            for field, name in (("saver_def", "saver"), ("object_graph_def", "object graph"))
            if meta.HasField(field)
        )
        prefix = companions.checkpoint_prefix(graph)
        if prefix is not None and companions.variable_names(graph) and companions.files_at(prefix):
            yield "variable values"
