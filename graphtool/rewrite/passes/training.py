"""Dropping what only training and debugging need: dropout, asserts and training flags."""

import math
import re
from itertools import permutations
from typing import NamedTuple

from graphtool.graph.node import Node, Output
from graphtool.graph.routing import IFS, PLACEHOLDERS, SWITCHES
from graphtool.graph.traversal import ancestors
from graphtool.rewrite.constants import constant_attrs, constant_behind, elements_of
from graphtool.rewrite.interface import retire_input
from graphtool.rewrite.passes.batch_norms import FUSED_BATCH_NORMS
from graphtool.rewrite.rules import Become, Forward, declared_attrs, rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array
from graphtool.validate.training import is_uniform

_FLAG_NAME = re.compile(r"(?:^|[/_])(?:(?:is_?)?train(?:ing)?|phase|train(?:ing)?_?(?:mode|flag))(?:_\d+)?$", re.I)
_DIVISIONS = ("RealDiv", "Div", "DivNoNan")
_STEPS = 4  # From a scale back to the rate, as in 1 / cast(1 - rate).


@rule("dropped dropout", {"Mul", "Select", "SelectV2"})
def drop_dropout(node: Node, walk: Walk) -> Forward | None:
    """Dropout is a random mask on a tensor that is scaled up to make good the loss. A mask alone is something else."""
    pairs = (node.inputs, node.inputs[::-1]) if node.op == "Mul" else (node.inputs[:2],)
    for mask, scaled in pairs:
        threshold, scaling = _threshold(mask.node), scaled.node
        if threshold is None or scaling.op not in ("Mul", *_DIVISIONS) or len(scaling.inputs) != 2:
            continue
        if _makes_good(scaling, threshold.tensor, threshold.is_rate, walk):
            for source in _nearby(threshold.tensor):
                if source.op in PLACEHOLDERS:
                    walk.draft.optional_inputs.add(source)
            return Forward(scaling.inputs[:1], scaling.control_inputs)
    return None


def idle_feed(dropout: Node) -> tuple[Node, float] | None:
    """Return the placeholder that sets a dropout's rate, and the value for it with which nothing is dropped."""
    threshold = next(filter(None, (_threshold(tensor.node) for tensor in dropout.inputs[:2])))
    node, value = threshold.tensor.node, float(not threshold.is_rate)
    for _ in range(_STEPS):
        whole = elements_of(constant_behind(node.inputs[0], routed=True)) if node.op == "Sub" else None
        if whole is not None and whole.tolist() == 1:
            node, value = node.inputs[1].node, 1 - value
        elif node.op in ("Cast", "Identity", "Enter", *SWITCHES):
            node = node.inputs[0].node
    return (node, value) if node.op in PLACEHOLDERS else None


def is_mask(node: Node) -> bool:
    return _threshold(node) is not None


def is_flag_name(name: str) -> bool:
    return bool(_FLAG_NAME.search(name))


@rule("dropped dropout at rate 0", {"Mul", "SelectV2"})
def drop_idle_dropout(node: Node, walk: Walk) -> Forward | None:
    """This keeps the results, so the mask must be seen to be all ones, and to have the tensor's own shape."""
    mask, scaling = (tensor.node for tensor in (node.inputs[::-1] if node.op == "Mul" else node.inputs[:2]))
    threshold = _threshold(mask)
    if threshold is None or scaling.op not in ("Mul", *_DIVISIONS) or len(scaling.inputs) != 2:
        return None
    data, factor = scaling.inputs
    if not (_holds(factor, 1, walk) and _holds(threshold.tensor, 0 if threshold.is_rate else 1, walk)):
        return None
    draw = threshold.draw
    for op, neutral in (("Add", 0), ("Mul", 1)):  # tf.random.uniform scales and shifts its draw.
        if draw.op.removesuffix("V2") == op and _holds(draw.inputs[-1], neutral, walk):
            draw = draw.inputs[0].node
    if draw.op != "RandomUniform" or not draw.inputs:
        return None
    size, value = draw.inputs[0].node, walk.value(draw.inputs[0])
    fits = (size.op, size.inputs) == ("Shape", (data,)) or (value is not None and tuple(value.flat) == walk.shape(data))
    if not fits:
        return None
    skipped = ancestors([mask, scaling], lambda each: (tensor.node for tensor in each.inputs), done={data.node})
    return Forward([data], [source for each in skipped for source in each.control_inputs])


def _holds(tensor: Output, number: int, walk: Walk) -> bool:
    value = walk.value(tensor)
    return value is not None and value.shape == () and bool(value == number)


class _Threshold(NamedTuple):
    """A mask is `draw >= rate`, or `floor(keep_prob + draw)`."""

    draw: Node
    tensor: Output
    is_rate: bool


def _threshold(mask: Node) -> _Threshold | None:
    if mask.op == "Cast" and mask.inputs:
        mask = mask.inputs[0].node
    if mask.op == "GreaterEqual" and len(mask.inputs) == 2 and is_uniform(mask.inputs[0].node):
        return _Threshold(mask.inputs[0].node, mask.inputs[1], is_rate=True)
    if mask.op == "Floor" and mask.inputs and (total := mask.inputs[0].node).op in ("Add", "AddV2"):
        for keep, draw in permutations(total.inputs[:2], 2):
            if is_uniform(draw.node):
                return _Threshold(draw.node, keep, is_rate=False)
    return None


def _makes_good(scaling: Node, threshold: Output, is_rate: bool, walk: Walk) -> bool:
    factor, share = (walk.value(tensor, routed=True) for tensor in (scaling.inputs[1], threshold))
    if factor is None or share is None or factor.size != 1 or share.size != 1:
        related = _nearby(scaling.inputs[1]).keys() & _nearby(threshold).keys()
        return threshold.node in related or any(node.op != "Const" for node in related)
    kept = 1 - float(share.item()) if is_rate else float(share.item())
    product = float(factor.item()) * kept if scaling.op == "Mul" else float(factor.item()) / (kept or math.inf)
    return math.isclose(product, 1, rel_tol=1e-2)


def _nearby(tensor: Output) -> dict[Node, None]:
    nodes = {tensor.node: None}
    for _ in range(_STEPS):
        arithmetic = (node for node in nodes if node.op in ("Sub", "Cast", "Identity", "Enter", *_DIVISIONS))
        nodes |= {source.node: None for node in arithmetic for source in node.inputs}
    return nodes


@rule("dropped asserts", {"Assert", "CheckNumerics", "CheckNumericsV2", "Merge", "Identity", *IFS})
def drop_assert(node: Node, walk: Walk) -> Forward | Become | None:
    """`tf.debugging` puts an Assert in a conditional named AssertGuard, which goes too unless its value is read."""
    if node.op.startswith("CheckNumerics"):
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
