"""Dropping nodes that only hand on a value or an ordering."""

from graphtool.graph.node import Node
from graphtool.ops.traits import COPIES, GRADIENT_MARKS, IDENTITIES, NEXT_ITERATIONS
from graphtool.rewrite.rules import Forward, Reroute, rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes


@rule("dropped identities", IDENTITIES - {"DeepCopy"})
def drop_identity(node: Node, walk: Walk) -> Forward | None:
    """Drop an identity.

    Not one that waits for something, reads a ref, marks a branch for a control edge, or shapes a gradient.

    An IdentityN gives no output before it has every input, which matters unless those only compute. A copy
    matters unless its input only computes: a variable's buffer may be updated later. A DeepCopy is updated itself.
    """
    if node.control_inputs or node in walk.draft.kept:
        return None
    for tensor, dtype in zip(node.inputs, node.signature.input_dtypes):
        if tensor.dtype is not dtype or dtype is dtypes.invalid or tensor.node.op in NEXT_ITERATIONS:
            return None
    if (len(node.inputs) > 1 or node.op in COPIES) and not all(walk.is_plain(tensor.node) for tensor in node.inputs):
        return None
    if (node.op in GRADIENT_MARKS or "_gradient_op_type" in node.attrs) and walk.draft.is_trainable:
        return None
    return Forward(node.inputs)


@rule("dropped idle control edges", {"Const", "NoOp"})
def drop_idle_waits(node: Node, walk: Walk) -> Reroute | None:
    """Waiting for a constant or a NoOp is waiting for what that waits for."""
    if len(node.control_inputs) > 1 or not walk.is_awaited(node):
        return None
    return None if walk.is_effect(node) else Reroute({}, node.control_inputs)
