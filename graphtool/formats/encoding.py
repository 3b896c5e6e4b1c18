"""A graph as the bytes of a GraphDef, MetaGraphDef or SavedModel, in any encoding."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError, Message

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, loss
from graphtool.formats import limits, textual
from graphtool.formats.reading import message_class
from graphtool.graph.graph import Graph
from graphtool.graph.origin import SERVING_TAG, Encoding, Format
from graphtool.graph.wire import graph_pieces
from graphtool.proto.fields import Piece, delimited

_GRAPH_DEF_FIELD = _META_GRAPHS_FIELD = 2


def encode(graph: Graph, format: Format, encoding: Encoding) -> tuple[list[Piece], list[Diagnostic]]:
    """Return a file's content in pieces, and warnings for what the encoding cannot hold."""
    if encoding == "graphml":
        from graphtool.formats.graphml import encode_graphml

        return _within_limit(encode_graphml(graph)), []
    pieces = _binary(graph, format)
    if encoding == "binary":
        return pieces, []
    try:
        message = message_class(format).FromString(b"".join(pieces))
    except DecodeError:
        raise limits.too_deep() from None
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if encoding == "json":
        for value in _any_values(message):
            if not _is_readable(value):
                value.Clear()
    losses = []
    if lost := size - message.ByteSize():
        name = "JSON" if encoding == "json" else "text"
        losses.append(loss(f"{name} cannot hold {lost:,} bytes of fields that are unknown here", "binary keeps them"))
    content = textual.print_json(message) if encoding == "json" else textual.print_text(message)
    return _within_limit(content), losses


def _within_limit(content: bytes) -> list[Piece]:
    if len(content) > limits.MAX_FILE_BYTES:
        raise GraphError("too-large", "the file would be larger than 2 GB", hint="write it as binary")
    return [content]


def _binary(graph: Graph, format: Format) -> list[Piece]:
    from google.protobuf.message import EncodeError

    hint = "keep the weights in variables and a checkpoint"
    too_large = GraphError("too-large", "the graph is larger than 2 GB, which is protobuf's limit", hint=hint)
    try:
        pieces = graph_pieces(graph)
    except EncodeError:
        raise too_large from None
    if format != "graphdef":
        pieces = _in_meta_graph(pieces, graph, tagged=format == "savedmodel")
    if format == "savedmodel":
        pieces = _in_saved_model(pieces, graph)
    if sum(map(len, pieces)) > limits.MAX_MESSAGE_BYTES:
        raise too_large
    return pieces


def _in_meta_graph(graph_def: list[Piece], graph: Graph, *, tagged: bool) -> list[Piece]:
    """Encoded messages merge when they are joined, so the graph goes between the other fields without a copy."""
    before, after = proto.MetaGraphDef(), proto.MetaGraphDef()
    if graph.meta is not None:
        after.CopyFrom(graph.meta)
    if after.HasField("meta_info_def"):
        before.meta_info_def.CopyFrom(after.meta_info_def)
        after.ClearField("meta_info_def")
    if tagged and not before.meta_info_def.tags:
        before.meta_info_def.tags.append(SERVING_TAG)
    return [_bytes(before), *delimited(_GRAPH_DEF_FIELD, graph_def), _bytes(after)]


def _in_saved_model(meta_graph: list[Piece], graph: Graph) -> list[Piece]:
    entries = [meta_graph]
    rest = proto.SavedModel(saved_model_schema_version=1)
    if graph.origin is not None and graph.origin.saved_model is not None:
        rest.CopyFrom(graph.origin.saved_model)
        entries = [[_bytes(entry)] for entry in rest.meta_graphs]
        entries[graph.origin.position] = meta_graph
        rest.ClearField("meta_graphs")
    return [_bytes(rest), *(piece for entry in entries for piece in delimited(_META_GRAPHS_FIELD, entry))]


def _bytes(message: Message) -> bytes:
    return message.SerializeToString(deterministic=True)


def _any_values(message: Message) -> Iterator[Any]:
    metas = message.meta_graphs if isinstance(message, proto.SavedModel) else [message]
    for meta in metas:
        if isinstance(meta, proto.MetaGraphDef):
            values = [meta.meta_info_def.any_info, *(o.serialized_user_proto for o in meta.object_graph_def.nodes)]
            values += [value for collection in meta.collection_def.values() for value in collection.any_list.value]
            yield from (value for value in values if value.ByteSize())


def _is_readable(value: Any) -> bool:
    """JSON spells out the content of an Any, so it needs its schema."""
    from google.protobuf.message_factory import GetMessageClass

    try:
        GetMessageClass(proto.POOL.FindMessageTypeByName(value.TypeName())).FromString(value.value)
    except (KeyError, DecodeError):
        return False
    return True
