"""A Graph to and from the bytes of a GraphDef. Decoding never judges, and encoding gives back all that came in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError
from graphtool.graph.names import CONTROL, input_name, split_name
from graphtool.graph.node import NewNode, Node, Output, make_output
from graphtool.graph.size import require_bounded_lists
from graphtool.opdefs.attrs import Attr, Attrs, AttrsDecoder, WeightsAttr
from graphtool.proto.fields import DELIMITED, Piece, delimited, varint
from graphtool.system.collector import collector_paused
from graphtool.system.progress import tracked

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

_NODE_FIELD, _ATTR_FIELD = 1, 5
_NAME_TAG, _INPUT_TAG = b"\x0a", b"\x1a"
_SHARED_PARTS = 1024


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

    def connect() -> None:
        # Reversed, since a repeated name means the first node. A name with ":" or "^" reads as something else.
        known = {n.name: make_output((n, 0)) for n in reversed(nodes) if ":" not in n.name and "^" not in n.name}
        for node, spelling in zip(nodes, inputs):
            try:
                node.inputs = tuple(map(known.__getitem__, spelling))
            except KeyError:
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
    share = dict[str, str]().setdefault
    for message in tracked(messages, "reading nodes"):
        op, device = message.op, message.device
        attrs = decode_attrs(tuple(message.attr[:]))
        node = NewNode(graph, message.name, share(op, op), attrs, share(device, device))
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
    pieces = encode_nodes(tracked(graph, "writing nodes"), input_names, _NODE_FIELD)
    rest = proto.GraphDef()
    rest.CopyFrom(graph.header)
    graph.library.store(rest)
    return [*pieces, rest.SerializeToString(deterministic=True)]


def encode_nodes(nodes: Iterable[Node], inputs_of: Callable[[Node], Iterable[str]], field: int) -> list[Piece]:
    """Return nodes as a repeated field of NodeDefs. Joining bytes takes half the time of filling in messages."""
    tag, length, shared = varint(field << 3 | DELIMITED), cache(varint), lru_cache(_SHARED_PARTS)(_shared_parts)
    pieces: list[Piece] = []
    block = bytearray()
    for node in nodes:
        op, small, large = shared(node.op, node.device, node.attrs)
        name = node.name.encode()
        parts = [_NAME_TAG, length(len(name)), name, op] if name else [op]
        for text in inputs_of(node):
            name = text.encode()
            parts += _INPUT_TAG, length(len(name)), name
        if large:
            pieces += bytes(block), *delimited(field, [b"".join(parts), *large, node.extra])
            block.clear()
        else:
            parts += small, node.extra
            encoded = b"".join(parts)
            block += tag + length(len(encoded)) + encoded
    return [*pieces, memoryview(block)]


def _shared_parts(op: str, device: str, attrs: Attrs) -> tuple[bytes, bytes, list[Piece]]:
    """Return the field before a node's inputs, and those after them: joined, or else in pieces if they hold weights."""
    before = proto.WireNode(op=op).SerializeToString()
    if WeightsAttr not in map(type, attrs.entries.values()):
        return before, proto.WireNode(device=device, attr=attrs.encoded()).SerializeToString(), []
    entries = (delimited(_ATTR_FIELD, attrs.entries[name].pieces()) for name in sorted(attrs))
    return before, b"", [proto.WireNode(device=device).SerializeToString(), *chain.from_iterable(entries)]


def input_names(node: Node) -> Sequence[str]:
    """Return a top-level node's inputs as its NodeDef lists them: in the file's own spelling, while that holds."""
    names = []
    for tensor in node.inputs:  # For so few, a loop is quicker than a comprehension.
        names.append(tensor.name if tensor.port else tensor.node.name)
    if node.control_inputs:
        names += [f"^{source.name}" for source in node.control_inputs]
    if node.spelling is not None:
        meant = sorted(map(split_name, node.spelling), key=lambda parts: parts[1] == CONTROL)
        if [input_name(name, port or 0) for name, port in meant] == names:
            return node.spelling
    return names


def node_def(node: Node) -> proto.NodeDef:
    """Return one node's message, with its inputs spelt as at the top level."""
    return proto.GraphDef.FromString(b"".join(encode_nodes([node], input_names, _NODE_FIELD))).node[0]
