"""A graph as a plain, editable MultiDiGraph."""

from __future__ import annotations

import base64
from typing import Any

import networkx

from graphtool import proto
from graphtool.graph.colocation import colocated_names
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import mentioned_nodes
from graphtool.graph.names import CONTROL
from graphtool.graph.node import Node, Output
from graphtool.inference.engine import Inference
from graphtool.model.inlining import inline_calls, would_guess_ports
from graphtool.model.object_graph.traces import traces_kept_true
from graphtool.network.files import describe_files
from graphtool.network.model_data import describe_model
from graphtool.network.plain import AttrCodec
from graphtool.ops.traits import MERGES, NEXT_ITERATIONS, VARIABLES
from graphtool.system.collector import collector_paused
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes


@collector_paused()
def to_network(
    graph: Graph, *, inline: bool = False, control_edges: bool = True, back_edges: bool = True, files: bool = True
) -> networkx.MultiDiGraph[str]:
    """See `Graph.to_networkx`. Without `files`, the network names no path."""
    if inline:
        graph = graph.clone()
        with traces_kept_true(graph):
            inline_calls(graph, keep=would_guess_ports)
    network: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    network.graph.update(describe_model(graph))
    if files and (described := describe_files(graph)):
        network.graph["files"] = described
    if mentioned := _mentioned(graph):
        network.graph["mentioned"] = list(mentioned)
    keys, describer = _keys(graph), _Describer(graph, mentioned)
    network.add_nodes_from((keys[node], describer.data(node, keys[node])) for node in tracked(graph, "listing nodes"))
    network.add_nodes_from((keys[node], {"missing": True}) for node in graph.missing_nodes())
    left_out = set()
    for node in graph:
        for source, port, _, slot in node.in_edges():
            if port == CONTROL and not control_edges:
                left_out.add("control edges")
            elif not back_edges and node.op in MERGES and source.op in NEXT_ITERATIONS:
                left_out.add("back edges")
            else:
                network.add_edge(keys[source], keys[node], slot, slot=slot, port=port)
    if left_out:
        network.graph["left_out"] = sorted(left_out)
    return network


def _keys(graph: Graph) -> dict[Node, str]:
    """Return each node's key in the network.

    A broken file may give several nodes one name. The first keeps it as its key.
    """
    keys = {node: node.name for node in (*graph, *graph.missing_nodes())}
    taken = set(keys.values())
    for position, node in enumerate(graph) if len(taken) < len(keys) else ():
        while graph.get(node.name) is not node and keys[node] in taken:
            keys[node] += f"#{position}"
        taken.add(keys[node])
    return keys


def _mentioned(graph: Graph) -> dict[str, None]:
    """Return the nodes that are known by name to something other than an edge."""
    names = [] if graph.meta is None else mentioned_nodes(graph.meta)
    for node in graph:
        names += colocated_names(node.attrs)
        if node.op in VARIABLES:
            names.append(node.name)
    return dict.fromkeys(sorted(name for name in set(names) if name in graph))


class _Describer:
    def __init__(self, graph: Graph, mentioned: dict[str, None]) -> None:
        self._inference = Inference(graph).cover(graph)
        self._codec = AttrCodec(graph.library)
        self._mentioned = mentioned

    def data(self, node: Node, key: str) -> dict[str, Any]:
        signature = node.find_signature()
        types = () if signature is None else signature.output_dtypes
        data = {
            "op": node.op,
            "device": node.device,
            "attrs": self._codec.to_plain(node.op, node.attrs),
            "dtypes": [*map(_dtype_name, types)],
            "shapes": [self._shape(Output(node, port)) for port in range(len(types))],
            # A subgraph loses the edges that were cut, and the nodes at their other ends.
            "inputs": [{"name": t.name, "dtype": _dtype_name(t.dtype), "shape": self._shape(t)} for t in node.inputs],
        }
        if key != node.name:
            data["duplicate_of"] = node.name
        elif key in self._mentioned:
            data["mentioned_as"] = key
        if node.spelling is not None:
            data["spelling"] = list(node.spelling)
        if node.extra:  # With its op, since a recorded full type holds for no other.
            data["extra"] = base64.b64encode(proto.WireNode(op=node.op).SerializeToString() + node.extra).decode()
        return data

    def _shape(self, tensor: Output) -> list[int | None] | None:
        dims = self._inference.fact(tensor).dims
        return None if dims is None else [size if size is None else int(size) for size in dims]


def _dtype_name(dtype: dtypes.DType) -> str | None:
    return None if dtype.kind == "invalid" else dtype.base.name
