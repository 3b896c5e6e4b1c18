"""Following a value through the nodes that hand it on. `ops` says which nodes count as such."""

from collections.abc import Container

from graphtool.graph.node import Node, Output


def input_behind(tensor: Output, ops: Container[str]) -> Output | None:
    """Return the input that a tensor's node hands on as that tensor."""
    node = tensor.node
    slot = tensor.port if node.op == "IdentityN" else 0
    return node.inputs[slot] if node.op in ops and slot < len(node.inputs) else None


def origin_behind(tensor: Output, ops: Container[str]) -> Output:
    """Return the tensor that a whole run of such nodes, perhaps an empty one, hands on."""
    seen = set()  # A broken graph may have a ring of them.
    while (source := input_behind(tensor, ops)) and tensor not in seen:
        seen.add(tensor)
        tensor = source
    return tensor


def output_beyond(node: Node, slot: int, ops: Container[str]) -> Output | None:
    """Return the output as which a node hands on one of its inputs."""
    return Output(node, slot) if node.op in ops and (slot == 0 or node.op == "IdentityN") else None
