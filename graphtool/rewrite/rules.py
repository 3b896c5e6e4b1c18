"""A rule looks at one node and proposes a change. It may add nodes, but only the driver changes or removes any."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.graph.node import Node, Output
from graphtool.matching import patterns
from graphtool.matching.matcher import Match
from graphtool.matching.tree import root_ops
from graphtool.opdefs.registry import find_op

if TYPE_CHECKING:
    from graphtool.rewrite.walk import Walk


class Forward(NamedTuple):
    """The node's first outputs equal these tensors, once `waits` have run. Its other outputs must be unused."""

    tensors: Sequence[Output]
    waits: Sequence[Node] = ()


class Become(NamedTuple):
    """The node becomes another op, and keeps its name, its readers and what it waits for."""

    op: str
    inputs: Sequence[Output]
    attrs: Mapping[str, Any]
    waits: Sequence[Node] = ()


class Reroute(NamedTuple):
    """The readers of some outputs read others, and with `awaited` those that wait for the node wait for these."""

    tensors: Mapping[Output, Output]
    awaited: Sequence[Node] | None = None


Proposal = Forward | Become | Reroute
Propose = Callable[[Node, "Walk"], Proposal | None]
ProposeForMatch = Callable[[Match, "Walk"], Proposal | None]


class Rule(NamedTuple):
    """`change` is what the report says. `propose` sees only well-formed nodes of these `ops`, or of any op."""

    change: str
    ops: Collection[str] | None
    propose: Propose


def rule(change: str, ops: Collection[str] | None = None) -> Callable[[Propose], Rule]:
    """Make a rule of a function of a node and the walk."""
    return lambda propose: Rule(change, ops, propose)


def pattern_rule(change: str, pattern: patterns.Pattern | str) -> Callable[[ProposeForMatch], Rule]:
    """Make a rule of a function of a match and the walk. It is offered each match until it proposes something.

    `change` is what the report says was done, and `pattern` is a text or what `graphtool.matching` builds. The function
    gets a `Match`, with its `root` node and named `captures`, and a `Walk`. It returns None to leave the root alone,
    `Forward` if the root equals other tensors, or `Become` to turn it into another op. A match never has an inner node
    that is fed, kept or awaited. Raises UsageError for a bad pattern.

        @pattern_rule("cancelled negations", "Neg(Neg(x=*))")
        def cancel(match, walk):
            return Forward([match.captures["x"]], match.waits)
    """
    parsed = patterns.pattern(pattern)

    def decorate(propose_for: ProposeForMatch) -> Rule:
        def propose(node: Node, walk: Walk) -> Proposal | None:
            proposals = (propose_for(match, walk) for match in walk.matcher.matches(parsed, node))
            return next((proposal for proposal in proposals if proposal is not None), None)

        return Rule(change, root_ops(parsed), propose)

    return decorate


def declared_attrs(node: Node) -> dict[str, Any]:
    """Return the attrs that the node's op declares, defaults included, for a proposal to vary."""
    signature = node.signature
    return {name: signature.attrs.entries[name] for name in signature.spec.attr_kinds}


def as_op(node: Node, op: str, inputs: Sequence[Output] | None = None, **more: Any) -> Become:
    """Propose a related op, with those of the node's attrs that it declares too."""
    if (spec := find_op(op)) is None:
        raise GraphError("unknown-op", f"Op type not registered {op!r}")
    attrs = {name: value for name, value in declared_attrs(node).items() if name in spec.attr_kinds}
    return Become(op, node.inputs if inputs is None else inputs, attrs | more)


def listed(rules: Any) -> list[Any]:
    """Return one rule or pass, or several, as a list."""
    return [rules] if isinstance(rules, Rule | str) or callable(rules) else list(rules)
