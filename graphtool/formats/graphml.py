"""GraphML: the network of `Graph.to_networkx`, with each value that is no number or string written as JSON.

Strings are escaped as in JSON too, since XML cannot hold every character. A file names no path: like a .meta file, it
goes with the checkpoint beside it.
"""

import io
import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

import networkx

from graphtool.diagnostics import FileError, GraphError, Location
from graphtool.graph.graph import Graph
from graphtool.network.exporting import to_network
from graphtool.network.importing import from_network
from graphtool.network.plain import FORMAT_VERSION, MALFORMED
from graphtool.system.collector import collector_paused

_VERSION_KEY = "graphtool_format"
# Only these are read. In particular "files" is not, by which a network names its checkpoint and assets.
_MODEL_KEYS = (
    *("versions", "header", "functions", "repeated_functions", "seed"),
    *("meta", "mentioned", "objects", "is_recomputed"),
)
_NODE_KEYS = ("op", "device", "attrs", "dtypes", "shapes", "inputs", "missing")
_NODE_KEYS_OF_SOME = ("duplicate_of", "mentioned_as", "spelling", "extra")
_STRINGS = {"header", "meta", "op", "device", "duplicate_of", "mentioned_as", "extra"}
_INFERRED = {"dtypes", "shapes"}


@collector_paused()
def encode_graphml(graph: Graph) -> bytes:
    network = to_network(graph, files=False)
    flat: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    flat.graph.update({_VERSION_KEY: FORMAT_VERSION, **_as_text(network.graph, _MODEL_KEYS)})
    ids = {name: _escaped(name) for name in network}
    keys = _NODE_KEYS + _NODE_KEYS_OF_SOME
    flat.add_nodes_from((ids[name], _as_text(data, keys)) for name, data in network.nodes.items())
    for number, (source, target, data) in enumerate(network.edges(data=True)):
        flat.add_edge(ids[source], ids[target], f"e{number}", **data)  # An id must be unique in the whole file.
    del network
    file = io.BytesIO()
    networkx.write_graphml_xml(flat, file, named_key_ids=True)
    return file.getvalue()


@collector_paused()
def decode_graphml(data: bytes) -> Graph:
    """Raises FileError for a file that is damaged, newer, not ours, or has a DOCTYPE."""
    flat = _parsed(data)
    if _VERSION_KEY not in flat.graph:
        message = f"this GraphML file holds no TensorFlow graph: it lacks the data {_VERSION_KEY!r}"
        raise FileError("not-a-graph", message, hint="`save(graph, 'FILE.graphml')` writes one that does")
    if flat.graph[_VERSION_KEY] != FORMAT_VERSION:
        message = f"it has format version {flat.graph[_VERSION_KEY]!r}, and this graphtool reads {FORMAT_VERSION}"
        raise FileError("bad-network", message, hint="upgrade graphtool")
    if not flat.is_directed():
        raise FileError("bad-network", "its edges have no direction")
    network: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    network.graph.update(_from_text(flat.graph, _MODEL_KEYS))
    names = {each: _from_text({"op": each}, ("op",), each)["op"] for each in flat}
    keys = tuple(key for key in _NODE_KEYS + _NODE_KEYS_OF_SOME if key not in _INFERRED)
    node_default, edge_default = (flat.graph.get(f"{kind}_default") for kind in ("node", "edge"))
    if not (isinstance(node_default, dict) and isinstance(edge_default, dict)):
        raise FileError("bad-network", "its graph has data under a name that networkx reserves")
    for each, own in flat.nodes.items():
        network.add_node(names[each], **_from_text(node_default | own, keys, each))
    network.add_edges_from((names[u], names[v], edge_default | own) for u, v, own in flat.edges(data=True))
    del flat
    try:
        return from_network(network)
    except GraphError as error:
        raise FileError.of(error.diagnostics) if error.code == "bad-network" else error from None


def _parsed(data: bytes) -> Any:
    try:
        _refuse_doctype(data)
        with warnings.catch_warnings(action="ignore"):  # About GraphML's ports, and keys without a type.
            return networkx.read_graphml(io.BytesIO(data), force_multigraph=True)
    except (ParseError, expat.ExpatError) as error:
        raise FileError("syntax-error", f"bad XML: {error}") from None
    except (networkx.NetworkXError, *MALFORMED) as error:
        raise FileError("bad-network", f"this is not valid GraphML: {str(error)[:200]}") from None


class _RootReached(Exception):
    pass


def _refuse_doctype(data: bytes) -> None:
    """Only a DOCTYPE can define entities, which expand without bound or read other files. It precedes the root."""

    def refuse(*_declaration: object) -> None:
        raise FileError("bad-network", "a GraphML file with a DOCTYPE is not read", hint="delete the declaration")

    def stop(*_element: object) -> None:
        raise _RootReached

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse, stop
    with suppress(_RootReached):
        parser.Parse(data, True)


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


def _as_text(data: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: (_escaped if key in _STRINGS else json.dumps)(data[key]) for key in keys if key in data}


def _from_text(data: Mapping[str, Any], keys: tuple[str, ...], node: str | None = None) -> dict[str, Any]:
    values = {}
    for key in filter(data.__contains__, keys):
        try:
            values[key] = json.loads(f'"{data[key]}"' if key in _STRINGS else data[key])
        except MALFORMED as error:
            raise FileError("bad-network", f"the data {key!r} is no valid JSON: {error}", Location(node)) from None
    return values
