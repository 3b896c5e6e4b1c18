"""Putting placeholders in the place of tensors."""

from collections.abc import Collection

import numpy as np

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.inference.engine import Inference
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.ops.traits import NEEDS_FEED
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft
from graphtool.tensors import dtypes


def cut_tensors(draft: Draft, cuts: list[Output], needed: Collection[Node], ends: list[Output]) -> list[Node]:
    """Return the placeholders, once they have taken the place of the cut tensors."""
    graph, inference = draft.graph, Inference(draft.graph)
    used = {*ends, *(tensor for node in needed for tensor in node.inputs)}
    if idle := [tensor.name for tensor in cuts if tensor not in used]:
        draft.warn("idle-mapping", f"the outputs do not depend on the input {listing(idle)}")
    by_node: dict[Node, dict[int, Attrs]] = {}
    for tensor in cuts:
        by_node.setdefault(tensor.node, {})[tensor.port] = _placeholder_attrs(tensor, inference)
    by_node = {node: ports for node, ports in by_node.items() if node.op not in NEEDS_FEED}
    draft.cuts = [tensor.name for tensor in cuts]
    graph.redirect({}, {node: () for node in by_node if node not in needed})
    placeholders = [tensor.node for tensor in cuts if tensor.node not in by_node]
    for node, ports in by_node.items():
        placeholders += _cut_some(draft, node, ports, ends) if node in needed else _cut_whole(draft, node, ports)
    if by_node:
        draft.note("made inputs", *(node.name for node in placeholders))
        draft.is_unordered = True
    return placeholders


def _placeholder_attrs(tensor: Output, inference: Inference) -> Attrs:
    dtype = tensor.dtype.base
    for edge in tensor.graph.out_edges(tensor.node) if dtype is dtypes.invalid else ():
        signature = edge.target.find_signature()
        if edge.port == tensor.port and signature is not None and edge.slot < len(signature.input_dtypes):
            dtype = signature.input_dtypes[edge.slot].base
    if dtype is dtypes.invalid:
        hint = "if its op is a custom one, give its signature with `register_op`"
        raise GraphError("unknown-op", f"the dtype of {tensor.name!r} is unknown", tensor.node.location, hint)
    return NO_ATTRS.updated({"dtype": dtype, "shape": inference.fact(tensor).dims}, {"shape": "shape"})


def _add_placeholder(graph: Graph, node: Node, port: int, attrs: Attrs) -> Output:
    return Output(graph.add_node(graph.unique_name(f"{node.name}_{port}"), "Placeholder", attrs=attrs))


def _add_filler(node: Node) -> Output:
    empty = constant_attrs(np.zeros(0, np.float32), dtypes.float32)
    return Output(node.graph.add_node(node.graph.unique_name(f"{node.name}/unused"), "Const", attrs=empty))


def _cut_whole(draft: Draft, node: Node, ports: dict[int, Attrs]) -> list[Node]:
    """Replace a whole node with placeholders.

    A placeholder has one output. For any other port an IdentityN keeps the name, so `node:1` can still be fed.
    """
    graph = draft.graph
    if node.is_missing:
        missing, node = node, graph.add_node(node.name, "NoOp")
        graph.redirect({Output(missing, port): Output(node, port) for port in ports})
    if list(ports) == [0]:
        graph.update_node(node, op="Placeholder", inputs=[], control_inputs=[], attrs=ports[0])
        return [node]
    inputs = {port: _add_placeholder(graph, node, port, attrs) for port, attrs in sorted(ports.items())}
    tensors = [inputs.get(port) or _add_filler(node) for port in range(max(ports) + 1)]
    types = NO_ATTRS.updated({"T": [tensor.dtype for tensor in tensors]})
    graph.update_node(node, op="IdentityN", inputs=tensors, control_inputs=[], attrs=types)
    return [tensor.node for tensor in inputs.values()]


def _cut_some(draft: Draft, node: Node, ports: dict[int, Attrs], ends: list[Output]) -> list[Node]:
    """Replace some outputs of a node with placeholders.

    The node still computes its other outputs. It gives up its name, unless one of those is asked for.
    """
    graph, name = draft.graph, node.name
    if any(end.node is node for end in ends):
        inputs = {Output(node, port): _add_placeholder(graph, node, port, attrs) for port, attrs in ports.items()}
        graph.redirect(inputs)
        draft.renamed |= {old.name: new.name for old, new in inputs.items()}
        return [tensor.node for tensor in inputs.values()]
    graph.rename({node: graph.unique_name(f"{name}/uncut")}, mentions=False)
    stand_in = graph.add_node(name, "NoOp")
    graph.redirect({Output(node, port): Output(stand_in, port) for port in ports})
    return _cut_whole(draft, stand_in, ports)
