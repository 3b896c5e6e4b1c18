"""Training that was left switched on: batch norms that use each batch's statistics, and dropout."""

from collections.abc import Collection, Iterator

from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.graph.branches import branch_depths
from graphtool.graph.calls import call_sites
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import input_behind
from graphtool.graph.traversal import ancestors
from graphtool.ops.traits import ENTERS, FUSED_BATCH_NORMS, IFS, SAME_ELEMENTS, SELECTS, SWITCHES, UNIFORMS
from graphtool.validate.grouping import grouped, warning
from graphtool.validate.node_index import NodeIndex

_KEEPING_VALUE = SAME_ELEMENTS | ENTERS | SWITCHES | {"Cast", "PlaceholderWithDefault"}
_MASK_USERS = SELECTS | {"Cast", "Mul"}
_STEPS = 16  # How far back to look for a constant. The limit also ends the walk in a graph with a cycle.

_CURE = "export with training off, or fix its flag or rate with `graphtool edit --fix`"
_BATCH_NORM = warning(
    "training-mode", "batch norm has is_training=true, so each result depends on the rest of its batch", _CURE
)
_DROPOUT = warning("training-mode", "dropout is switched on, so results are random", _CURE)


def training_warnings(index: NodeIndex) -> Iterator[Diagnostic]:
    """Only what runs unless the caller feeds a flag counts. A SavedModel keeps unused training functions too."""
    if not index.nodes_of(FUSED_BATCH_NORMS | UNIFORMS):
        return iter(())
    return grouped((finding, node) for node in _running_by_default(index) if (finding := _finding(node)))


def _running_by_default(index: NodeIndex) -> Iterator[Node]:
    library = index.graph.library
    entered: set[str] = set()
    pending: list[Collection[Node]] = [index.served]
    while pending:
        depths = branch_depths(pending.pop(), _default_value)
        for node in (node for node, depth in depths.items() if not depth):
            yield node
            for name in _default_callees(node) if library else ():
                if name in library and name not in entered:
                    entered.add(name)
                    pending.append(ancestors([*library[name].results, library[name].effects]))


def _default_callees(node: Node) -> list[str]:
    condition = _default_value(node.inputs[0]) if node.op in IFS and node.inputs else None
    taken = None if condition is None else "then_branch" if condition else "else_branch"
    return [site.function.name for site in call_sites(node) if site.role != "branch" or site.attr == taken]


def _finding(node: Node) -> Diagnostic | None:
    if node.op in FUSED_BATCH_NORMS:
        return _BATCH_NORM if node.attrs.of_kind("is_training", "bool", True) else None
    masks = (output.node for output in node.inputs if output.node.op != "Cast")  # A Cast is reported itself.
    if node.op in _MASK_USERS and any(map(_drop_rate, masks)):
        return _DROPOUT
    return None


def _drop_rate(mask: Node) -> float | None:
    from graphtool.matching.dropout import mask_threshold  # Most graphs never need it.

    threshold = mask_threshold(mask)
    if threshold is None or (value := _default_value(threshold.tensor)) is None:
        return None
    return value if threshold.is_rate else 1 - value


def _default_value(output: Output, *, subtracts: bool = True) -> float | None:
    """Return a scalar's value when nothing is fed, where that is plain to see."""
    for _ in range(_STEPS):
        output = input_behind(output, _KEEPING_VALUE) or output
    node = output.node
    if node.op == "Sub" and subtracts and len(node.inputs) == 2:  # As in rate = 1 - keep_prob.
        whole, part = (_default_value(operand, subtracts=False) for operand in node.inputs)
        return None if whole is None or part is None else whole - part
    value = node.attrs.of_kind("value", "tensor") if node.op == "Const" else None
    if value is None or value.shape not in ((), (1,)) or value.dtype.kind not in ("float", "int", "bool"):
        return None
    try:
        return float(value.array.item())
    except GraphError:
        return None
