"""Dropping what only training and debugging need: dropout, asserts and training flags."""

import math
import re

from graphtool.graph.node import Node, Output
from graphtool.graph.routing import IFS, PLACEHOLDERS, SWITCHES
from graphtool.rewrite.constants import constant_attrs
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
        if _makes_good(scaling, *threshold, walk):
            for source in _nearby(threshold[0]):
                if source.op in PLACEHOLDERS:
                    walk.draft.optional_inputs.add(source)
            return Forward(scaling.inputs[:1], scaling.control_inputs)
    return None


def _threshold(mask: Node) -> tuple[Output, bool] | None:
    """Return the rate of `uniform >= rate` or the keep_prob of `floor(keep_prob + uniform)`, and if it is a rate."""
    if mask.op == "Cast" and mask.inputs:
        mask = mask.inputs[0].node
    if mask.op == "GreaterEqual" and len(mask.inputs) == 2 and is_uniform(mask.inputs[0].node):
        return mask.inputs[1], True
    if mask.op == "Floor" and mask.inputs and (total := mask.inputs[0].node).op in ("Add", "AddV2"):
        others = [tensor for tensor in total.inputs if not is_uniform(tensor.node)]
        return (others[0], False) if len(others) == 1 and len(total.inputs) == 2 else None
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
    if Output(node).dtype is not dtypes.bool_ or walk.shape(Output(node)) or not _FLAG_NAME.search(node.name):
        return None
    retire_input(walk.draft, node, value := as_array(False))
    return Become("Const", [], constant_attrs(value, dtypes.bool_))
