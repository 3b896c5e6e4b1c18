"""Dropping what only training and debugging need: dropout, asserts and training flags."""

import math
import re

from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import nearest
from graphtool.matching.batch_norm import is_training
from graphtool.matching.dropout import DROPOUT, Threshold
from graphtool.matching.matcher import Match
from graphtool.matching.patterns import behind, capture, op
from graphtool.ops.traits import (
    DIVISIONS,
    ENTERS,
    FUSED_BATCH_NORMS,
    IDENTITIES,
    IFS,
    NUMERIC_CHECKS,
    PLACEHOLDERS,
    SAME_ELEMENTS,
    SWITCHES,
)
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.interface import retire_input
from graphtool.rewrite.rules import Become, Forward, declared_attrs, pattern_rule, rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array

_FLAG_NAME = re.compile(r"(?:^|[/_])(?:(?:is_?)?train(?:ing)?|phase|train(?:ing)?_?(?:mode|flag))(?:_\d+)?$", re.I)
_ARITHMETIC = ENTERS | SAME_ELEMENTS | DIVISIONS | {"Cast", "Sub"}
_IDLE = {"rate": 0, "keep": 1, "factor": 1, "span": 1, "low": 0}  # With these captures, dropout does nothing.
_STEPS = 4  # From a scale back to the rate, as in 1 / cast(1 - rate).
_CONDITIONAL = op("Merge", behind(IDENTITIES, op(SWITCHES, "*", capture("condition"))), ..., shared=True)


@pattern_rule("dropped dropout", DROPOUT)
def drop_dropout(match: Match, walk: Walk) -> Forward | None:
    """Bypass a random mask on a tensor that is scaled up to make good the loss. A mask alone is something else."""
    if not _makes_good(match, walk):
        return None
    walk.draft.optional_inputs.update(node for node in _nearby(Threshold.of(match).tensor) if node.op in PLACEHOLDERS)
    return Forward([match.captures["data"]], match.inner[-1].control_inputs)


def is_flag_name(name: str) -> bool:
    return bool(_FLAG_NAME.search(name))


@pattern_rule("dropped dropout at rate 0", DROPOUT)
def drop_idle_dropout(match: Match, walk: Walk) -> Forward | None:
    """Bypass a dropout whose mask is seen to be all ones and to have the tensor's own shape, so the results stay."""
    found = match.captures
    neutral = {name: found[name] for name in _IDLE if name in found}
    if match.root.op == "Select" or found["draw"].node.op != "RandomUniform":
        return None
    if not all(_holds(tensor, _IDLE[name], walk) for name, tensor in neutral.items()):
        return None
    data, size = found["data"], found["size"]
    shape, value = walk.matcher.match("Shape(of=*)", size), walk.value(size)
    if shape is not None and shape.captures["of"] == data:
        return Forward([data], [*match.waits, *size.node.control_inputs, *walk.waits_of(*neutral.values())])
    if value is not None and tuple(value.flat) == walk.shape(data):
        return Forward([data], [*match.waits, *walk.waits_of(size, *neutral.values())])
    return None


def _holds(tensor: Output, number: int, walk: Walk) -> bool:
    value = walk.value(tensor)
    return value is not None and value.shape == () and bool(value == number)


def _makes_good(match: Match, walk: Walk) -> bool:
    """Whether the factor makes up for what is dropped. If it is no constant, it must follow from the threshold."""
    scaling, (threshold, is_rate) = match.inner[-1], Threshold.of(match)
    factor, share = (walk.value(tensor, routed=True) for tensor in (match.captures["factor"], threshold))
    if factor is None or share is None or factor.size != 1 or share.size != 1:
        terms, own = _nearby(match.captures["factor"]), _nearby(threshold)
        if any(node.op not in (*_ARITHMETIC, *SWITCHES, "Const") and node not in own for node in terms):
            return False
        return threshold.node in terms or any(node.op != "Const" and node in own for node in terms)
    kept = 1 - float(share.item()) if is_rate else float(share.item())
    product = float(factor.item()) * kept if scaling.op == "Mul" else float(factor.item()) / (kept or math.inf)
    return math.isclose(product, 1, rel_tol=1e-2)


def _nearby(tensor: Output) -> list[Node]:
    return nearest([tensor.node], lambda node: [x.node for x in node.inputs if node.op in _ARITHMETIC], _STEPS)


@rule("dropped asserts", {"Assert", "Merge", "Identity", *NUMERIC_CHECKS, *IFS})
def drop_assert(node: Node, walk: Walk) -> Forward | Become | None:
    """Remove an assert or a check, and the conditional AssertGuard that `tf.debugging` adds, unless it is read."""
    if node.op in NUMERIC_CHECKS:
        return Forward(node.inputs)
    if node.op in IFS:
        is_guard = "AssertGuard" in node.name and [tensor.dtype for tensor in node.outputs] == [dtypes.bool_]
        if not is_guard or node.inputs[0].dtype is not dtypes.bool_:
            return None
        return Become("Identity", node.inputs[:1], {"T": dtypes.bool_})
    condition = node.inputs[0] if node.op == "Assert" else _guarded_condition(node, walk)
    if condition is None or any(map(walk.is_used, node.outputs)):
        return None
    return Become("NoOp", [], {}, [walk.anchor(condition)] if walk.is_routed(condition.node) else [])


def _guarded_condition(end: Node, walk: Walk) -> Output | None:
    if end.op == "Identity":
        return end.inputs[0] if re.search(r"AssertGuard(_\d+)?/Identity$", end.name) else None
    match = walk.matcher.match(_CONDITIONAL, end) if "AssertGuard" in end.name else None
    return match and match.captures["condition"]


@rule("switched training off", PLACEHOLDERS | FUSED_BATCH_NORMS)
def switch_training_off(node: Node, walk: Walk) -> Become | None:
    """Set a flag, known by its name, or a batch norm's attr to false. Not a batch norm without stored statistics."""
    if node.op in FUSED_BATCH_NORMS:
        mean = walk.shape(node.inputs[3])
        if not is_training(node) or mean == (0,) or any(map(walk.is_used, node.outputs[3:])):
            return None
        return Become(node.op, node.inputs, declared_attrs(node) | {"is_training": False})
    if Output(node).dtype is not dtypes.bool_ or walk.shape(Output(node)) or not is_flag_name(node.name):
        return None
    retire_input(walk.draft, node, value := as_array(False))
    return Become("Const", [], constant_attrs(value, dtypes.bool_))
