"""A Graph to and from the bytes of a GraphDef. Decoding never judges, and encoding gives back all that came in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError
from graphtool.graph.names import CONTROL, input_name, split_name
from graphtool.graph.node import NewNode, Node, Output
from graphtool.graph.size import require_bounded_lists
from graphtool.opdefs.attrs import Attr, Attrs, AttrsDecoder, WeightsAttr
from graphtool.proto.fields import Piece, delimited
from graphtool.system.collector import collector_paused
from graphtool.system.progress import tracked

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

_NODE_FIELD, _ATTR_FIELD = 1, 5
_NODES_PER_PIECE = 1024  # A small message takes over the memory of the one before.


def decode_graph(graph_def: Any, graph: Graph) -> Graph:
    """Fill an empty graph from a GraphDef or its bytes.

    Raises UsageError for anything else, and GraphError for bytes that are no GraphDef.
    """
    if getattr(getattr(graph_def, "DESCRIPTOR", None), "name", None) == "GraphDef":
        graph_def = graph_def.SerializeToString()
    if not isinstance(graph_def, bytes | bytearray | memoryview):
        hint = "a MetaGraphDef has one in its `graph_def`, and graphtool.load reads a file"
        raise UsageError("bad-argument", f"expected a GraphDef, not a {type(graph_def).__name__}", hint=hint)
    try:
        return take_graph(proto.WireGraph.FromString(bytes(graph_def)), graph)
    except (DecodeError, UnicodeDecodeError):
        hint = "graphtool.load reads a file of any format, or tells what is wrong with it"
        raise GraphError("damaged-file", "the bytes are not a whole binary GraphDef", hint=hint) from None


def as_graph_def(graph: Graph) -> proto.GraphDef:
    try:
        return proto.GraphDef.FromString(encode_graph(graph))
    except (DecodeError, EncodeError):
        message = "protobuf cannot hold the graph: it is over 2 GB, nests over 100 deep, or has a damaged field"
        raise GraphError("too-large", message) from None


@collector_paused()
def take_graph(message: proto.WireGraph, graph: Graph, weights: Mapping[bytes, Attr] = {}) -> Graph:
    """Move a message's nodes into an empty graph. A caller that has let go of the file's bytes holds one copy fewer.

    `weights` are the attrs that were taken out of the message, by the bytes that stand in their place.
    """
    nodes, inputs = decode_nodes(message.node, graph, weights)
    known: dict[str, Output] = {}

    def connect() -> None:
        for node, spelling in zip(nodes, inputs):
            if spelling:
                _connect(node, spelling, known)

    graph.adopt(nodes, connect)
    message.ClearField("node")
    graph.header = proto.GraphDef.FromString(message.SerializeToString())
    graph.library.load(graph.header.library)
    require_bounded_lists(graph, nodes, sum(map(len, inputs)))
    return graph


def decode_nodes(
    messages: Sequence[proto.WireNode], graph: Graph, weights: Mapping[bytes, Attr] = {}
) -> tuple[list[Node], list[list[str]]]:
    """Return nodes that are not wired yet, and the inputs of each as they are spelt."""
    nodes, inputs = list[Node](), []
    decode_attrs = AttrsDecoder(weights).decode
    shared: dict[str, str] = {}
    for message in tracked(messages, "reading nodes"):
        op, device = message.op, message.device
        attrs = decode_attrs(tuple(message.attr[:]))
        node = NewNode(graph, message.name, shared.setdefault(op, op), attrs, shared.setdefault(device, device))
        nodes.append(node)
        inputs.append(message.input[:])
        if len(UnknownFieldSet(message)):
            for field in ("name", "op", "input", "device", "attr"):
                message.ClearField(field)
            node.extra = message.SerializeToString()
    return nodes, inputs


def _connect(node: Node, spelling: list[str], known: dict[str, Output]) -> None:
    """`known` holds the usual spellings of data inputs, which are all that most nodes have."""
    data: list[Output] = []
    control: list[Node] = []
    for text in spelling:
        output = known.get(text)
        if output is None:
            name, port = split_name(text)
            source = node.graph.get(name) or node.graph.stand_in(name)
            if port == CONTROL:
                control.append(source)
                continue
            output = Output(source, port or 0)
            if port is None or text == input_name(name, port):
                known[text] = output
            else:
                node.spelling = tuple(spelling)
        if control:
            node.spelling = tuple(spelling)
        data.append(output)
    node.inputs, node.control_inputs = tuple(data), tuple(control)


def encode_graph(graph: Graph) -> bytes:
    """Return the GraphDef's bytes. Equal graphs give equal bytes."""
    return b"".join(graph_pieces(graph))


@collector_paused()
def graph_pieces(graph: Graph) -> list[Piece]:
    """Return the GraphDef's bytes in pieces, among which the weights are not copies."""
    pieces: list[Piece] = []
    weighted = {attrs for attrs in {node.attrs for node in graph} if WeightsAttr in map(type, attrs.entries.values())}
    for has_weights, nodes in groupby(tracked(graph, "writing nodes"), lambda node: node.attrs in weighted):
        pieces += (_weighted_nodes if has_weights else _plain_nodes)(nodes)
    rest = proto.GraphDef()
    rest.CopyFrom(graph.header)
    graph.library.store(rest)
    return [*pieces, rest.SerializeToString(deterministic=True)]


def _plain_nodes(nodes: Iterator[Node]) -> Iterator[bytes]:
    while batch := list(islice(nodes, _NODES_PER_PIECE)):
        message = proto.WireGraph()
        encode_nodes(zip(batch, map(input_names, batch)), message.node)
        yield message.SerializeToString()


def _weighted_nodes(nodes: Iterator[Node]) -> Iterator[Piece]:
    for node in nodes:
        head = proto.WireNode(name=node.name, op=node.op, input=input_names(node), device=node.device)
        entries = (delimited(_ATTR_FIELD, entry.pieces()) for _, entry in sorted(node.attrs.entries.items()))
        yield from delimited(_NODE_FIELD, [head.SerializeToString(), *chain.from_iterable(entries), node.extra])


def encode_nodes(nodes: Iterable[tuple[Node, Sequence[str]]], into: Any) -> None:
    """Append nodes, each with its spelt inputs, to a repeated field of WireNodes."""
    previous: Attrs | None = None
    entries: list[bytes] = []
    for node, inputs in nodes:
        if node.attrs is not previous:
            previous, entries = node.attrs, node.attrs.encoded()
        message = into.add(name=node.name, op=node.op, input=inputs, device=node.device, attr=entries)
        if node.extra:
            message.MergeFromString(node.extra)


def input_names(node: Node) -> Sequence[str]:
    """Return a top-level node's inputs as its NodeDef lists them: in the file's own spelling, while that holds."""
    names = [f"{source.name}:{port}" if port else source.name for source, port in node.inputs]
    if node.control_inputs:
        names += [f"^{source.name}" for source in node.control_inputs]
    if node.spelling is not None:
        meant = sorted(map(split_name, node.spelling), key=lambda parts: parts[1] == CONTROL)
        if [input_name(name, port or 0) for name, port in meant] == names:
            return node.spelling
    return names


def node_def(node: Node) -> proto.NodeDef:
    """Return one node's message, with its inputs spelt as at the top level."""
    message = proto.WireGraph()
    encode_nodes([(node, input_names(node))], message.node)
    return proto.NodeDef.FromString(message.node[0].SerializeToString())
