"""Where the values of a graph's inputs go, and where they meet its layers."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from graphtool.graph.branches import branch_depths
from graphtool.graph.frames import Frames
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, reachable
from graphtool.model.endpoints.auxiliary import Auxiliary
from graphtool.ops import traits

_BLIND = traits.SHAPE_READERS | {"OnesLike", "ZerosLike"}
# What TensorFlow's Python functions and operators call a node, where that is not its op.
_USUAL_NAMES = frozenset({"div", "ones", "packed", "predid", "stack", "truediv", "unstack", "zeros"})
_DECORATION = re.compile(r"_|v?\d+")


class Dataflow:
    """`fed` are the nodes whose values, and not only their shapes, depend on the inputs."""

    def __init__(self, graph: Graph, auxiliary: Auxiliary, inputs: Iterable[Output]) -> None:
        self.graph = graph
        self.auxiliary = auxiliary
        self.inputs = list(inputs)
        self.ops = {node.op for node in graph}
        self.fed = self.reached(tensor.node for tensor in self.inputs)

    def last_nodes(self) -> list[Node]:
        """Return the nodes whose values only auxiliary nodes, gradients and other partitions use."""
        auxiliary, gradients = self.auxiliary.nodes, self.auxiliary.gradients
        used: set[Node] = set()
        for node in self.graph:
            if node not in auxiliary and node.op not in _BLIND and node.op not in traits.SENDS:
                for source, _ in node.inputs:
                    if node not in gradients or source in gradients:
                        used.add(source)
        return [node for node in self.graph if node not in used]

    def reached(self, roots: Iterable[Node]) -> dict[Node, None]:
        """Return the roots and all that their values go into, short of training."""
        training, readers = self.auxiliary.training, self.graph.readers

        def takers(node: Node) -> Iterator[Node]:
            for reader in readers(node):
                is_excluded = reader in training or reader.op in _BLIND
                if not is_excluded and (not reader.control_inputs or _reads(reader, node)):
                    yield reader

        return reachable(roots, takers)

    @cached_property
    def layers(self) -> list[Node]:
        """The nodes that apply weights to fed data: products and convolutions or, without any, whatever does."""
        layers = [node for node in self.fed if node.op in traits.LAYERS or _calls_with_state(node)]
        if layers:
            return layers
        weights = self.reached(node for node in self.graph if node.op in traits.VARIABLES)
        after = {node for node in self.fed if node in weights}
        return [node for node in self.fed if node in after and after.isdisjoint(node.sources())]

    @cached_property
    def before_layers(self) -> dict[Node, None]:
        """The fed nodes whose values still go into a layer."""

        def fed_sources(node: Node) -> list[Node]:
            return [tensor.node for tensor in node.inputs if tensor.node in self.fed]

        return ancestors((source for layer in self.layers for source in fed_sources(layer)), fed_sources)

    def has_one_value(self, node: Node) -> bool:
        """Whether a node lies outside every v1 loop and branch."""
        return node not in self._enclosed

    @cached_property
    def _enclosed(self) -> set[Node]:
        if self.ops.isdisjoint(traits.V1_CONTROL_FLOW):
            return set()
        order = ancestors(node for node in self.graph if node not in self.auxiliary.training)
        frames = Frames(() if self.ops.isdisjoint(traits.ENTERS) else order)
        depths = branch_depths(order, lambda _predicate: None)
        looped = {node for node, frame in frames.of.items() if frame is not frames.root}
        return looped | {node for node in order if depths[node] or node.op in traits.SWITCHES}


def _reads(reader: Node, source: Node) -> bool:
    """Of control edges, only those of a branch's pivot decide what is computed."""
    is_pivot = source.op == "Identity" and any(tensor.node.op in traits.SWITCHES for tensor in source.inputs)
    return is_pivot or any(tensor.node is source for tensor in reader.inputs)


def _calls_with_state(node: Node) -> bool:
    is_call = node.op in traits.CALLS or node.op in traits.WHILES or node.op in node.graph.library
    return is_call and any(tensor.node.op in traits.VARIABLES for tensor in node.inputs)


def scope_of(node: Node) -> str:
    return node.name.rpartition("/")[0]


def is_named(node: Node) -> bool:
    """Whether a person seems to have chosen the name. A library names the last node of a scope after the scope."""
    base, op = (_DECORATION.sub("", text.lower()) for text in (node.name.rpartition("/")[2], node.op))
    if base == op or base in _USUAL_NAMES:
        return False
    inside = f"{node.name}/"
    return not any(tensor.node.inputs and tensor.node.name.startswith(inside) for tensor in node.inputs)
