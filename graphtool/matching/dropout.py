"""Dropout, as TensorFlow and Keras have written it. Checks and rewrites both know it by these patterns."""

from typing import NamedTuple

from graphtool.graph.node import Node, Output
from graphtool.matching.matcher import Match, recognize
from graphtool.matching.patterns import Pattern, behind, capture, one_of, op
from graphtool.ops.traits import ADDITIONS, DIVISIONS, ENTERS, PLACEHOLDERS, SAME_ELEMENTS, SELECTS, SWITCHES, UNIFORMS

# tf.random.uniform scales and shifts its draw.
_UNIFORM = capture("draw", op(UNIFORMS, capture("size"), ...))
_DRAW = op(ADDITIONS, op("Mul", _UNIFORM, capture("span"), optional=True), capture("low"), optional=True)
_COMPARISON = one_of(op("GreaterEqual", _DRAW, capture("rate")), op("Floor", op(ADDITIONS, capture("keep"), _DRAW)))
_MASK = op("Cast", _COMPARISON, optional=True, shared=True)  # Gradients read it too.
_SCALED = op(("Mul", *DIVISIONS), capture("data"), capture("factor"))

# The scaling is the last of a match's inner nodes.
DROPOUT = one_of(op("Mul", _MASK, _SCALED), op(SELECTS, _MASK, _SCALED, "*"))
MASKING = op("Mul", _MASK, "*")  # Scaled or not.
MASK_READER = one_of(op("Cast", _COMPARISON), op("Mul", _COMPARISON, "*"), op(SELECTS, _COMPARISON, ...))

_SAME_VALUE = ENTERS | SWITCHES | SAME_ELEMENTS | {"Cast"}


def _or_complement(inner: Pattern) -> Pattern:
    return behind(_SAME_VALUE, one_of(op("Sub", behind(_SAME_VALUE, 1), inner), inner))


# A rate may be turned into a keep_prob and back.
_FED_THRESHOLD = _or_complement(_or_complement(behind(_SAME_VALUE, capture("feed", op(PLACEHOLDERS)))))


class Threshold(NamedTuple):
    """A mask is `draw >= rate` or, in older graphs, `floor(keep_prob + draw)`."""

    tensor: Output
    is_rate: bool

    @classmethod
    def of(cls, match: Match) -> "Threshold":
        is_rate = "rate" in match.captures
        return cls(match.captures["rate" if is_rate else "keep"], is_rate)


def idle_feed(dropout: Node) -> tuple[Node, float] | None:
    """Return the placeholder that sets a dropout's rate, and the value for it with which nothing is dropped."""
    threshold = Threshold.of(match) if (match := recognize(DROPOUT, dropout)) else None
    if threshold is None or (match := recognize(_FED_THRESHOLD, threshold.tensor)) is None:
        return None
    complements = sum(node.op == "Sub" for node in (match.root, *match.inner))
    return match.captures["feed"].node, float(threshold.is_rate == complements % 2)
