"""Training that was left switched on: batch norms that use each batch's statistics, and dropout."""

from collections.abc import Collection, Iterator

from graphtool.diagnostics import Diagnostic
from graphtool.graph.branches import branch_depths
from graphtool.graph.calls import call_sites, chosen_branch, through_calls
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.matching.batch_norm import is_training
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.matching.dropout import MASK_READER, Threshold
from graphtool.matching.matcher import recognize
from graphtool.matching.patterns import behind, capture, one_of, op
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.traits import ENTERS, IFS, SAME_ELEMENTS, SWITCHES
from graphtool.validate.grouping import grouped, warning
from graphtool.validate.node_index import NodeIndex

_KEEPING_VALUE = SAME_ELEMENTS | ENTERS | SWITCHES | {"Cast", "PlaceholderWithDefault"}
_CONSTANT = op("Const")
_SETTING = one_of(
    behind(_KEEPING_VALUE, capture("whole", _CONSTANT)),
    behind(  # As in rate = 1 - keep_prob.
        _KEEPING_VALUE, op("Sub", *(behind(_KEEPING_VALUE, capture(name, _CONSTANT)) for name in ("whole", "part")))
    ),
)

_CURE = "export with training off, or fix its flag or rate with `edited(fix=...)`"
_BATCH_NORM = warning(
    "training-mode", "batch norm has is_training=true, so each result depends on the rest of its batch", _CURE
)
_DROPOUT = warning("training-mode", "dropout is switched on, so results are random", _CURE)


def training_warnings(index: NodeIndex) -> Iterator[Diagnostic]:
    """Warn of the training that runs unless a flag is fed. A SavedModel keeps unused training functions too."""
    return grouped((finding, node) for node in _running_by_default(index) if (finding := _finding(node)))


def _running_by_default(index: NodeIndex) -> Iterator[Node]:
    def unconditional(nodes: Collection[Node]) -> list[Node]:
        return [node for node, depth in branch_depths(nodes, _default_value).items() if not depth]

    def inside(reference: FunctionRef) -> list[Node]:
        function = index.graph.library[reference.name]
        return unconditional(ancestors([*function.results, function.effects]))

    return through_calls(unconditional(index.served), _default_callees, inside)


def _default_callees(node: Node) -> list[FunctionRef]:
    condition = _default_value(node.inputs[0]) if node.op in IFS and node.inputs else None
    taken = None if condition is None else chosen_branch(node, bool(condition))
    functions = [site.function for site in call_sites(node) if site.role != "branch"]
    return [*functions, taken] if taken else functions


def _finding(node: Node) -> Diagnostic | None:
    if is_training(node):
        return _BATCH_NORM
    if (match := recognize(MASK_READER, node)) is None:
        return None
    tensor, is_rate = Threshold.of(match)
    return None if _default_value(tensor) in (None, 0 if is_rate else 1) else _DROPOUT


def _default_value(output: Output) -> float | None:
    """Return a scalar's value when nothing is fed, where that is plain to see."""
    if (match := recognize(_SETTING, output)) is None:
        return None
    whole, part = _number(match.captures["whole"]), _number(match.captures["part"]) if "part" in match.captures else 0
    return None if whole is None or part is None else whole - part


def _number(constant: Output) -> float | None:
    value = elements_of(constant_behind(constant))
    is_number = value is not None and value.shape in ((), (1,)) and value.dtype.kind not in "Oc"
    return float(value.item()) if value is not None and is_number else None
