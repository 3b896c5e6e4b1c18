"""The one driver of rewrites. It offers each node to the rules, applies what they propose, and sweeps up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from graphtool.graph.function import ARGUMENT, BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import ENTERS, PLACEHOLDERS, SWITCHES
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.rewrite.constants import constant_attrs, constant_behind, elements_of
from graphtool.rewrite.draft import Draft, label
from graphtool.rewrite.rules import Become, Forward, Proposal, Reroute, Rule, is_pure
from graphtool.system.progress import tracked
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

T = TypeVar("T")
_MAX_CARRIED_WAITS = 8  # Handing on any number would be quadratic in a chain.


def apply_rules(draft: Draft, rules: Sequence[Rule], bodies: Iterable[Graph] | None = None) -> bool:
    """Walk once over the model, functions too, and return whether anything changed."""
    return sum(Walk(draft, body).run(rules) for body in (draft.bodies() if bodies is None else bodies)) > 0


class Walk:
    """One pass over one graph, each node after its sources.

    Readers are rewired only when their turn comes, which keeps the walk linear however many inputs a node has.
    """

    def __init__(self, draft: Draft, body: Graph) -> None:
        self.draft = draft
        self.body = body
        self._tensors: dict[Output, Output] = {}
        self._controls: dict[Node, Sequence[Node]] = {}
        self._suspects: dict[Node, None] = {}
        self._routed: set[Node] = set()
        self._plain: set[Node] = set()
        self._purity: dict[tuple[str, Attrs], bool] = {}
        self._anchors: dict[Output, Node] = {}
        self._states: dict[Any, Any] = {}

    def run(self, rules: Sequence[Rule]) -> bool:
        ops = {node.op for node in self.body}
        if all(each.ops is not None and ops.isdisjoint(each.ops) for each in rules):
            return False
        by_op: dict[str, list[Rule]] = {}
        order, changed = ancestors(self.body), False
        for node in tracked(order, "rewriting") if len(order) > 1000 else order:
            self._rewire(node)
            self._classify(node)
            is_open = self._is_open(node)
            while is_open:
                if node.op not in by_op:
                    by_op[node.op] = [each for each in rules if each.ops is None or node.op in each.ops]
                op, fired = node.op, self._fire(node, by_op[node.op])
                changed |= fired
                is_open = fired and node.op != op and node not in self._controls
        for node in order if self._tensors or self._controls else ():  # For the edges that close a cycle.
            self._rewire(node)
        self.draft.sweep(self.body, self._suspects)
        return changed

    # What rules may ask.

    def state(self, make: Callable[[], T]) -> T:
        """Return a rule's own memory for this walk."""
        if make not in self._states:
            self._states[make] = make()
        return self._states[make]  # type: ignore[no-any-return]

    def is_pure(self, node: Node) -> bool:
        key = node.op, node.attrs
        if key not in self._purity:
            signature = node.find_signature()
            self._purity[key] = signature is not None and node.op not in self.body.library and is_pure(signature)
        return self._purity[key]

    def is_routed(self, node: Node) -> bool:
        """Whether v1 control flow reaches the node, so that it may be dead or inside a loop."""
        return node in self._routed

    def is_plain(self, node: Node) -> bool:
        """Whether the node and all before it only compute: no state, no routing, no waiting."""
        return node in self._plain

    def is_read(self, tensor: Output) -> bool:
        return tensor in self._read

    def is_used(self, tensor: Output) -> bool:
        return tensor in self._read or tensor in self.draft.wanted

    def is_awaited(self, node: Node) -> bool:
        return node in self._awaited

    def is_effect(self, node: Node) -> bool:
        """Whether the node's function declares that it must run."""
        return node in self._effects

    def serves_only(self, node: Node, reader: Node) -> bool:
        """Whether nothing else, not even a caller, depends on the node."""
        readers = self.body.readers(node)
        return len(readers) == 1 and reader in readers and node not in self.draft.kept and node not in self.draft.fed

    def value(self, tensor: Output, *, routed: bool = False) -> Array | None:
        """Return a tensor's elements if they are constant. What replaces it must wait for `waits_of` the tensor."""
        return elements_of(constant_behind(tensor, self.draft.fed, routed=routed))

    def shape(self, tensor: Output) -> Shape:
        return self.inference.fact(tensor).dims

    @cached_property
    def inference(self) -> Inference:
        """Recorded shapes may be stale, and a fed tensor may hold anything that fits."""
        static = Inference(self.body, use_hints=False)
        fed = (node for node in self.draft.fed if node in self.body and node.op not in PLACEHOLDERS)
        given = {Output(n, port): fact.without_value() for n in fed for port, fact in enumerate(static.facts(n))}
        return Inference(self.body, use_hints=False, given=given) if given else static

    def waits_of(self, *tensors: Output) -> list[Node]:
        """Return what a node must wait for to run when, and only when, these constant or routed tensors exist."""
        waits: dict[Node, None] = {}
        for tensor in tensors:
            node = tensor.node
            if node.op == "Const" and len(node.control_inputs) <= _MAX_CARRIED_WAITS:
                waits.update(dict.fromkeys(node.control_inputs))
            elif node not in self._plain:
                waits[self.anchor(tensor)] = None
        return list(waits)

    # What rules may add.

    def anchor(self, tensor: Output) -> Node:
        """Return a node that runs exactly when the tensor exists. A Switch itself runs for either branch."""
        if tensor.node.op in SWITCHES and tensor not in self._anchors:
            self._anchors[tensor] = self.add(tensor.node, "taken", "Identity", [tensor], {"T": tensor.dtype.base}).node
        return self._anchors.get(tensor, tensor.node)

    def add(
        self,
        beside: Node,
        suffix: str,
        op: str,
        inputs: Iterable[Output] = (),
        attrs: Mapping[str, Any] = NO_ATTRS,
        waits: Iterable[Node] = (),
    ) -> Output:
        """Add a node in the scope, and on the device, of the one that it helps to replace."""
        node = Node(self.body, self.body.unique_name(f"{beside.name}/{suffix}"), op, self._attrs(op, attrs))
        node.device, node.inputs, node.control_inputs = beside.device, tuple(inputs), tuple(dict.fromkeys(waits))
        self.body.adopt([node])
        self._classify(node)
        self._suspects[node] = None
        self.draft.is_unordered |= self.body is self.draft.graph
        return Output(node)

    def constant(
        self, beside: Node, suffix: str, value: Any, dtype: DType, waits: Iterable[Node] | None = None
    ) -> Output:
        """Add a constant. Unless `waits` says otherwise, it is in the loop and branch of the node's first input."""
        if waits is None:
            routed = [tensor for tensor in beside.inputs[:1] if tensor.node in self._routed]
            waits = map(self.anchor, routed)
        return self.add(beside, suffix, "Const", (), constant_attrs(as_array(value, dtype), dtype), waits)

    # Applying proposals.

    def _fire(self, node: Node, rules: list[Rule]) -> bool:
        for each in rules:
            if (proposal := each.propose(node, self)) is not None and self._apply(node, proposal):
                self.draft.note(each.change, label(node))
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
        self._suspects[node] = None
        return True

    def _forward(self, node: Node, proposal: Forward) -> bool:
        """Bypass the node as far as that is safe. What must remain of it is an identity."""
        tensors, types = tuple(proposal.tensors), [tensor.dtype for tensor in node.outputs]
        moves = {Output(node, port): tensor for port, tensor in enumerate(tensors)}
        sources = [tensor.node for tensor in tensors]
        takes_snapshot = any(tensor.dtype.is_ref and not dtype.is_ref for tensor, dtype in zip(tensors, types))
        is_free = not (node.control_inputs or proposal.waits or takes_snapshot or node in self.draft.kept)
        if is_free and (node not in self._awaited or self._can_wait_for(sources, node)):
            return self._apply(node, Reroute(moves, sources))
        op = "IdentityN" if len(tensors) > 1 else "RefIdentity" if types[0].is_ref else "Identity"
        is_new = (op, tensors) != (node.op, node.inputs) or bool(proposal.waits)
        if is_new:
            bases = [dtype.base for dtype in types[: len(tensors)]]
            self._become(node, Become(op, tensors, {"T": bases if len(bases) > 1 else bases[0]}, proposal.waits))
        if is_free and not self._read.isdisjoint(moves):
            return self._apply(node, Reroute(moves))
        return is_new

    def _can_wait_for(self, sources: list[Node], node: Node) -> bool:
        """A Switch runs for either branch, a fed node does not run, and a function's effect is known by its node."""
        if any(source.op in SWITCHES or source.op in PLACEHOLDERS or source in self.draft.fed for source in sources):
            return False
        return not self.is_effect(node)

    def _become(self, node: Node, proposal: Become) -> None:
        self._suspects.update(dict.fromkeys(tensor.node for tensor in node.inputs if not tensor.node.is_missing))
        attrs = self._attrs(proposal.op, proposal.attrs)
        if "_class" in node.attrs:
            attrs = attrs.updated({"_class": node.attrs.entries["_class"]})
        waits = [*node.control_inputs, *proposal.waits]
        self.body.update_node(node, op=proposal.op, inputs=proposal.inputs, control_inputs=waits, attrs=attrs)
        self._classify(node)

    def _attrs(self, op: str, values: Mapping[str, Any]) -> Attrs:
        spec = self.body.library.find_spec(op)
        assert spec is not None
        return values if isinstance(values, Attrs) else spec.make_attrs(values)

    def _rewire(self, node: Node) -> None:
        tensors, controls = self._tensors, self._controls
        if not (tensors.keys().isdisjoint(node.inputs) and controls.keys().isdisjoint(node.control_inputs)):
            inputs = [tensors.get(tensor, tensor) for tensor in node.inputs]
            waits = [new for old in node.control_inputs for new in controls.get(old, (old,))]
            self.body.update_node(node, inputs=inputs, control_inputs=waits)

    def _classify(self, node: Node) -> None:
        sources = node.sources()
        is_routed = node.op in SWITCHES or node.op in ENTERS or not self._routed.isdisjoint(sources)
        (self._routed.add if is_routed else self._routed.discard)(node)
        computes = self.is_pure(node) or node.op in PLACEHOLDERS or node.op == ARGUMENT
        is_plain = computes and not node.control_inputs and self._plain.issuperset(sources)
        (self._plain.add if is_plain else self._plain.discard)(node)

    def _is_open(self, node: Node) -> bool:
        if node.op in BOUNDARY_OPS or node in self.draft.spared:
            return False
        if node in self.draft.fed and node.op not in PLACEHOLDERS:
            return False
        signature = node.find_signature()
        return signature is not None and len(signature.input_dtypes) == len(node.inputs)

    @cached_property
    def _read(self) -> set[Output]:
        return {tensor for node in self.body for tensor in node.inputs}

    @cached_property
    def _effects(self) -> set[Node]:
        name = self.body.function_name
        return set() if name is None else set(self.body.library[name].effects.control_inputs)

    @cached_property
    def _awaited(self) -> set[Node]:
        return {source for node in self.body for source in node.control_inputs}
