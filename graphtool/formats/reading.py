"""Loading a graph from a file of any kind and encoding."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError, Message

from graphtool import proto
from graphtool.diagnostics import FileError, GraphError, GraphToolError, Location
from graphtool.diagnostics.aliases import aliased
from graphtool.formats import events, foreign, limits, sniffing, textual
from graphtool.formats.source import event_files, model_file, model_stamps, opened, read_whole
from graphtool.formats.tfrecord import is_tfrecord
from graphtool.formats.weights import read_lifted
from graphtool.graph.graph import Graph
from graphtool.graph.origin import FORMAT_NAMES, SERVING_TAG, Format, Origin
from graphtool.graph.wire import take_graph
from graphtool.model.signatures import all_signatures
from graphtool.opdefs.attrs import Attr
from graphtool.system import archives
from graphtool.system.stamps import Stamp
from graphtool.system.unpacked import opened_archive, split_at_file

_NODES_TO_SEE = 16
_LOG_HEAD_BYTES = 4096
_EARLY_TFJS_FILE = "tensorflowjs_model.pb"
_TFJS_KEYS = {"modelTopology", "weightsManifest"}

Tags = frozenset[str] | None


class _Parts(NamedTuple):
    """A file's content, once its bytes are no longer needed."""

    graph_def: proto.WireGraph
    meta: proto.MetaGraphDef | None
    origin: Origin
    weights: Mapping[bytes, Attr] = {}


def load(path: str | os.PathLike[str], tags: str | Iterable[str] | None = None) -> Graph:
    """Return the graph in a GraphDef, MetaGraphDef, SavedModel or GraphML file, exactly as it is and unjudged.

    It may be compressed or in an archive, and "zoo.zip/small.pb" picks one of several there. TensorBoard event logs and
    TensorFlow.js graph models load too. The content decides the format, and "-" is standard input. `tags` picks one of
    a SavedModel's meta graphs, or a log's trace; the default is the only one, else the one tagged "serve". Raises
    FileError for a file that is missing or is no graph, and GraphError if no meta graph has the tags.

        graph = load("samples/models/digits.pb")
    """
    from_stdin = path == "-"
    wanted = None if tags is None else frozenset(tags.split(",") if isinstance(tags, str) else tags)
    try:
        file, member = (None, Path()) if from_stdin else split_at_file(Path(path))
        graph = _load(file, wanted, member)
    except GraphToolError as error:
        raise error.at(Location(file="standard input" if from_stdin else os.fspath(path))) from None
    if graph.meta is not None and graph.origin is not None:
        from graphtool.model.object_graph.traces import remember

        graph.origin = graph.origin._replace(signatures=_signatures(graph.meta))
        if graph.origin.encoding != "graphml":
            remember(graph)
            graph.contents = graph.contents._replace(loaded=graph.contents.traced)
    return graph


def load_each(path: Path) -> Iterator[Graph]:
    """Yield each meta graph of a SavedModel's file, in the order of their tags, or else the file's one graph."""
    with opened(path) as file:
        is_saved_model = sniffing.is_saved_model(file.read(sniffing.HEAD_BYTES))
        data = read_whole(file) if is_saved_model else b""
    tag_sets: Sequence[list[str] | None] = []
    if data and (encoding := sniffing.encoding_of(data)) in ("binary", "text"):
        with suppress(DecodeError):  # `load` says what is wrong.
            model = proto.WireSavedModel.FromString(data if encoding == "binary" else _text_to_binary(data)[1])
            tag_sets = sorted(sorted(entry.meta_info_def.tags) for entry in model.meta_graphs)
    for tags in tag_sets or [None]:
        yield load(path, tags)


def _load(path: Path | None, tags: Tags, member: Path | None) -> Graph:
    """`member` is the place in an archive, "." for its one model, or None where no further archive is opened."""
    if path is not None and (logs := event_files(path)):
        log, logged = events.graph_in_folder(path, logs, tags)
        return _assembled(_from_log(logged, log))
    path = path and model_file(path)
    stamps = model_stamps(path)
    with opened(path) as file:
        if member is not None and archives.is_archive(file):
            return _from_archive(file, path, member, tags)
        if member is not None and member.parts:
            raise FileError("missing-file", f"no such file or folder: {str(path)!r} is a file, and no archive")
        parts = _read(file, path, stamps, tags)
    del file  # Standard input's bytes go before the nodes are made.
    return _assembled(parts)


def _from_archive(file: BinaryIO, path: Path | None, member: Path, tags: Tags) -> Graph:
    from graphtool.formats.members import choose_model

    with opened_archive(file, path) as archive:
        named = archive.member(member)
        model, others = choose_model(named) if os.path.isdir(named) else (named, [])  # noqa: PTH112
        try:
            graph = _load(model, tags, None)
        except GraphToolError as error:
            raise error.at(Location(file=str(model))) from None
        assert graph.origin is not None
        names = tuple(os.path.relpath(other, archive.folder) for other in others)
        graph.origin = graph.origin._replace(packed=aliased(str(model)), other_forms=names)
        if graph.origin.format == "graphdef" or graph.origin.encoding in ("tfjs", "events"):
            # It is all in memory. The path is only a name now, and leads to no file.
            graph.origin = graph.origin._replace(path=path and path.absolute() / model.relative_to(archive.folder))
        else:
            archive.is_needed = True
        return graph


def _assembled(parts: _Parts | Graph) -> Graph:
    if isinstance(parts, Graph):
        return parts
    try:
        graph = take_graph(parts.graph_def, Graph(), parts.weights)
    except DecodeError:
        raise foreign.damaged() from None
    graph.meta, graph.origin = parts.meta, parts.origin
    return graph


def _read(file: BinaryIO, path: Path | None, stamps: dict[Path, Stamp], tags: Tags) -> _Parts | Graph:
    head = archives.head_of(file, _LOG_HEAD_BYTES)
    if is_tfrecord(head):
        return _from_log(events.graph_in_file(file, tags), path)
    origin = Origin(path and path.absolute(), "metagraph", "binary", stamps=stamps)
    format: Format | None = None
    weights: Mapping[bytes, Attr] = {}
    if archives.is_compressed(head):
        data = archives.decompressed(file, limits.MAX_FILE_BYTES)
        origin = origin._replace(packed=str(path or "standard input"))
    elif _may_have_weights(file, path):
        format, data, weights = read_lifted(file)
    else:
        data = read_whole(file)
    foreign.refuse_by_magic(data)
    encoding = "binary" if weights else sniffing.encoding_of(data)
    if encoding == "graphml":
        return _from_graphml(data, origin._replace(encoding=encoding), tags)
    if encoding == "binary":
        format = format or sniffing.binary_format(data)
        if format == "graphdef" and (early := _from_early_tfjs(data, origin)):
            return early
    elif encoding == "text":
        format, data = _text_to_binary(data)
    else:
        document = textual.parse_json(textual.decode_text(data))
        if isinstance(document, dict) and not _TFJS_KEYS.isdisjoint(document):
            return _from_tfjs(document, origin)
        format = _format_with_field(next(iter(document), "") if isinstance(document, dict) else "", data)
        data = textual.json_to_binary(document, message_class(format))
        del document
    origin = origin._replace(format=format, encoding=encoding, stamps={} if format == "graphdef" else stamps)
    try:
        parts = _split(data, origin, tags)
    except DecodeError:
        parts = None
    if encoding != "binary" and parts is None:
        raise limits.too_deep()
    if parts is None or (encoding == "binary" and not _is_plausible(parts)):
        raise foreign.unfamiliar_binary(data, path.name if path else "")
    return parts._replace(weights=weights)


def _may_have_weights(file: BinaryIO, path: Path | None) -> bool:
    is_binary = sniffing.encoding_of(archives.head_of(file, sniffing.HEAD_BYTES)) == "binary"
    return is_binary and (path is None or path.name != _EARLY_TFJS_FILE)


def _from_log(logged: events.Logged, path: Path | None) -> _Parts:
    try:
        parts = _split(logged.data, Origin(path and path.absolute(), logged.format, "events"), None)
    except DecodeError:
        raise foreign.damaged() from None
    assert parts is not None
    return parts


def _from_tfjs(document: dict[str, Any], origin: Origin) -> Graph:
    from graphtool.formats.tfjs.model import decode_model

    graph = decode_model(document, origin.path and origin.path.parent)
    graph.origin = origin._replace(format="graphdef" if graph.meta is None else "metagraph", encoding="tfjs", stamps={})
    return graph


def _from_early_tfjs(data: bytes, origin: Origin) -> Graph | None:
    """Nothing but its name tells such a file from a GraphDef whose constants are all zero."""
    if origin.path is None or origin.path.name != _EARLY_TFJS_FILE:
        return None
    from graphtool.formats.tfjs.model import decode_early_model

    graph = decode_early_model(data, origin.path.parent)
    graph.origin = origin._replace(format="graphdef", encoding="tfjs", stamps={})
    return graph


def _from_graphml(data: bytes, origin: Origin, tags: Tags) -> Graph:
    from graphtool.formats.graphml import decode_graphml

    graph = decode_graphml(data)
    if graph.meta is None:
        graph.origin = origin._replace(format="graphdef", stamps={})
        return graph
    if tags is not None and graph.meta.meta_info_def.tags:
        _choose([proto.WireMetaGraph(meta_info_def=graph.meta.meta_info_def)], tags)
    graph.origin = origin
    return graph


def _signatures(meta: proto.MetaGraphDef) -> dict[str, proto.SignatureDef]:
    return deepcopy(all_signatures(meta))


def message_class(format: Format) -> type[Message]:
    return {"graphdef": proto.GraphDef, "metagraph": proto.MetaGraphDef, "savedmodel": proto.SavedModel}[format]


def _text_to_binary(data: bytes) -> tuple[Format, bytes]:
    if (name := sniffing.first_field(sniffing.head_text(data))) is not None:
        _format_with_field(name, data)  # A web page need not be valid Unicode to be named for what it is.
    text = textual.decode_text(data)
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


def _split(data: bytes, origin: Origin, tags: Tags) -> _Parts | None:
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


def _choose(entries: Sequence[proto.WireMetaGraph], tags: Tags) -> int:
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
    raise GraphError("unknown-tags", message, hint=f"choose one with `tags=`: {choices}")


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
