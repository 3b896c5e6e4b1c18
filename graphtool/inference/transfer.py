"""The facts of one node's outputs, from those of its inputs."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, GraphToolError
from graphtool.graph.node import Node
from graphtool.inference.calls import FUNCTIONAL_OPS, Call, call_facts, is_followed_at_import
from graphtool.inference.folding import folded
from graphtool.inference.hints import has_hints, recorded_shapes, with_hints
from graphtool.opdefs.spec import Signature
from graphtool.ops.binding import KERNEL_FAILURES, apply_shape_rule
from graphtool.ops.facts import Fact
from graphtool.ops.registry import find_shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.limits import MAX_RANK
from graphtool.tensors.shapes import format_shape

_INPUTS_SHOWN = 8
_INTERNED_ELEMENTS = 16
_LARGEST_SIZE = 2**63 - 1


class Outcome(NamedTuple):
    facts: Sequence[Fact]
    fault: Diagnostic | None = None  # Without a location: many nodes may share one outcome.


class Transfer:
    """Applies shape rules. Equal facts are made one object, so that nodes alike in attrs and inputs share the work."""

    def __init__(self, producer: int, call: Call, *, precise: bool, use_hints: bool) -> None:
        self.work = 0  # How many facts have been read and made, but for outcomes that were known.
        self._precise = precise
        self._producer = producer
        self._call = call
        self._use_hints = use_hints
        self._outcomes: dict[Hashable, Outcome] = {}
        self._facts: dict[Hashable, Fact] = {}

    def outcome(self, node: Node, inputs: Sequence[Fact]) -> Outcome:
        key = (node.op, node.attrs, *inputs)
        outcome = self._outcomes.get(key)
        if outcome is None:
            outcome = self._outcomes[key] = self._uncolocated_outcome(node, inputs)
            self.work += len(inputs) + len(outcome.facts)
        return outcome

    def _uncolocated_outcome(self, node: Node, inputs: Sequence[Fact]) -> Outcome:
        """In a training graph, most attrs differ only in their colocation, which no shape depends on."""
        key = (node.op, *[entry for name, entry in node.attrs.entries.items() if name != "_class"], *inputs)
        outcome = self._outcomes.get(key)
        if outcome is None:
            facts, fault = self._compute(node, inputs)
            outcome = self._outcomes[key] = Outcome([*map(self.interned, facts)], fault)
        return outcome

    def interned(self, fact: Fact) -> Fact:
        value = fact.value
        if value is not None and (value.size > _INTERNED_ELEMENTS or fact.dtype.is_object):
            return fact
        key = fact.dtype, fact.dims, fact.partial, fact.handle, None if value is None else value.tobytes()
        return self._facts.setdefault(key, fact)

    def _compute(self, node: Node, inputs: Sequence[Fact]) -> Outcome:
        signature = node.find_signature()
        if signature is None:
            return Outcome([Fact(shape) for shape in recorded_shapes(node.attrs)] if self._use_hints else [])
        facts, fault = self._inferred(node, signature, inputs)
        if self._use_hints and has_hints(node.attrs):
            try:
                facts = with_hints(facts, node.attrs)
            except GraphError as error:
                # Neither account can be trusted, and blaming every reader as well would help nobody.
                return Outcome(_unknown(signature), fault or error.diagnostics[0])
        return Outcome(facts, fault)

    def _inferred(self, node: Node, signature: Signature, inputs: Sequence[Fact]) -> Outcome:
        declared = signature.input_dtypes
        if len(inputs) != len(declared) or any(
            fact.dtype is not dtype.base and fact.dtype is not dtypes.invalid for fact, dtype in zip(inputs, declared)
        ):
            return Outcome(_unknown(signature))  # The structural checks report it.
        inputs = [Fact(f.dims, dtype=d.base) if f.dtype is dtypes.invalid else f for f, d in zip(inputs, declared)]
        if not self._precise and node.op == "Enter" and not signature.attrs["is_constant"]:
            return Outcome(_unknown(signature))  # TensorFlow allows for a loop that changes the shape.
        try:
            if node.op in FUNCTIONAL_OPS or node.op in node.graph.library:
                call = self._call if self._precise or is_followed_at_import(node) else lambda _function, _inputs: None
                return Outcome(call_facts(node, signature, inputs, call))
            rule = find_shape_rule(node.op)
            facts = _unknown(signature) if rule is None else apply_shape_rule(rule, signature, inputs, self._producer)
        except KERNEL_FAILURES as error:
            return Outcome(_unknown(signature), _fault(error, inputs))
        return Outcome(folded(signature, inputs, [*map(_bounded, facts)]))


def _bounded(fact: Fact) -> Fact:
    """No tensor has such a rank or size. A chain of ops that each double it would take all memory."""
    dims = fact.dims
    if dims and (len(dims) > MAX_RANK or max(filter(None, dims), default=0) > _LARGEST_SIZE):
        return Fact(dtype=fact.dtype)
    return fact


def _unknown(signature: Signature) -> list[Fact]:
    by_dtype = {dtype: Fact(dtype=dtype.base) for dtype in set(signature.output_dtypes)}
    return [by_dtype[dtype] for dtype in signature.output_dtypes]


def _fault(error: Exception, inputs: Sequence[Fact]) -> Diagnostic:
    cause = error.diagnostics[0] if isinstance(error, GraphToolError) else Diagnostic("op-failed", str(error))
    if cause.code != "op-failed":
        return cause
    shapes = [format_shape(fact.dims) for fact in inputs[:_INPUTS_SHOWN]] + ["..."] * (len(inputs) > _INPUTS_SHOWN)
    given = f", with input shapes: {', '.join(shapes)}" if shapes else ""
    return Diagnostic("shape-mismatch", cause.message + given, hint=cause.hint)
