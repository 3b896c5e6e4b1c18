"""Storing weights in fewer bits."""

import numpy as np

from graphtool.diagnostics import listing
from graphtool.graph.node import Node, Output
from graphtool.ops.traits import VARIABLES
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.rules import Become, rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes

MIN_WEIGHTS = 256  # A Cast takes about as many bytes as a smaller tensor would save.


def warn_of_variables(draft: Draft) -> None:
    variables = (node for node in draft.needed() if node.op in VARIABLES and node not in draft.setup)
    if names := [node.name for node in variables if node.attrs.get("dtype") is dtypes.float32]:
        message = f"only constants are stored as float16, so these variables stay float32: {listing(names, 3)}"
        draft.warn("not-frozen", message, "freeze the model first")


@rule("stored weights as float16", {"Const"})
def store_as_float16(node: Node, walk: Walk) -> Become | None:
    """Store a float32 constant as float16.

    The graph still computes in float32. Not a tensor with a value past float16's range, nor one repeated value.
    """
    value = walk.value(Output(node)) if Output(node).dtype is dtypes.float32 else None
    if value is None or value.size < MIN_WEIGHTS or node.attrs["value"].stored_bytes < value.nbytes:
        return None
    with np.errstate(over="ignore"):
        halved = value.astype(np.float16)
    if (np.isfinite(value) != np.isfinite(halved)).any():
        return None
    stored = walk.constant(node, "float16", halved, dtypes.float16, node.control_inputs)
    return Become("Cast", [stored], {"SrcT": dtypes.float16, "DstT": dtypes.float32})
