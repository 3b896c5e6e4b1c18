"""Taking the one live branch of a conditional whose condition is constant."""

from graphtool.graph.calls import chosen_branch
from graphtool.graph.node import Node, Output
from graphtool.ops.traits import CASES, IFS, MERGES, NEXT_ITERATIONS, SWITCHES
from graphtool.rewrite.rules import Become, Forward, Proposal, Reroute, rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes


class _Dead:
    """What never gets a value. It is not removed here: it goes once nothing needs it, and else stays dead."""

    def __init__(self) -> None:
        self.nodes: set[Node] = set()
        self.ports: set[Output] = set()

    def __contains__(self, tensor: Output) -> bool:
        return tensor in self.ports or tensor.node in self.nodes


@rule("resolved constant conditions")
def resolve_routing(node: Node, walk: Walk) -> Proposal | None:
    """Resolve the Switches and Merges of a constant condition.

    Not a loop's Switch or Merge, nor a Merge that waits for something, since it ignores a dead control input.
    """
    if not walk.is_routed(node):
        return None
    dead = walk.state(_Dead)
    if node.op in MERGES:
        return _resolve_merge(node, walk, dead)
    if any(tensor in dead for tensor in node.inputs) or not dead.nodes.isdisjoint(node.control_inputs):
        dead.nodes.update(() if node.op == "ControlTrigger" else [node])
        return None
    return _resolve_switch(node, walk, dead) if node.op in SWITCHES else None


def _resolve_switch(node: Node, walk: Walk, dead: _Dead) -> Reroute | None:
    data, predicate = node.inputs
    value, outputs = walk.value(predicate, routed=True), node.outputs
    if value is None or value.shape != () or value.dtype.kind not in "bi":
        return None
    taken = outputs[int(value) if 0 <= int(value) < len(outputs) else -1]
    dead.ports.update(tensor for tensor in outputs if tensor != taken)
    if not walk.is_read(taken):
        return None
    waits = [*node.control_inputs, *walk.waits_of(predicate)]
    if waits or data.dtype is not taken.dtype:
        op = "RefIdentity" if taken.dtype.is_ref else "Identity"
        data = walk.add(node, "taken", op, [data], {"T": taken.dtype.base}, waits)
    return Reroute({taken: data})


def _resolve_merge(node: Node, walk: Walk, dead: _Dead) -> Forward | Become | None:
    entering = [tensor for tensor in node.inputs if tensor.node.op not in NEXT_ITERATIONS]
    live = [tensor for tensor in entering if tensor not in dead]
    if not live:
        dead.nodes.add(node)
    if not live or len(live) == len(entering) or len(entering) < len(node.inputs):
        return None
    tells_index = walk.is_used(Output(node, 1))
    if len(live) > 1 or node.control_inputs:
        return None if tells_index else Become(node.op, live, {"T": node.attrs["T"], "N": len(live)})
    if not tells_index:
        return Forward(live)
    if live[0].dtype.is_ref:
        return None
    index = walk.constant(node, "index", node.inputs.index(live[0]), dtypes.int32, [walk.anchor(live[0])])
    return Forward([live[0], index])


@rule("resolved constant conditions", IFS | CASES)
def call_chosen_branch(node: Node, walk: Walk) -> Become | None:
    """Turn an If or a Case with a constant choice into a call."""
    value, signature = walk.value(node.inputs[0], routed=True), node.signature
    if value is None or (node.op in CASES and value.shape != ()):
        return None
    choice = int(value) if node.op in CASES else bool(value[()]) if value.shape == () else value.size > 0
    branch = chosen_branch(node, choice)
    op = "StatefulPartitionedCall" if signature.spec.is_stateful else "PartitionedCall"
    attrs = {"f": branch, "Tin": signature.input_dtypes[1:], "Tout": signature.output_dtypes}
    return Become(op, node.inputs[1:], attrs, walk.waits_of(node.inputs[0]))
