"""Dropping what only training and debugging need: dropout, asserts and training flags."""

import math
import re

from graphtool.graph.node import Node, Output
from graphtool.graph.routing import input_behind
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.matching.dropout import DROPOUT, Threshold, mask_threshold
from graphtool.matching.matcher import Match
from graphtool.ops.traits import (
    DIVISIONS,
    ENTERS,
    FUSED_BATCH_NORMS,
    IFS,
    NUMERIC_CHECKS,
    PLACEHOLDERS,
    SAME_ELEMENTS,
    SWITCHES,
)
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.interface import retire_input
from graphtool.rewrite.rules import Become, Forward, declared_attrs, rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array

_FLAG_NAME = re.compile(r"(?:^|[/_])(?:(?:is_?)?train(?:ing)?|phase|train(?:ing)?_?(?:mode|flag))(?:_\d+)?$", re.I)
_SAME_VALUE = ENTERS | SAME_ELEMENTS | {"Cast"}
_ARITHMETIC = _SAME_VALUE | DIVISIONS | {"Sub"}
_IDLE = {"rate": 0, "keep": 1, "factor": 1, "span": 1, "low": 0}  # With these captures, dropout does nothing.
_STEPS = 4  # From a scale back to the rate, as in 1 / cast(1 - rate).


@rule("dropped dropout", DROPOUT)
def drop_dropout(node: Node, walk: Walk) -> Forward | None:
    """Dropout is a random mask on a tensor that is scaled up to make good the loss. A mask alone is something else."""
    for match in walk.matcher.matches(DROPOUT[node.op], node):
        if _makes_good(match, walk):
            rates = (source for source in _nearby(Threshold.of(match).tensor) if source.op in PLACEHOLDERS)
            walk.draft.optional_inputs.update(rates)
            return Forward([match.captures["data"]], match.inner[-1].control_inputs)
    return None


def idle_feed(dropout: Node) -> tuple[Node, float] | None:
    """Return the placeholder that sets a dropout's rate, and the value for it with which nothing is dropped."""
    threshold = next(filter(None, (mask_threshold(tensor.node) for tensor in dropout.inputs[:2])))
    tensor, value = threshold.tensor, float(not threshold.is_rate)
    for _ in range(_STEPS):
        node = tensor.node
        whole = elements_of(constant_behind(node.inputs[0], routed=True)) if node.op == "Sub" else None
        if whole is not None and whole.tolist() == 1:
            tensor, value = node.inputs[1], 1 - value
        else:
            tensor = input_behind(tensor, _SAME_VALUE | SWITCHES) or tensor
    return (tensor.node, value) if tensor.node.op in PLACEHOLDERS else None


def is_flag_name(name: str) -> bool:
    return bool(_FLAG_NAME.search(name))


@rule("dropped dropout at rate 0", {"Mul", "SelectV2"})
def drop_idle_dropout(node: Node, walk: Walk) -> Forward | None:
    """This keeps the results, so the mask must be seen to be all ones, and to have the tensor's own shape."""
    for match in walk.matcher.matches(DROPOUT[node.op], node):
        found = match.captures
        is_idle = all(_holds(found[name], value, walk) for name, value in _IDLE.items() if name in found)
        if not is_idle or found["draw"].node.op != "RandomUniform":
            continue
        neutral = [found[name] for name in _IDLE if name in found]
        data, size = found["data"], found["size"]
        shape, value = walk.matcher.match("Shape(of=*)", size.node), walk.value(size)
        if shape is not None and shape.captures["of"] == data:
            return Forward([data], [*match.waits, *size.node.control_inputs, *walk.waits_of(*neutral)])
        if value is not None and tuple(value.flat) == walk.shape(data):
            return Forward([data], [*match.waits, *walk.waits_of(size, *neutral)])
    return None


def _holds(tensor: Output, number: int, walk: Walk) -> bool:
    value = walk.value(tensor)
    return value is not None and value.shape == () and bool(value == number)


def _makes_good(match: Match, walk: Walk) -> bool:
    """Where the numbers are unknown, the factor must follow from the threshold and from nothing else."""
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


def _nearby(tensor: Output) -> dict[Node, None]:
    nodes = {tensor.node: None}
    for _ in range(_STEPS):
        nodes |= {source.node: None for node in nodes if node.op in _ARITHMETIC for source in node.inputs}
    return nodes


@rule("dropped asserts", {"Assert", "Merge", "Identity", *NUMERIC_CHECKS, *IFS})
def drop_assert(node: Node, walk: Walk) -> Forward | Become | None:
    """`tf.debugging` puts an Assert in a conditional named AssertGuard, which goes too unless its value is read."""
    if node.op in NUMERIC_CHECKS:
        return Forward(node.inputs)
    if node.op in IFS:
        is_guard = "AssertGuard" in node.name and [tensor.dtype for tensor in node.outputs] == [dtypes.bool_]
        if not is_guard or node.inputs[0].dtype is not dtypes.bool_:
            return None
        return Become("Identity", node.inputs[:1], {"T": dtypes.bool_})
    condition = node.inputs[0] if node.op == "Assert" else _guarded_condition(node)
    if condition is None or any(map(walk.is_used, node.outputs)):
        return None
    return Become("NoOp", [], {}, [walk.anchor(condition)] if walk.is_routed(condition.node) else [])


def _guarded_condition(end: Node) -> Output | None:
    if end.op == "Identity":
        return end.inputs[0] if re.search(r"AssertGuard(_\d+)?/Identity$", end.name) else None
    node = end
    for _ in range(_STEPS if "AssertGuard" in end.name else 0):
        node = node.inputs[0].node if node.inputs else node
        if node.op in SWITCHES and len(node.inputs) == 2:
            return node.inputs[1]
    return None


@rule("switched training off", PLACEHOLDERS | FUSED_BATCH_NORMS)
def switch_training_off(node: Node, walk: Walk) -> Become | None:
    """A flag is known by its name. A batch norm without stored statistics has none but the batch's to use."""
    if node.op in FUSED_BATCH_NORMS:
        mean = walk.shape(node.inputs[3])
        if not node.signature.attrs["is_training"] or mean == (0,) or any(map(walk.is_used, node.outputs[3:])):
            return None
        return Become(node.op, node.inputs, declared_attrs(node) | {"is_training": False})
    if Output(node).dtype is not dtypes.bool_ or walk.shape(Output(node)) or not is_flag_name(node.name):
        return None
    retire_input(walk.draft, node, value := as_array(False))
    return Become("Const", [], constant_attrs(value, dtypes.bool_))
