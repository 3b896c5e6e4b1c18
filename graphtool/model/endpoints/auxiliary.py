"""Telling the model proper from its auxiliary nodes: savers, initializers, regularizers, training and summaries."""

import re
from functools import cached_property

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.assets import asset_tensors
from graphtool.model.writing.saver import saver_ops
from graphtool.ops import traits

_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients|gradient_tape)(?:_\d+)?/")
_AUXILIARY_SCOPE = re.compile(
    r"(?:^|/)(?:save|Initializer|Regularizer|report_uninitialized_(?:variables|resources))(?:_\d+)?/"
)
STORES = frozenset().union(
    traits.UPDATES,
    traits.CHECKPOINT_READERS,
    traits.CHECKPOINT_WRITERS,
    traits.TABLE_INITIALIZERS,
    traits.TABLE_UPDATES,
    traits.BATCH_GIVERS,
)
_AUXILIARY_OPS = STORES | traits.SUMMARIES | traits.WATCHERS | traits.INITIALIZATION_TESTS | traits.QUEUE_CONTROLS


class Auxiliary:
    """`nodes` are the auxiliary ones. `gradients` are all that differentiation made, each with its scope.

    A gradient that updates no variable is part of the model, as where a force is the gradient of an energy.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        named = ((node, _GRADIENT_SCOPE.search(node.name)) for node in graph if "gradient" in node.name)
        self.gradients = {node: node.name[: match.end()] for node, match in named if match}
        self.nodes = {node for node in graph if node.op in _AUXILIARY_OPS or _AUXILIARY_SCOPE.search(node.name)}
        self.nodes.update(self.training, saver_ops(graph), (tensor.node for tensor in asset_tensors(graph)))

    @cached_property
    def training(self) -> dict[Node, None]:
        """The gradients that reach an update, and all that follows from them."""
        gradients = self.gradients
        updates = [node for node in self._graph if node.op in traits.UPDATES] if gradients else []
        applied = ancestors(updates, lambda node: () if node in gradients else node.sources())
        scopes = {gradients[node] for node in applied if node in gradients}
        if not scopes:
            return {}
        # Differentiating a loop gives the forward one further inputs, in which it keeps what each iteration computed.
        backward = {node for node in self._graph if node.op not in traits.WHILES or node in gradients}
        return descendants((node for node, scope in gradients.items() if scope in scopes), backward)

    def __contains__(self, node: Node) -> bool:
        """Whether a node is auxiliary itself, or only there to be stored, as an initial value is."""
        if node in self.nodes or node in self.gradients:
            return True
        readers = self._graph.readers(node)
        return bool(readers) and all(reader.op in STORES for reader in readers)
