"""Loading a graph from a file of any kind and encoding."""

import os
from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError, Message

from graphtool import proto
from graphtool.diagnostics import FileError, GraphError, GraphToolError, Location
from graphtool.formats import foreign, limits, sniffing, textual
from graphtool.formats.source import model_file, model_stamps, read_bytes
from graphtool.graph.graph import Graph
from graphtool.graph.origin import FORMAT_NAMES, SERVING_TAG, Encoding, Format, Origin
from graphtool.graph.wire import take_graph

_NODES_TO_SEE = 16


class _Parts(NamedTuple):
    """A file's content, once its bytes are no longer needed."""

    graph_def: proto.WireGraph
    meta: proto.MetaGraphDef | None
    origin: Origin


def load(path: str | os.PathLike[str], tags: str | Iterable[str] | None = None) -> Graph:
    """Return the graph in a GraphDef, MetaGraphDef, SavedModel or GraphML file, exactly as it is and unjudged.

    The content decides the format, and "-" is standard input. `tags` picks one of a SavedModel's meta graphs; the
    default is the only one, else the one tagged "serve". Raises FileError for a file that is missing or is no graph,
    and GraphError if no meta graph has the tags.

        graph = load("samples/models/digits.pb")
    """
    from_stdin = path == "-"
    wanted = None if tags is None else frozenset(tags.split(",") if isinstance(tags, str) else tags)
    try:
        parts = _read(None if from_stdin else model_file(Path(path)), wanted)
        if isinstance(parts, Graph):
            return parts
        graph = _build(parts.graph_def)
    except GraphToolError as error:
        raise error.at(Location(file="standard input" if from_stdin else os.fspath(path))) from None
    graph.meta, graph.origin = parts.meta, parts.origin
    if parts.meta is not None:
        from graphtool.model.object_graph.traces import remember

        graph.origin = parts.origin._replace(signatures=_signatures(parts.meta))
        remember(graph)
        graph.contents = graph.contents._replace(loaded=graph.contents.traced)
    return graph


def _build(graph_def: proto.WireGraph) -> Graph:
    try:
        return take_graph(graph_def, Graph())
    except DecodeError:
        raise foreign.damaged() from None


def _read(path: Path | None, tags: frozenset[str] | None) -> _Parts | Graph:
    stamps, data = model_stamps(path), read_bytes(path)
    foreign.refuse_by_magic(data)
    encoding = sniffing.encoding_of(data)
    if encoding == "graphml":
        return _from_graphml(data, Origin(path and path.absolute(), "metagraph", encoding, stamps=stamps), tags)
    format, data = (sniffing.binary_format(data), data) if encoding == "binary" else _to_binary(data, encoding)
    origin = Origin(path and path.absolute(), format, encoding, stamps={} if format == "graphdef" else stamps)
    try:
        parts = _split(data, origin, tags)
    except DecodeError:
        parts = None
    if encoding != "binary" and parts is None:
        raise limits.too_deep()
    if parts is None or (encoding == "binary" and not _is_plausible(parts)):
        raise foreign.unfamiliar_binary(data, path.name if path else "")
    return parts


def _from_graphml(data: bytes, origin: Origin, tags: frozenset[str] | None) -> Graph:
    from graphtool.formats.graphml import decode_graphml

    graph = decode_graphml(data)
    if graph.meta is None:
        graph.origin = origin._replace(format="graphdef", stamps={})
        return graph
    if tags is not None and graph.meta.meta_info_def.tags:
        _choose([proto.WireMetaGraph(meta_info_def=graph.meta.meta_info_def)], tags)
    graph.origin = origin._replace(signatures=_signatures(graph.meta))
    return graph


def _signatures(meta: proto.MetaGraphDef) -> dict[str, proto.SignatureDef]:
    return {key: deepcopy(signature) for key, signature in meta.signature_def.items()}


def message_class(format: Format) -> type[Message]:
    return {"graphdef": proto.GraphDef, "metagraph": proto.MetaGraphDef, "savedmodel": proto.SavedModel}[format]


def _to_binary(data: bytes, encoding: Encoding) -> tuple[Format, bytes]:
    if encoding == "text" and (name := sniffing.first_field(sniffing.head_text(data))) is not None:
        _format_with_field(name, data)  # A web page need not be valid Unicode to be named for what it is.
    text = textual.decode_text(data)
    if encoding == "json":
        document = textual.parse_json(text)
        format = _format_with_field(next(iter(document), "") if isinstance(document, dict) else "", data)
        return format, textual.json_to_binary(document, message_class(format))
    name = sniffing.first_field(text)
    if name is None:
        raise FileError("not-a-graph", "the file is empty but for white space and comments")
    format = _format_with_field(name, data)
    return format, textual.text_to_binary(text, message_class(format))


def _format_with_field(name: str, data: bytes) -> Format:
    """The three kinds have no field name in common, so the first one decides."""
    formats: tuple[Format, ...] = ("graphdef", "metagraph", "savedmodel")
    for format in formats:
        descriptor: Any = message_class(format).DESCRIPTOR
        if any(name in (field.name, field.json_name) for field in descriptor.fields):
            return format
    raise foreign.unfamiliar_text(data)


def _split(data: bytes, origin: Origin, tags: frozenset[str] | None) -> _Parts | None:
    if origin.format == "graphdef":
        return _Parts(proto.WireGraph.FromString(data), None, origin)
    if origin.format == "metagraph":
        entry = proto.WireMetaGraph.FromString(data)
        if tags is not None and entry.meta_info_def.tags:
            _choose([entry], tags)
        return _Parts(*_take_meta(entry), origin)
    model = proto.WireSavedModel.FromString(data)
    if not any(entry.HasField("graph_def") for entry in model.meta_graphs):
        if origin.encoding == "binary":
            return None
        raise FileError("not-a-graph", "this SavedModel holds no graph")
    position = _choose(model.meta_graphs, tags)
    graph_def, meta = _take_meta(model.meta_graphs[position])
    model.meta_graphs[position].Clear()
    rest = proto.SavedModel.FromString(model.SerializeToString())
    return _Parts(graph_def, meta, origin._replace(saved_model=rest, position=position))


def _take_meta(entry: proto.WireMetaGraph) -> tuple[proto.WireGraph, proto.MetaGraphDef]:
    graph_def = entry.graph_def
    entry.ClearField("graph_def")
    return graph_def, proto.MetaGraphDef.FromString(entry.SerializeToString())


def _choose(entries: Sequence[proto.WireMetaGraph], tags: frozenset[str] | None) -> int:
    if tags is None and len(entries) == 1:
        return 0
    wanted = frozenset([SERVING_TAG]) if tags is None else tags
    available = [list(entry.meta_info_def.tags) for entry in entries]
    for position, own in enumerate(available):
        if wanted == set(own):
            return position
    serving = [position for position, own in enumerate(available) if SERVING_TAG in own]
    if tags is None and len(serving) == 1:
        return serving[0]
    choices = " or ".join(repr(",".join(own)) for own in available)
    message = f"no meta graph has the tags {','.join(sorted(wanted))!r}"
    raise GraphError("unknown-tags", message, hint=f"choose one with --tags: {choices}")


def _is_plausible(parts: _Parts) -> bool:
    """Almost any message parses as a GraphDef, with nodes of nonsense or none."""
    nodes = parts.graph_def.node[:_NODES_TO_SEE]
    if nodes:
        named = all(node.name.isprintable() and node.name and not node.op for node in nodes)
        return named or any(node.op and node.op.isprintable() for node in nodes)
    try:
        header = proto.GraphDef.FromString(parts.graph_def.SerializeToString())
    except DecodeError:
        return False
    size = header.ByteSize()
    header.DiscardUnknownFields()
    return header.ByteSize() == size or bool(header.library.function)


def format_title(format: str) -> str:
    """Return a format's name as TensorFlow spells it, such as "SavedModel"."""
    return FORMAT_NAMES.get(format, format)
