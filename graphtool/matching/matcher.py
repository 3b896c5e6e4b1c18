"""Matching a pattern at a node, with the guards that make it safe to rewrite what matched."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import GraphError, GraphToolError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import input_behind
from graphtool.matching import patterns
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.matching.tree import Behind, Capture, Constant, OneOf, Op, Pattern, may_fit, size_of
from graphtool.ops.traits import COMMUTATIVE, PLACEHOLDERS
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.dtypes import DType, as_dtype, string

_MOST_SKIPPED = 256  # The limit also ends the walk in a graph with a cycle.
# Each commutative op and each alternative doubles the ways to try. Every attempt earns steps, and may save some up.
_STEPS_PER_PART, _MOST_SAVED_STEPS = 8, 100_000


class Match(NamedTuple):
    """One way in which a pattern fits."""

    root: Node
    captures: Mapping[str, Output]
    inner: tuple[Node, ...]  # The nodes below the root whose inputs were matched.

    @property
    def waits(self) -> list[Node]:
        """What the inner nodes wait for. Whatever takes their place must wait for it too."""
        return list(dict.fromkeys(source for node in self.inner for source in node.control_inputs))


class Matcher:
    """Matches patterns in one graph or function body.

    Nothing but `*` matches a node in `fed`, since its op says nothing about its value. An inner node is refused if it
    is in `kept` or another node waits for it, unless its pattern is `shared`. `read_only` lifts those two guards, and
    `through` names ops that hand on their one input, which are then passed over between the nodes of a pattern.

        match = Matcher(graph, fed=inputs, kept=outputs).match("Neg(Neg(x=*))", node)
    """

    def __init__(
        self,
        graph: Graph,
        *,
        fed: Container[Node] = (),
        kept: Container[Node] = (),
        read_only: bool = False,
        through: Container[str] = (),
    ) -> None:
        self._graph = graph
        self._fed = fed
        self._kept = kept
        self._read_only = read_only
        self._through = through
        self._steps = _MOST_SAVED_STEPS
        self._awaited: set[Node] | None = None
        self._filled: dict[tuple[StoredTensor, float], bool] = {}

    def match(self, pattern: Pattern | str, root: Node | Output) -> Match | None:
        """Return the first way in which the pattern fits with `root` outermost, or None."""
        return next(self.matches(pattern, root), None)

    def matches(self, pattern: Pattern | str, root: Node | Output) -> Iterator[Match]:
        """Yield every such way. Raises GraphError if there are far more to try than the pattern has parts."""
        pattern = patterns.pattern(pattern)
        tensor = root if isinstance(root, Output) else Output(root)
        if not may_fit(pattern, tensor.node, by_inputs=not self._through):
            return iter(())
        self._steps = min(self._steps + _STEPS_PER_PART * size_of(pattern), _MOST_SAVED_STEPS)
        return self._fit(pattern, tensor, None, Match(tensor.node, {}, ()), self._read_only)

    def is_awaited(self, node: Node) -> bool:
        """Whether a control edge started at the node, when this was first asked."""
        if self._awaited is None:
            self._awaited = {source for each in self._graph for source in each.control_inputs}
        return node in self._awaited

    def _fit(
        self, pattern: Pattern, tensor: Output, reader: Node | None, match: Match, shared: bool
    ) -> Iterator[Match]:
        """Yield each way in which a pattern fits a tensor. `reader` is None at the root."""
        self._steps -= 1
        if self._steps < 0:
            message, hint = "the pattern can be tried in too many ways here", "use fewer alternatives, or split it"
            raise GraphError("too-large", message, match.root.location, hint)
        if isinstance(pattern, Op):
            for candidate in self._candidates(tensor, reader):
                if candidate.node.op in pattern.ops:
                    yield from self._fit_node(pattern, candidate, reader, match, shared or pattern.shared)
            if pattern.optional:
                yield from self._fit(pattern.operands[0], tensor, reader, match, shared or pattern.shared)
        elif isinstance(pattern, Behind):
            yield from self._fit_behind(pattern, tensor, reader, match, shared)
        elif isinstance(pattern, OneOf):
            for choice in pattern.choices:
                yield from self._fit(choice, tensor, reader, match, shared)
        elif isinstance(pattern, Capture):
            source = self._candidates(tensor, reader)[-1]
            for found in self._fit(pattern.inner, tensor, reader, match, shared):
                if found.captures.get(pattern.name, source) == source:
                    yield found._replace(captures={**found.captures, pattern.name: source})
        elif not isinstance(pattern, Constant) or self._is_constant(pattern, tensor, reader):
            yield match

    def _is_pinned(self, node: Node) -> bool:
        """Whether a rewrite would have to leave the node as it is."""
        return node in self._kept or self.is_awaited(node)

    def _fit_behind(
        self, pattern: Behind, tensor: Output, reader: Node | None, match: Match, shared: bool
    ) -> Iterator[Match]:
        passed: list[Node] = []
        while len(passed) < _MOST_SKIPPED and (source := input_behind(tensor, pattern.ops)):
            node = tensor.node
            if node in self._fed or (reader is not None and not shared and self._is_pinned(node)):
                break
            passed += [] if reader is None else [node]
            tensor, reader = source, node
        return self._fit(pattern.inner, tensor, reader, match._replace(inner=(*match.inner, *passed)), shared)

    def _candidates(self, tensor: Output, reader: Node | None) -> list[Output]:
        """Return the tensor, and those that are handed on to become it."""
        chain = [tensor]
        while reader is not None and (node := chain[-1].node).op in self._through and len(chain) < _MOST_SKIPPED:
            if len(node.inputs) != 1 or node in self._fed:
                break
            chain.append(node.inputs[0])
        return chain

    def _fit_node(
        self, pattern: Op, tensor: Output, reader: Node | None, match: Match, shared: bool
    ) -> Iterator[Match]:
        node, operands = tensor.node, pattern.operands
        if len(node.inputs) < len(operands) or (len(node.inputs) > len(operands) and not pattern.is_open):
            return
        if node in self._fed and (operands or node.op not in PLACEHOLDERS):
            return
        if reader is not None:
            if pattern.port not in (None, tensor.port):
                return
            if (operands or pattern.exclusive) and not shared and self._is_pinned(node):
                return
            if pattern.exclusive and len(node.graph.readers(node)) > 1:
                return
            match = match._replace(inner=(*match.inner, node)) if operands else match
        if not _has_attrs(node, pattern.attrs) or (pattern.where and not pattern.where(node)):
            return
        yield from self._fit_all(operands, node.inputs, node, match, shared)
        if operands and _commutes(node):
            yield from self._fit_all(operands, node.inputs[::-1], node, match, shared)

    def _fit_all(
        self, operands: Sequence[Pattern], tensors: Sequence[Output], reader: Node, match: Match, shared: bool
    ) -> Iterator[Match]:
        if not operands:
            yield match
            return
        for found in self._fit(operands[0], tensors[0], reader, match, shared):
            yield from self._fit_all(operands[1:], tensors[1:], reader, found, shared)

    def _is_constant(self, pattern: Constant, tensor: Output, reader: Node | None) -> bool:
        if reader is None and tensor.node.op != "Const":
            return False
        stored = constant_behind(self._candidates(tensor, reader)[-1], self._fed)
        if stored is None or pattern.value is None:
            return stored is not None
        if (stored, pattern.value) not in self._filled:
            self._filled[stored, pattern.value] = _is_filled_with(stored, pattern.value)
        return self._filled[stored, pattern.value]


def recognize(pattern: Pattern, root: Node | Output) -> Match | None:
    """Return the first match, for a caller that only looks at the nodes and so needs no guards."""
    if not may_fit(pattern, root.node if isinstance(root, Output) else root, by_inputs=True):
        return None
    return Matcher(root.graph, read_only=True).match(pattern, root)


def _commutes(node: Node) -> bool:
    """Adding strings joins them."""
    if node.op not in COMMUTATIVE or len(node.inputs) != 2 or node.inputs[0] == node.inputs[1]:
        return False
    return node.op != "Add" or node.attrs.of_kind("T", "type") is not string


def _is_filled_with(stored: StoredTensor, number: float) -> bool:
    elements = elements_of(stored) if stored.dtype.kind in ("float", "int", "bool", "complex") else None
    if elements is None or not elements.size:
        return False
    with np.errstate(all="ignore"):  # 0.1 means the nearest value of the constant's own type.
        return bool((elements == (elements.dtype.type(number) if stored.dtype.is_floating else number)).all())


def _has_attrs(node: Node, wanted: Mapping[str, Any]) -> bool:
    signature = node.find_signature() if wanted else None
    attrs = node.attrs if signature is None else signature.attrs
    return all(name in attrs and _equals(attrs[name], value) for name, value in wanted.items())


def _equals(value: Any, wanted: Any) -> bool:
    if isinstance(value, DType):
        try:
            return value is as_dtype(wanted)
        except GraphToolError:  # Only a custom op's attrs get here unchecked.
            return False
    if isinstance(value, tuple) and isinstance(wanted, list | tuple):
        return len(value) == len(wanted) and all(map(_equals, value, wanted))
    if isinstance(value, float) and isinstance(wanted, int | float):
        return math.isclose(value, wanted, rel_tol=1e-6)
    return bool(value == wanted) or (value is None and wanted == -1)
