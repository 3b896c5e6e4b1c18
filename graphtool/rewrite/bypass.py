"""Giving a node's readers its first input."""

from graphtool.diagnostics import GraphError
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import SWITCHES
from graphtool.model.names import label
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.driver import apply_rules
from graphtool.rewrite.rules import Forward, Rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes


def bypass_nodes(draft: Draft, nodes: list[Node]) -> list[Node]:
    """Bypass these nodes, remove what only they needed, and return the nodes that may now get other values.

    One that is an output, or that waits for something, stays as an identity.
    """
    chosen = dict.fromkeys(nodes)
    affected = [each for node in chosen for each in (node, *node.graph.readers(node))]
    sources = [tensor.node for node in chosen for tensor in node.inputs if not tensor.node.is_missing]
    for node in chosen:
        _make_identity(node, draft)

    def propose(node: Node, _walk: Walk) -> Forward | None:
        return Forward(node.inputs) if node in chosen else None

    bodies = dict.fromkeys(node.graph for node in chosen)
    apply_rules(draft, [Rule("bypassed", {"Identity", "RefIdentity"}, propose)], bodies)
    for body in bodies:
        draft.sweep(body, [node for node in sources if node in body])
    if chosen:
        draft.changes["bypassed"] = list(map(label, chosen))
    return affected


def _make_identity(node: Node, draft: Draft) -> None:
    if not node.inputs:
        raise GraphError("bad-argument", "it has no data input to give to its readers", node.location)
    graph, source, signature = node.graph, node.inputs[0], node.find_signature()
    if signature is not None and not signature.output_dtypes:  # Such as an Assert, which is only waited for.
        waits = [*node.control_inputs, source.node]
        graph.update_node(node, op="NoOp", inputs=[], control_inputs=waits, attrs=NO_ATTRS)
        return
    if signature is not None and node.op in SWITCHES:
        graph.redirect(dict.fromkeys(node.outputs[1:], Output(node)))
    read = {edge.port for edge in graph.out_edges(node)}
    if (port := max([0, *read, *(tensor.port for tensor in draft.wanted if tensor.node is node)])) > 0:
        message = f"only its first output can be bypassed, but its output {port} is used too"
        raise GraphError("node-in-use", message, node.location)
    given, own = source.dtype.base, Output(node).dtype.base
    dtype = own if given is dtypes.invalid else given
    if own not in (dtype, dtypes.invalid) and 0 in read:
        message = f"its readers take {own}, but its first input {source.name!r} is {given}"
        raise GraphError("type-mismatch", message, node.location)
    if dtype is dtypes.invalid:
        raise GraphError("unknown-op", "its dtype is unknown", node.location, "give its signature with --ops")
    op = "RefIdentity" if source.dtype.is_ref and Output(node).dtype.is_ref else "Identity"
    graph.update_node(node, op=op, inputs=[source], attrs=NO_ATTRS.updated({"T": dtype}))
