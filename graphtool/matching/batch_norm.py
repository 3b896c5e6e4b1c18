"""Batch norm, fused or written out. Checks and rewrites both know it by these patterns."""

from graphtool.graph.node import Node, Output
from graphtool.matching.matcher import Matcher
from graphtool.matching.patterns import Pattern, behind, capture, one_of, op
from graphtool.ops.traits import ADDITIONS, FUSED_BATCH_NORMS, SAME_ELEMENTS, SQUARE_ROOTS, SWITCHES

SAME_VALUES = SWITCHES | SAME_ELEMENTS | {"Cast"}  # What may lie between the steps of one that is written out.
STATISTICS = ("scale", "offset", "mean", "variance")


def batch_norm(data: Pattern | str, *each: Pattern | str) -> Pattern:
    """Return the pattern of a batch norm in one node. It captures the `STATISTICS`, which match `each` in turn."""
    scale, offset, mean, variance = map(capture, STATISTICS, each)
    return one_of(
        op(FUSED_BATCH_NORMS, data, scale, offset, mean, variance),
        op("BatchNormWithGlobalNormalization", data, mean, variance, offset, scale),
    )


def is_training(node: Node) -> bool:
    """Whether a node is a fused batch norm that uses each batch's statistics."""
    return node.op in FUSED_BATCH_NORMS and node.attrs.of_kind("is_training", "bool", True)


_SOURCE = behind(SAME_VALUES, capture("source"))
_VARIANCE = one_of(_SOURCE, behind(SAME_VALUES, op({*ADDITIONS, "Maximum"}, _SOURCE, "*")))  # With an epsilon.
_NORMALIZING = one_of(batch_norm("*", "*", "*", "*", _VARIANCE), op({*SQUARE_ROOTS, "Pow"}, _VARIANCE, ...))


def possible_variances(node: Node) -> list[Output]:
    """Return the tensor whose root a node takes, and then its terms if it is a sum; nothing for any other node."""
    return [match.captures["source"] for match in Matcher(node.graph, read_only=True).matches(_NORMALIZING, node)]
