"""What a model has besides its nodes, as the data of a network's `graph` dict."""

import hashlib
from collections.abc import Mapping
from typing import Any

from graphtool import proto
from graphtool.graph.graph import Graph
from graphtool.graph.wire import encode_graph
from graphtool.model.object_graph.traces import EVERY_TRACE, has_objects, remember, review
from graphtool.network.plain import FORMAT_VERSION, bad_network, packed, unpacked


def describe_model(graph: Graph) -> dict[str, Any]:
    """Return the versions, functions and MetaGraph. A part that the model lacks has no key."""
    header, versions, library = proto.GraphDef(), graph.versions, graph.library
    header.CopyFrom(graph.header)
    data: dict[str, Any] = {"format_version": FORMAT_VERSION}
    if header.HasField("versions"):
        data["versions"] = {
            "producer": versions.producer,
            "min_consumer": versions.min_consumer,
            "bad_consumers": list(versions.bad_consumers),
        }
        for field in data["versions"]:
            header.versions.ClearField(field)
    data["header"] = packed(header)
    data["functions"] = {name: packed(library.definition(name)) for name in library}
    if library.repeats:
        data["repeated_functions"] = [*map(packed, library.repeats)]
    if graph.seed is not None:
        data["seed"] = graph.seed
    if graph.meta is not None:
        data["meta"] = packed(graph.meta)
    if has_objects(graph):
        review(graph)
        data["objects"] = {"digest": _digest(graph), "stale": sorted(graph.contents.stale)}
    if graph.contents.is_recomputed:
        data["is_recomputed"] = True
    return data


def empty_model(data: Mapping[str, Any]) -> Graph:
    """Return a graph that has all but its nodes and its files."""
    if (version := data.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        message = f"it has format version {version!r}, and this graphtool reads version {FORMAT_VERSION}"
        raise bad_network(message, hint="upgrade graphtool")
    graph = Graph()
    if "header" in data:
        graph.header = unpacked(proto.GraphDef, data["header"])
    if "versions" in data:
        graph.header.MergeFrom(proto.GraphDef(versions=dict(data["versions"])))
    functions = [unpacked(proto.FunctionDef, text) for text in data.get("functions", {}).values()]
    if [function.signature.name for function in functions] != list(data.get("functions", {})):
        raise bad_network("a function is listed under a name that is not its own")
    functions += [unpacked(proto.FunctionDef, text) for text in data.get("repeated_functions", ())]
    graph.library.load(proto.FunctionDefLibrary(function=functions))
    graph.meta = unpacked(proto.MetaGraphDef, data["meta"]) if "meta" in data else None
    # These would be written with the model, though no check had seen them.
    if graph.header.node or graph.header.library.function or (graph.meta and graph.meta.HasField("graph_def")):
        raise bad_network("it has nodes or functions hidden in its `header` or `meta`")
    graph.seed = int(data["seed"]) if "seed" in data else None
    graph.contents = graph.contents._replace(is_recomputed=bool(data.get("is_recomputed")))
    return graph


def judge_objects(graph: Graph, data: Mapping[str, Any]) -> None:
    """Mark the object's own functions as stale if the network was edited.

    An object's own functions are traced copies of the model, which no edit of the network has reached.
    """
    if has_objects(graph):
        objects = data.get("objects", {})
        stale = frozenset(map(str, objects.get("stale", ())))
        if objects.get("digest") != _digest(graph):
            stale |= {EVERY_TRACE}
            graph.contents = graph.contents._replace(is_recomputed=True)
        remember(graph)
        graph.contents = graph.contents._replace(stale=stale, loaded=graph.contents.traced)


def _digest(graph: Graph) -> str:
    assert graph.meta is not None
    digest = hashlib.sha256(encode_graph(graph))
    digest.update(graph.meta.SerializeToString(deterministic=True))
    return digest.hexdigest()
