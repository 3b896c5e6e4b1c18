"""Losses and metrics, and the predictions that they judge."""

import re
from collections.abc import Collection, Iterable

from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.endpoints.dataflow import Dataflow, is_named, scope_of
from graphtool.ops import traits
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import element_count

# These add an input to a prediction, as a residual or a wide model's linear part does. They compare nothing.
_JOINING = traits.ADDITIONS | traits.MERGES | {"AddN", "BiasAdd", "Concat", "ConcatV2", "Pack"}
_SCORING = traits.LOSSES | {"Equal", "InTopK", "InTopKV2", "L2Loss", "SquaredDifference"}
# What a loss or a metric does to a prediction before the labels come in.
_PREPARING = frozenset().union(
    traits.REDUCTIONS,
    traits.SELECTS,
    traits.DIVISIONS,
    traits.ORDERINGS,
    ("Abs", "ArgMax", "ClipByValue", "Exp", "GatherNd", "GatherV2", "Log", "Log1p", "LogSoftmax", "Maximum", "Minimum"),
    ("Neg", "Pow", "Round", "Slice", "Softplus", "Square", "StridedSlice", "Sub"),
)
_LIBRARY_LOSS = re.compile(r"(?:^|/)(?:logistic_loss|sigmoid_cross_entropy_loss|xentropy)(?:_\d+)?/")
PROBABILITIES = frozenset({"Sigmoid", "Softmax"})


class Losses:
    """Looks at what follows the last layers, among the nodes that `ends` need.

    A node there is `judged` from where it meets data that no layer has touched: labels, or an autoencoder's input.
    It is one of the `scores` once that has been summed over the batch, or compared outright.
    """

    def __init__(self, flow: Dataflow, ends: Collection[Node]) -> None:
        self._flow = flow
        self.judged: set[Node] = set()
        self.scores: set[Node] = set()
        self._totals: set[Node] = set()  # Summed over the batch, with or without labels.
        self._prepared: set[Node] = set()
        self._modelled: dict[Node, None] = {}
        if flow.ops.isdisjoint(traits.REDUCTIONS | _SCORING):
            return
        self._modelled = modelled = flow.reached(flow.layers)
        facts = Inference(flow.graph)
        data = [tensor for tensor in flow.inputs if not _is_setting(tensor, facts)] or flow.inputs
        raw = flow.reached(tensor.node for tensor in data).keys() - modelled.keys()

        def in_tail(nodes: Iterable[Node]) -> list[Node]:
            return [node for node in nodes if node in modelled and node not in flow.before_layers]

        layers = set(flow.layers)
        for node in ancestors(in_tail(ends), lambda node: in_tail(_operands(node))):
            if node not in layers:
                self._classify(node, _operands(node), raw)

    def _classify(self, node: Node, sources: list[Node], raw: set[Node]) -> None:
        meets_labels = node.op in traits.LOSSES or (node.op not in _JOINING and not raw.isdisjoint(sources))
        sums = _sums_over_batch(node)
        if sums or not self._totals.isdisjoint(sources):
            self._totals.add(node)
        if meets_labels or not self.judged.isdisjoint(sources):
            self.judged.add(node)
            if sums or node.op in _SCORING or not self.scores.isdisjoint(sources):
                self.scores.add(node)
        elif self._starts_preparing(node, sources) or self._goes_on_preparing(node, sources):
            gradients = self._flow.auxiliary.gradients
            if not (node.op in PROBABILITIES or is_named(node) or any(source in gradients for source in sources)):
                self._prepared.add(node)

    def _starts_preparing(self, node: Node, sources: list[Node]) -> bool:
        """Constant labels, as a GAN has, start a loss. So does a penalty on a hidden layer. A dot product does not."""
        if node.op in ("Sum", "Mean") and node not in self._totals and sources and sources[0].op == "Mul":
            return not all(factor in self._modelled for factor in _operands(sources[0]))
        if node.op == "Mul" and _LIBRARY_LOSS.search(node.name):
            return True
        own = [source for source in sources if source in self._modelled]
        is_penalty = node.op in traits.BINARY and all(source in self._flow.before_layers for source in own)
        return is_penalty or node.op in _PREPARING

    def _goes_on_preparing(self, node: Node, sources: list[Node]) -> bool:
        """What is added to a last layer's result, as by a skip connection, is part of the prediction."""
        last = (each for each in sources if each in self._modelled and each not in self._flow.before_layers)
        is_joined = node.op in traits.ADDITIONS and any(x not in self._prepared and x not in self._totals for x in last)
        return not (is_joined or self._prepared.isdisjoint(sources))

    def is_total(self, node: Node) -> bool:
        return node in self._totals

    def predictions_behind(self, scores: Iterable[Node]) -> list[Node]:
        """Return the last nodes before these that are still the model's own, in no particular order."""

        def is_passed(node: Node) -> bool:
            is_loss = node in self.judged or node in self._prepared or node in self._totals
            return is_loss or _only_fits_shape(node) or not self._flow.has_one_value(node)

        def sources_of(node: Node) -> list[Node]:
            return [source for source in _operands(node) if source in self._modelled] if is_passed(node) else []

        return [node for node in ancestors(scores, sources_of) if not is_passed(node)]


def _operands(node: Node) -> list[Node]:
    return [tensor.node for tensor in node.inputs[: 1 if node.op in traits.SWITCHES else None]]


def _is_setting(tensor: Output, facts: Inference) -> bool:
    """Whether a tensor is a flag or a lone number, such as a keep probability, and so no label."""
    return tensor.dtype is dtypes.bool_ or (tensor.node.op in traits.PLACEHOLDERS and facts.fact(tensor).dims == ())


def _sums_over_batch(node: Node) -> bool:
    if node.op == "L2Loss":
        return True
    if node.op not in traits.REDUCTIONS or len(node.inputs) != 2:
        return False
    axes = node.inputs[1].node.attrs.of_kind("value", "tensor")
    if axes is None:
        return True  # A reduction of everything has its axes worked out from the rank.
    return axes.dtype.is_integer and (element_count(axes.shape) or 0) <= 8 and 0 in axes.array


def _only_fits_shape(node: Node) -> bool:
    """Whether a node only reshapes a result for a loss.

    A loss flattens what it is given. A layer's own last reshape lies in the layer's scope.
    """
    if node.op not in traits.RESHAPES or not node.inputs or is_named(node):
        return False
    source = node.inputs[0].node
    return not scope_of(node) or scope_of(node) != scope_of(source) or source.op in traits.RESHAPES
