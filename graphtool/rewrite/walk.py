"""What a rule may know of the graph that is being walked, and the nodes that it may add."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from graphtool.diagnostics import GraphError
from graphtool.graph.effects import is_pure
from graphtool.graph.function import ARGUMENT
from graphtool.graph.graph import Graph
from graphtool.graph.node import NewNode, Node, Output
from graphtool.inference.engine import Inference
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.matching.matcher import Matcher
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.ops.traits import ENTERS, PLACEHOLDERS, SWITCHES
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

T = TypeVar("T")
_MAX_CARRIED_WAITS = 8  # Handing on any number would be quadratic in a chain.


class Walk:
    """One visit to a top-level graph or a function's body. Its answers hold for the nodes that were `classify`ed."""

    def __init__(self, draft: Draft, body: Graph) -> None:
        self.draft = draft
        self.body = body
        self.maybe_unused: dict[Node, None] = {}  # Nodes that may have fallen out of use.
        self.matcher = Matcher(body, fed=draft.fed, kept=draft.kept)
        self._routed: set[Node] = set()
        self._plain: set[Node] = set()
        self._purity: dict[tuple[str, Attrs], bool] = {}
        self._anchors: dict[Output, Node] = {}
        self._states: dict[Any, Any] = {}

    def classify(self, node: Node) -> None:
        sources = node.sources()
        is_routed = node.op in SWITCHES or node.op in ENTERS or not self._routed.isdisjoint(sources)
        (self._routed.add if is_routed else self._routed.discard)(node)
        computes = self.is_pure(node) or node.op in PLACEHOLDERS or node.op == ARGUMENT
        is_plain = computes and not node.control_inputs and self._plain.issuperset(sources)
        (self._plain.add if is_plain else self._plain.discard)(node)

    # What rules may ask.

    def state(self, make: Callable[[], T]) -> T:
        """Return a rule's own memory for this walk."""
        if make not in self._states:
            self._states[make] = make()
        return self._states[make]  # type: ignore[no-any-return]

    def is_pure(self, node: Node) -> bool:
        """Whether a node only computes, and from values that a constant can hold. Private ops may work in place."""
        key = node.op, node.attrs
        if key not in self._purity:
            signature = node.find_signature()
            self._purity[key] = (
                signature is not None
                and is_pure(signature)
                and not (node.op in self.body.library or node.op.startswith("_"))
                and all(dtype.kind != "variant" for dtype in (*signature.input_dtypes, *signature.output_dtypes))
            )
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
        return self.matcher.is_awaited(node)

    def is_effect(self, node: Node) -> bool:
        """Whether the node's function declares that it must run."""
        return node in self._effects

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
        node = NewNode(self.body, self.body.unique_name(f"{beside.name}/{suffix}"), op, self.attrs_for(op, attrs))
        node.device, node.inputs, node.control_inputs = beside.device, tuple(inputs), tuple(dict.fromkeys(waits))
        self.body.adopt([node])
        self.classify(node)
        self.maybe_unused[node] = None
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

    def attrs_for(self, op: str, values: Mapping[str, Any]) -> Attrs:
        if (spec := self.body.library.find_spec(op)) is None:
            raise GraphError("unknown-op", f"Op type not registered {op!r}")
        return values if isinstance(values, Attrs) else spec.make_attrs(values)

    @cached_property
    def _read(self) -> set[Output]:
        return {tensor for node in self.body for tensor in node.inputs}

    @cached_property
    def _effects(self) -> set[Node]:
        name = self.body.function_name
        return set() if name is None else set(self.body.library[name].effects.control_inputs)
