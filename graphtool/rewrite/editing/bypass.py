"""Giving a node's readers its first input."""

from collections.abc import Collection

from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.names import label
from graphtool.model.signatures import served_nodes
from graphtool.model.writing.saver import saver_ops
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.ops.traits import IDENTITIES, SWITCHES
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.driver import apply_rules
from graphtool.rewrite.recorded_shapes import have_one_shape
from graphtool.rewrite.rules import Forward, Rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes


def bypass_nodes(draft: Draft, nodes: list[Node]) -> list[Node]:
    """Bypass these nodes, remove what only they needed, and return the nodes that may now get other shapes.

    One that is an output, or that waits for something, stays as an identity.
    """
    chosen, earlier = dict.fromkeys(nodes), list(draft.changes.get("bypassed", ()))
    bodies = {body: Inference(body) for body in dict.fromkeys(node.graph for node in chosen)}
    reshaping = [node for node in chosen if not _keeps_shape(node, bodies[node.graph])]
    affected = [each for node in reshaping for each in (node, *node.graph.readers(node))]
    sources = [tensor.node for node in chosen for tensor in node.inputs if not tensor.node.is_missing]
    for node in chosen:
        _make_identity(node, draft)

    def propose(node: Node, _walk: Walk) -> Forward | None:
        return Forward(node.inputs) if node in chosen else None

    apply_rules(draft, [Rule("bypassed", IDENTITIES, propose)], bodies)
    for body in bodies:
        draft.sweep(body, [node for node in sources if node in body])
    if chosen:
        draft.changes["bypassed"] = [*earlier, *map(label, chosen)]
    return affected


def nodes_of_ops(graph: Graph, ops: Collection[str]) -> list[Node]:
    """Return the nodes of these ops, in every function but the saver's. Raises GraphError for an op that has none."""
    saving = ancestors(saver_ops(graph), done=served_nodes(graph))
    others = [node for node in graph if node not in saving]
    only_for_saving = set(graph.library.used_by(saving)).difference(graph.library.used_by(others))
    nodes = [
        *others,
        *(node for name in graph.library if name not in only_for_saving for node in graph.library[name].body),
    ]
    present = {node.op for node in nodes}.difference(BOUNDARY_OPS)
    for op in ops:
        if op not in present:
            hint = did_you_mean(op, sorted(present)) or "`graphtool inspect` lists its ops"
            raise GraphError("unknown-name", f"the model has no {op!r} node to bypass", hint=hint)
    return [node for node in nodes if node.op in ops]


def _keeps_shape(node: Node, inference: Inference) -> bool:
    if not node.inputs or (signature := node.find_signature()) is None:
        return False
    if not signature.output_dtypes:
        return True
    return have_one_shape(inference.fact(Output(node)), inference.fact(node.inputs[0]))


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
        raise GraphError("unknown-op", "its dtype is unknown", node.location, "give its signature with `register_op`")
    op = "RefIdentity" if source.dtype.is_ref and Output(node).dtype.is_ref else "Identity"
    graph.update_node(node, op=op, inputs=[source], attrs=NO_ATTRS.updated({"T": dtype}))
