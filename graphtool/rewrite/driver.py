"""The one driver of rewrites. It offers each node to the rules, applies what they propose, and sweeps up."""

from collections.abc import Iterable, Sequence

from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.names import label
from graphtool.ops.traits import PLACEHOLDERS, SWITCHES
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.rules import Become, Forward, Proposal, Reroute, Rule
from graphtool.rewrite.walk import Walk
from graphtool.system.progress import tracked


def apply_rules(draft: Draft, rules: Sequence[Rule], bodies: Iterable[Graph] | None = None) -> bool:
    """Walk once over the model, functions too, and return whether anything changed."""
    return sum(_Driver(draft, body).run(rules) for body in (draft.bodies() if bodies is None else bodies)) > 0


class _Driver:
    """Takes one graph's nodes, each after its sources.

    Readers are rewired only when their turn comes, which keeps the walk linear however many inputs a node has.
    """

    def __init__(self, draft: Draft, body: Graph) -> None:
        self._draft = draft
        self._body = body
        self._walk = Walk(draft, body)
        self._tensors: dict[Output, Output] = {}
        self._controls: dict[Node, Sequence[Node]] = {}

    def run(self, rules: Sequence[Rule]) -> bool:
        ops = {node.op for node in self._body}
        if all(each.ops is not None and ops.isdisjoint(each.ops) for each in rules):
            return False
        by_op: dict[str, list[Rule]] = {}
        order, changed = ancestors(self._body), False
        for node in tracked(order, "rewriting") if len(order) > 1000 else order:
            self._rewire(node)
            self._walk.classify(node)
            is_open = self._is_open(node)
            while is_open:
                if node.op not in by_op:
                    by_op[node.op] = [each for each in rules if each.ops is None or node.op in each.ops]
                op, fired = node.op, self._fire(node, by_op[node.op])
                changed |= fired
                is_open = fired and node.op != op and node not in self._controls
        for node in order if self._tensors or self._controls else ():  # For the edges that close a cycle.
            self._rewire(node)
        self._draft.sweep(self._body, self._walk.maybe_unused)
        return changed

    def _fire(self, node: Node, rules: list[Rule]) -> bool:
        for each in rules:
            if (proposal := each.propose(node, self._walk)) is not None and self._apply(node, proposal):
                self._draft.note(each.change, label(node))
                return True
        return False

    def _apply(self, node: Node, proposal: Proposal) -> bool:
        if isinstance(proposal, Forward):
            return self._forward(node, proposal)
        if isinstance(proposal, Become):
            self._become(node, proposal)
            return True
        self._tensors.update(proposal.tensors)
        if proposal.awaited is not None:
            self._controls[node] = proposal.awaited
        self._walk.maybe_unused[node] = None
        return True

    def _forward(self, node: Node, proposal: Forward) -> bool:
        """Bypass the node as far as that is safe. What must remain of it is an identity."""
        tensors, types = tuple(proposal.tensors), [tensor.dtype for tensor in node.outputs]
        moves = {Output(node, port): tensor for port, tensor in enumerate(tensors)}
        sources = [tensor.node for tensor in tensors]
        takes_snapshot = any(tensor.dtype.is_ref and not dtype.is_ref for tensor, dtype in zip(tensors, types))
        is_free = not (node.control_inputs or proposal.waits or takes_snapshot or node in self._draft.kept)
        if is_free and (not self._walk.is_awaited(node) or self._can_wait_for(sources, node)):
            return self._apply(node, Reroute(moves, sources))
        op = "IdentityN" if len(tensors) > 1 else "RefIdentity" if types[0].is_ref else "Identity"
        is_new = (op, tensors) != (node.op, node.inputs) or bool(proposal.waits)
        if is_new:
            bases = [dtype.base for dtype in types[: len(tensors)]]
            self._become(node, Become(op, tensors, {"T": bases if len(bases) > 1 else bases[0]}, proposal.waits))
        if is_free and any(map(self._walk.is_read, moves)):
            return self._apply(node, Reroute(moves))
        return is_new

    def _can_wait_for(self, sources: list[Node], node: Node) -> bool:
        """Whether control edges from these sources can stand in for a node.

        A Switch runs for either branch, a fed node does not run, and a function's effect is known by its node.
        """
        if any(source.op in SWITCHES or source.op in PLACEHOLDERS or source in self._draft.fed for source in sources):
            return False
        return not self._walk.is_effect(node)

    def _become(self, node: Node, proposal: Become) -> None:
        self._walk.maybe_unused.update(
            dict.fromkeys(tensor.node for tensor in node.inputs if not tensor.node.is_missing)
        )
        attrs = self._walk.attrs_for(proposal.op, proposal.attrs)
        if "_class" in node.attrs:
            attrs = attrs.updated({"_class": node.attrs.entries["_class"]})
        waits = [*node.control_inputs, *proposal.waits]
        self._body.update_node(node, op=proposal.op, inputs=proposal.inputs, control_inputs=waits, attrs=attrs)
        self._walk.classify(node)

    def _rewire(self, node: Node) -> None:
        tensors, controls = self._tensors, self._controls
        if not (tensors.keys().isdisjoint(node.inputs) and controls.keys().isdisjoint(node.control_inputs)):
            inputs = [tensors.get(tensor, tensor) for tensor in node.inputs]
            waits = [new for old in node.control_inputs for new in controls.get(old, (old,))]
            self._body.update_node(node, inputs=inputs, control_inputs=waits)

    def _is_open(self, node: Node) -> bool:
        if node.op in BOUNDARY_OPS or node in self._draft.setup:
            return False
        if node in self._draft.fed and node.op not in PLACEHOLDERS:
            return False
        signature = node.find_signature()
        return signature is not None and len(signature.input_dtypes) == len(node.inputs)
