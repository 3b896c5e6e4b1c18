"""Giving signatures inputs that the loaders can feed, and outputs that they can fetch."""

from graphtool.graph.calls import call_sites
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.graph import Graph
from graphtool.graph.names import is_legal
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.inference.engine import Inference
from graphtool.model.signatures import (
    SignatureTensors,
    callable_signatures,
    changed_keys,
    repoint,
    served_nodes,
    signature_tensors,
    unfetchable_outputs,
)
from graphtool.ops.traits import PLACEHOLDERS, V1_CONTROL_FLOW
from graphtool.tensors import dtypes


def make_outputs_fetchable(graph: Graph) -> list[str]:
    """Put an Identity behind each output that is a ref or an input, and return those outputs."""
    names = []
    for key, signature in callable_signatures(graph).items():
        moves = {old: Output(_identity(old, "value")) for old in dict.fromkeys(unfetchable_outputs(graph, key))}
        names += [old.name for old in repoint(graph, signature.outputs.values(), moves)]
        for info in signature.outputs.values() if moves else ():
            info.dtype = dtypes.from_enum(info.dtype).base.enum
    return names


def order_variable_outputs(graph: Graph) -> None:
    """Have a changed signature read a variable that it returns last, or each loader would race it with any update."""
    changed = changed_keys(graph)
    for key, signature in callable_signatures(graph).items():
        if key not in changed:
            continue
        outputs = dict.fromkeys(map(graph.output, SignatureTensors(graph, key).outputs.values()))
        reads = [x for x in outputs if x.node.op == "ReadVariableOp" and not graph.readers(x.node)]
        others = [tensor.node for tensor in outputs if tensor not in reads]
        users = [node for node in ancestors(others) if node.op != "ReadVariableOp"] if reads else []
        moves = {}
        for old in reads:
            read = old.node
            if not read.control_inputs and any(read.inputs[0] in node.inputs for node in users):
                last = graph.add_node(graph.unique_name(f"{read.name}/last"), read.op, read.inputs, read.attrs)
                graph.update_node(last, control_inputs=dict.fromkeys(others))
                moves[old] = Output(last)
        repoint(graph, signature.outputs.values(), moves)


def make_inputs_feedable(graph: Graph) -> None:
    """Rewire the signatures' inputs so that feeding them is enough.

    The C++ loader still runs a fed node that another waits for, and then demands the inputs before the cut.
    """
    changed = changed_keys(graph)
    for key in callable_signatures(graph):
        if key in changed:
            _cut_before_calls(graph, key)
    for tensor in dict.fromkeys(signature_tensors(graph, "inputs")):
        node = tensor.node
        is_awaited = any(node in reader.control_inputs for reader in graph.readers(node))
        if node.inputs and is_awaited and node.find_signature() and len(node.outputs) == 1:
            graph.redirect({}, {node: [_identity(tensor, "fed")]})


def _cut_before_calls(graph: Graph, key: str) -> None:
    """Detach a signature's calls from what lies before its inputs.

    TensorFlow's optimizer makes a call wait for its inputs' nodes, so the signature gets copies of its own.
    """
    signature = SignatureTensors(graph, key)
    fed = [x for x in dict.fromkeys(map(graph.output, signature.inputs.values())) if x.node.op not in PLACEHOLDERS]
    served = served_nodes(graph, [key]) if fed else {}
    readers = [node for node in served if any(tensor in fed for tensor in node.inputs)]
    behind = descendants(readers, served)
    if not any(map(call_sites, behind)) or any(node.op in V1_CONTROL_FLOW for node in served):
        return
    scope, inference = key if is_legal(key) else "signature", Inference(graph)
    moves = {}
    for old in fed:
        attrs = {"dtype": old.dtype.base, "shape": inference.fact(old).dims}
        moves[old] = Output(graph.add_node(graph.unique_name(f"{scope}/{old.node.name}"), "Placeholder", attrs=attrs))
    names = {node: graph.unique_name(f"{scope}/{node.name}") for node in served if node in behind}
    waits = {old.node: new.node for old, new in moves.items() if old.node not in served}
    clones = clone_nodes(names, graph, tensors=moves, controls=waits)
    graph.adopt(clones.values())
    outputs = map(graph.output, signature.outputs.values())
    moves |= {old: Output(clones[old.node], old.port) for old in outputs if old.node in clones}
    repoint(graph, [*signature.definition.inputs.values(), *signature.definition.outputs.values()], moves)


def _identity(tensor: Output, suffix: str) -> Node:
    name = tensor.graph.unique_name(f"{tensor.node.name}/{suffix}")
    return tensor.graph.add_node(name, "Identity", [tensor], {"T": tensor.dtype.base})
