"""Dropout, as TensorFlow and Keras have written it. Checks and rewrites both know it by these patterns."""

from typing import NamedTuple

from graphtool.graph.node import Node, Output
from graphtool.matching.matcher import Match, Matcher
from graphtool.matching.patterns import capture, one_of, op
from graphtool.ops.traits import ADDITIONS, DIVISIONS, SELECTS, UNIFORMS

# tf.random.uniform scales and shifts its draw.
_UNIFORM = capture("draw", op(UNIFORMS, capture("size"), ...))
_DRAW = op(ADDITIONS, op("Mul", _UNIFORM, capture("span"), optional=True), capture("low"), optional=True)
_COMPARISON = one_of(op("GreaterEqual", _DRAW, capture("rate")), op("Floor", op(ADDITIONS, capture("keep"), _DRAW)))
_MASK = op("Cast", _COMPARISON, optional=True, shared=True)  # Gradients read it too.
_SCALED = op(("Mul", *DIVISIONS), capture("data"), capture("factor"))

# By the op of the last node. The scaling is the last of a match's inner nodes.
DROPOUT = {
    "Mul": op("Mul", _MASK, _SCALED),
    **dict.fromkeys(SELECTS, op(SELECTS, _MASK, _SCALED, "*")),
}


class Threshold(NamedTuple):
    """A mask is `draw >= rate` or, in older graphs, `floor(keep_prob + draw)`."""

    tensor: Output
    is_rate: bool

    @classmethod
    def of(cls, match: Match) -> "Threshold":
        is_rate = "rate" in match.captures
        return cls(match.captures["rate" if is_rate else "keep"], is_rate)


def mask_threshold(node: Node) -> Threshold | None:
    """Return the threshold of a random mask, or None for any other node."""
    match = Matcher(node.graph, read_only=True).match(_MASK, node)
    return match and Threshold.of(match)
