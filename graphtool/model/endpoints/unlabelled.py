"""The results of models that learn without labels. Only their own training reads those."""

from collections.abc import Iterator
from itertools import islice

from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.endpoints.dataflow import Dataflow
from graphtool.ops import traits

_MOST_TWINS, _MOST_STEPS = 8, 64


def generated_samples(flow: Dataflow) -> list[Node]:
    """Return what a network makes for another that also takes an input in that place, as a GAN's discriminator does."""
    found: dict[Node, None] = {}
    for real, twin in islice(_twin_layers(flow), _MOST_TWINS):
        for sample in _in_place_of_input(flow, real.inputs[0], twin.inputs[0]):
            makers = ancestors([sample])
            if real not in makers and any(node.op in traits.LAYERS for node in makers):  # Else it is a recurrence.
                found[sample] = None
    return [node for node in found if flow.has_one_value(node)]


def cluster_indices(flow: Dataflow) -> list[Node]:
    """Return the choices from which the very variables that they depend on are updated, as in k-means."""
    choices = [node for node in flow.fed if node.op in ("ArgMin", "ArgMax") and flow.has_one_value(node)]
    updates = [node for node in flow.fed if node.op in traits.UPDATES and node.inputs] if choices else []
    centres = ancestors(choices) if updates else {}
    moving = ancestors(node for node in updates if node.inputs[0].node in centres)
    return [node for node in choices if node in moving]


def _twin_layers(flow: Dataflow) -> Iterator[tuple[Node, Node]]:
    """Yield each first layer with every later one that applies the same weights."""
    by_weights: dict[tuple[str, Node], list[Node]] = {}
    for node in flow.graph if not flow.ops.isdisjoint(traits.LAYERS) else ():
        if node.op in traits.LAYERS and len(node.inputs) == 2 and node not in flow.auxiliary.gradients:
            weights = node.inputs[1].node
            weights = weights.inputs[0].node if weights.op in traits.WEIGHT_READS and weights.inputs else weights
            by_weights.setdefault((node.op, weights), []).append(node)
    shared = [layers for layers in by_weights.values() if len(layers) > 1]
    modelled = flow.reached(flow.layers) if shared else {}
    for layers in shared:
        first = [node for node in layers if node in flow.fed and node.inputs[0].node not in modelled]
        others = [node for node in layers if node.inputs[0].node in modelled or node not in flow.fed]
        yield from ((real, twin) for real in first[:1] for twin in others)


def _in_place_of_input(flow: Dataflow, real: Output, twin: Output) -> Iterator[Node]:
    """Go back along both, through the reshapes and joins that they have in common."""
    pairs = [(real, twin)]
    for left, right in islice(pairs, _MOST_STEPS):  # It grows while it is read.
        if left == right:
            continue
        if left in flow.inputs:
            yield right.node
        elif left.node in flow.fed and left.node.op == right.node.op:
            pairs += zip(left.node.inputs, right.node.inputs)
        elif left.node.op in traits.RESHAPES:
            pairs += [(source, right) for source in left.node.inputs[:1]]
