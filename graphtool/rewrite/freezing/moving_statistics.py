"""Making batch norms read their moving statistics.

A statistic's variable is the one that the graph updates with its moving average. Names count for nothing.
"""

import math
import operator
from collections.abc import Callable, Collection, Container, Iterable
from typing import NamedTuple, NoReturn

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.function import ARGUMENT
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import input_behind
from graphtool.graph.traversal import ancestors, descendants, nearest
from graphtool.inference.engine import Inference
from graphtool.matching.batch_norm import SAME_VALUES, is_training, possible_variances
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.matching.matcher import recognize
from graphtool.matching.patterns import behind, capture, one_of, op
from graphtool.ops.traits import (
    DIVISIONS,
    ENTERS,
    FUSED_BATCH_NORMS,
    MERGES,
    PLACEHOLDERS,
    SELECTS,
    SWITCHES,
    VARIABLES,
    WHOLE_REF_UPDATES,
)
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.freezing.updates import add_beside, silence, whole_update
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array

_READS = SAME_VALUES | ENTERS | {"ReadVariableOp"}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "Add": operator.add,
    "AddV2": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "RealDiv": lambda x, y: x / y if y else math.nan,
}
_REDUCTIONS = frozenset({"Mean", "Sum"})
_IN_MOMENTS = {*SAME_VALUES, *_ARITHMETIC, *_REDUCTIONS, *MERGES, "Square", "SquaredDifference", "Maximum", "Relu"}
_IN_MOMENTS |= {*DIVISIONS, *SELECTS, "Reciprocal", "Neg", "AddN"}
_IN_MOMENTS -= {"IdentityN"}  # Its other inputs are no part of this output.
_STEPS = 10  # From a variance back to its mean, or from either on to its update.
_UNKNOWN = 0.5  # An average's weights add up to 1 whatever its decay is.

_HANDLE = op(ARGUMENT, where=lambda node: Output(node).dtype is dtypes.resource)
_VARIABLE = behind(_READS | WHOLE_REF_UPDATES, capture("variable", one_of(op(VARIABLES), _HANDLE)))
_ORIGIN = behind(SAME_VALUES, capture("origin"))


class _Average(NamedTuple):
    variable: Node  # In a function it is an argument.
    updates: list[Node]


def variable_behind(tensor: Output) -> Node | None:
    """Return the variable, or the argument with its handle, that a tensor is or has the value of."""
    match = recognize(_VARIABLE, tensor)
    return match and match.captures["variable"].node


def use_moving_statistics(body: Graph, contributing: Collection[Node]) -> tuple[list[Node], dict[Node, Node]]:
    """Convert the batch norms among the `contributing` nodes, which are in order, and stop their updates.

    Return them, and the batch norm of each reduction that should now be of no more use. Raises GraphError for one
    whose moving statistics cannot be identified.
    """
    converter = _Converter(body, contributing)
    found = [node for node in contributing if converter.convert(node)]
    converter.finish()
    return found, converter.reductions


def refuse_batch_norm(node: Node, problem: str) -> NoReturn:
    hint = "freeze the training graph, which has the updates; or fix its training flag with `edited(fix=...)`"
    raise GraphError(
        "training-mode", f"this batch norm uses each batch's statistics, and {problem}", node.location, hint
    )


class _Converter:
    def __init__(self, body: Graph, contributing: Collection[Node]) -> None:
        self.reductions: dict[Node, Node] = {}
        self._body = body
        self._contributing = contributing
        self._inference = Inference(body)
        self._routed = descendants(node for node in body if node.op in SWITCHES or node.op in ENTERS)
        self._moves: dict[Output, Output] = {}
        self._fused: dict[Node, list[Output]] = {}
        self._updates: dict[Node, None] = {}
        self._varying: set[Node] = set()  # Weights may be standardized too.
        for node in contributing:
            if _is_source_of_data(node) or any(tensor.node in self._varying for tensor in node.inputs):
                self._varying.add(node)

    def convert(self, node: Node) -> bool:
        if node not in self._varying or not (variances := possible_variances(node)) or node.find_signature() is None:
            return False
        if is_training(node):
            return self._convert_fused(node)
        if node.op in FUSED_BATCH_NORMS:  # Keras stores the statistics that it returns, which are then the old ones.
            for given, returned in zip(node.inputs[3:], node.outputs[1:3]):
                self._stop_updates(variable_behind(given), returned)
        return self._convert_plain(node, variances)

    def finish(self) -> None:
        self._refuse_other_statistics()
        for update in self._updates:
            silence(update)
        for node, statistics in self._fused.items():
            attrs = node.attrs.updated({"is_training": False}).without("exponential_avg_factor", "_output_shapes")
            self._body.update_node(node, inputs=[*node.inputs[:3], *statistics], attrs=attrs)
        self._body.redirect(self._moves)

    def _refuse_other_statistics(self) -> None:
        """Refuse a batch's statistic that was not converted.

        A statistic that is used, and averaged into a variable that is not, belongs to a layer that still trains.
        """
        for update in filter(whole_update, self._body):
            if update not in self._updates and _target(update) not in self._contributing:
                for term in nearest([_origin(update.inputs[1])], _terms_of, _STEPS):
                    if term.node in self._varying and _is_average(update, term) and self._is_of_batch(term):
                        refuse_batch_norm(term.node, "it is of no known form")

    def _is_of_batch(self, statistic: Output) -> bool:
        terms = nearest([statistic], _terms_of, _STEPS)
        return any(each.node.op in _REDUCTIONS and self._spans_batch(each.node) for each in terms)

    def _convert_fused(self, node: Node) -> bool:
        statistics = []
        for given, batch in zip(node.inputs[3:], node.outputs[1:3]):
            if (variable := variable_behind(given)) or node.signature.attrs["exponential_avg_factor"] != 1:
                self._stop_updates(variable, batch)
                statistics.append(given)
            elif self._is_layer_norm(node) and not _averages(batch):
                return False
            else:
                statistics.append(self._read(batch, self._average(node, batch), [-1]))
        self._fused[node] = statistics
        return True

    def _stop_updates(self, variable: Node | None, statistic: Output) -> None:
        for update in _updates_by(statistic) if variable else ():
            is_stored = whole_update(update) == "Identity" and _origin(update.inputs[1]) == statistic
            if _target(update) is variable and (is_stored or _is_average(update, statistic)):
                self._updates[update] = None

    def _is_layer_norm(self, node: Node) -> bool:
        """Whether a fused batch norm stands for a layer norm.

        Keras computes one as a batch norm of a single example, whose channels are the rows to normalize.
        """
        data, scale = node.inputs[:2]
        dims = self._inference.fact(data).dims
        is_single = data.node.op == "Reshape" and dims is not None and dims[:1] == (1,)
        return is_single and node.signature.attrs["data_format"] == "NCHW" and variable_behind(scale) is None

    def _convert_plain(self, node: Node, variances: list[Output]) -> bool:
        candidates = [each for each in variances if each.node in self._varying]
        if not candidates or not self._moves.keys().isdisjoint(candidates):
            return False
        variance = next((each for each in candidates if _averages(each)), None)
        moments = nearest([variance or variances[0]], self._sources_in_moments, _STEPS)
        reductions = [each.node for each in moments if each.node.op in _REDUCTIONS and each.node in self._varying]
        reductions = [each for each in reductions if self._axes(each) == self._axes(reductions[0])]
        if variance is None and len(reductions) > 1 and self._spans_batch(reductions[0]):
            refuse_batch_norm(node, "no variable is updated with their moving average")
        if variance is None:
            return False
        mean = next((each for each in moments if _origin(each) == each != variance and _averages(each)), None)
        if mean is None:
            refuse_batch_norm(node, "no variable is updated with the moving average of the mean")
        for statistic in (mean, variance):
            dims = self._inference.fact(statistic).dims
            if dims is None or dims.count(None) > 1:
                refuse_batch_norm(node, f"the shape of {statistic.name!r} is unknown")
            shape = [-1 if size is None else size for size in dims]
            self._moves[statistic] = self._read(statistic, self._average(node, statistic), shape)
        self.reductions |= dict.fromkeys(reductions, node)
        return True

    def _sources_in_moments(self, tensor: Output) -> list[Output]:
        return [each for each in _terms_of(tensor) if each not in self._moves and each.node not in self.reductions]

    def _axes(self, reduction: Node) -> set[int] | None:
        dims, axes = self._inference.fact(reduction.inputs[0]).dims, self._inference.fact(reduction.inputs[1]).value
        return None if axes is None else {int(axis) % len(dims) if dims else int(axis) for axis in axes.flat}

    def _spans_batch(self, reduction: Node) -> bool:
        """Whether a reduction goes over the batch, as that of a batch norm does.

        A batch norm leaves the channels apart, unlike the standardizing of one whole image.
        """
        axes, dims = self._axes(reduction) or set(), self._inference.fact(reduction.inputs[0]).dims
        return 0 in axes and (dims is None or len(axes) < len(dims))

    def _average(self, batch_norm: Node, statistic: Output) -> _Average:
        averages = _averages(statistic)
        if len(averages) != 1:
            names = listing(each.variable.name for each in averages)
            some = f"several variables are updated with their moving average: {names}"
            refuse_batch_norm(batch_norm, some if averages else "no variable is updated with their moving average")
        (average,) = averages
        for update in _updates_by(Output(average.variable), through=_READS | {"AssignSub"}):
            if _target(update) is not average.variable and not _is_average(update, average.variable):
                problem = f"{average.variable.name!r} is only a step on the way to {update.inputs[0].node.name!r}"
                refuse_batch_norm(batch_norm, problem)
        self._updates |= dict.fromkeys(average.updates)
        return average

    def _read(self, statistic: Output, average: _Average, shape: list[int]) -> Output:
        """Return the variable's value, in the statistic's dtype and in its v1 branch or loop."""
        beside, update = statistic.node, average.updates[0]
        handle = update.inputs[0] if beside in self._routed else Output(average.variable)
        dtype = update.inputs[1].dtype.base
        is_resource = handle.dtype is dtypes.resource
        value = add_beside(beside, "ReadVariableOp", handle, dtype=dtype) if is_resource else handle
        if dtype is not statistic.dtype:
            value = add_beside(beside, "Cast", value, SrcT=dtype, DstT=statistic.dtype)
        if self._inference.fact(value).dims == self._inference.fact(statistic).dims is not None:
            return value if value != handle else add_beside(beside, "Identity", value, T=dtype)
        size = add_beside(beside, "Const", **constant_attrs(as_array(shape, dtypes.int32), dtypes.int32).entries)
        if beside in self._routed:
            self._body.update_node(size.node, control_inputs=[value.node])
        return add_beside(beside, "Reshape", value, size, T=statistic.dtype)


def _is_source_of_data(node: Node) -> bool:
    if node.op == ARGUMENT:
        return Output(node).dtype is not dtypes.resource
    is_stateful = node.spec is None or node.spec.is_stateful
    return node.op in PLACEHOLDERS or (is_stateful and node.op not in VARIABLES and node.op != "ReadVariableOp")


def _origin(tensor: Output) -> Output:
    """Return the first tensor with the same elements."""
    match = recognize(_ORIGIN, tensor)
    return match.captures["origin"] if match else tensor


def _terms_of(tensor: Output) -> list[Output]:
    """Return what a step in computing a mean or a variance is made of, past any identities and casts."""
    sources = tensor.node.inputs if tensor.node.op in _IN_MOMENTS else ()
    return [_origin(each) for each in sources]


def _target(update: Node) -> Node | None:
    return variable_behind(update.inputs[0])


def _updates_by(tensor: Output, through: Container[str] = SAME_VALUES) -> list[Node]:
    """Return the updates whose value follows from a tensor by a little arithmetic."""

    def results(source: Output) -> Iterable[Output]:
        for edge in source.graph.out_edges(source.node):
            if edge.port == source.port and edge.target.op == "IdentityN":
                yield Output(edge.target, edge.slot)
            elif edge.port == source.port and (edge.target.op in through or edge.target.op in _ARITHMETIC):
                yield from edge.target.outputs

    readers = (
        (each, reader) for each in nearest([tensor], results, _STEPS) for reader in each.graph.readers(each.node)
    )
    return list({reader: None for each, reader in readers if whole_update(reader) and reader.inputs[1] == each})


def _averages(statistic: Output) -> list[_Average]:
    found: dict[Node, list[Node]] = {}
    for update in _updates_by(statistic):
        if (variable := _target(update)) is not None and _is_average(update, statistic):
            found.setdefault(variable, []).append(update)
    return [_Average(*each) for each in found.items()]


def _is_average(update: Node, of: Output | Node) -> bool:
    """Whether the new value is a weighted mean of the old one and of a statistic, or of another variable."""
    variable = _target(update)

    def evaluated(tensor: Output, old: float, batch: float, steps: int) -> float:
        node, behind = tensor.node, variable_behind(tensor)
        if tensor == of or behind is of:
            return batch
        if behind is not None:
            return old if behind is variable else _UNKNOWN
        if (value := elements_of(constant_behind(tensor, routed=True))) is not None:
            return float(value.item()) if value.size == 1 and value.dtype.kind not in "Oc" else _UNKNOWN
        if steps and node.op in _ARITHMETIC and len(node.inputs) == 2:
            return _ARITHMETIC[node.op](*(evaluated(each, old, batch, steps - 1) for each in node.inputs))
        if steps and (source := input_behind(tensor, SAME_VALUES)):
            return evaluated(source, old, batch, steps - 1)
        return _UNKNOWN

    def updated(old: float, batch: float) -> float:
        value, how = evaluated(update.inputs[1], old, batch, _STEPS), whole_update(update)
        return _ARITHMETIC[how](old, value) if how in _ARITHMETIC else value

    kept, taken = updated(1, 0), updated(0, 1)
    return updated(0, 0) == 0 and 0 < kept <= 1 and math.isclose(taken, 1 - kept, rel_tol=0.1, abs_tol=1e-6)


def is_moving_average(node: Node) -> bool:
    """Whether a node updates a variable with the moving average of a reduction or of a fused batch norm's statistic."""
    if not whole_update(node):
        return False
    terms = nearest([_origin(node.inputs[1])], _terms_of, _STEPS)
    return any(_is_average(node, each) for each in terms if each.node.op in _REDUCTIONS | FUSED_BATCH_NORMS)


def contributors(ends: Iterable[Node]) -> dict[Node, None]:
    """Return the nodes whose values these are computed from, in order."""
    return ancestors(ends, lambda node: [tensor.node for tensor in node.inputs])
