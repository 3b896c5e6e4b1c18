"""Which nodes only compute, which read state or draw random numbers, and which change something."""

from collections.abc import Iterable

from graphtool.graph.calls import call_sites, functions_under
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.node import Node
from graphtool.opdefs.spec import Signature
from graphtool.ops.traits import (
    FILE_WRITERS,
    FORWARDERS,
    IDENTITIES,
    OUTSIDE_EFFECTS,
    PLACEHOLDERS,
    STREAM_DRAWS,
    TABLE_READS,
    V1_CONTROL_FLOW,
    VARIABLE_READS,
    VARIABLES,
)

_HARMLESS = VARIABLE_READS | TABLE_READS | FORWARDERS | STREAM_DRAWS | {"NoOp", *BOUNDARY_OPS}
# TensorFlow calls few of these stateful.
_IMPURE = PLACEHOLDERS | V1_CONTROL_FLOW | STREAM_DRAWS | {"ControlTrigger", *OUTSIDE_EFFECTS}
_UNSEEN_IF_UNREAD = STREAM_DRAWS | VARIABLES | IDENTITIES


def is_pure(signature: Signature) -> bool:
    """Whether such a node's outputs follow from its inputs' values alone, and running it does nothing else."""
    spec = signature.spec
    if spec.is_stateful or spec.name in _IMPURE or spec.takes_functions:
        return False
    types = (*signature.input_dtypes, *signature.output_dtypes)
    return not any(dtype.is_ref or dtype.kind == "resource" for dtype in types)


def must_run(node: Node) -> bool:
    """Whether a call runs this node of its function, though no result needs it and the function does not declare it.

    TensorFlow may run any stateful node. This leaves out those that change nothing and only give a value.
    """
    return node.spec is not None and node.spec.is_stateful and node.op not in _UNSEEN_IF_UNREAD


def has_effect(node: Node) -> bool:
    """Whether running a node matters even if nothing reads it. The functions that it may call are not looked into."""
    if node.op in _HARMLESS:
        return False
    signature = node.find_signature()
    if signature is None or not signature.output_dtypes or node.op in FILE_WRITERS:
        return True
    if any(dtype.is_ref for dtype in signature.input_dtypes):  # An update through a ref is not marked as stateful.
        return True
    return signature.spec.is_stateful and signature.spec.attr_kinds.keys().isdisjoint(("seed2", "shared_name"))


def leads_to_effect(node: Node) -> bool:
    """Whether a node, or any in the functions that it may call, has an effect."""
    library = node.graph.library
    nodes: Iterable[Node] = [
        node,
        *(each for name in functions_under([node], node.graph) for each in library[name].body),
    ]
    return any(has_effect(each) and not _only_calls(each) for each in nodes)


def _only_calls(node: Node) -> bool:
    sites = call_sites(node)
    return bool(sites) and all(site.role != "opaque" and site.function.name in node.graph.library for site in sites)


def is_step_local(node: Node) -> bool:
    """Whether a node makes or uses a TensorArray, which no other step can see."""
    return node.op.startswith("TensorArray")


def writes_state(node: Node) -> bool:
    """Whether another step could tell that this node has run. The functions that it may call are not looked into."""
    if node.op in STREAM_DRAWS or (node.spec is not None and "seed2" in node.spec.attr_kinds):
        return True
    return has_effect(node) and not (is_step_local(node) or node.op == "Assert" or _only_calls(node))
