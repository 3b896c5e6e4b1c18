"""A graph does not say what its inputs and outputs are. These are good guesses."""

import re
from typing import Literal

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.assets import asset_tensors
from graphtool.model.signatures import signature_tensors
from graphtool.model.writing.saver import saver_ops
from graphtool.ops.traits import EXITS, MERGES, PLACEHOLDERS, SWITCHES, VARIABLES

_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients|gradient_tape)(?:_\d+)?/")
_AUXILIARY_SCOPE = re.compile(
    r"(?:^|/)(?:save|Initializer|Regularizer|report_uninitialized_(?:variables|resources))(?:_\d+)?/"
)
_UPDATE_SCOPE = re.compile(r"/update_[^/]+/")  # Where an optimizer works out one variable's step.
_WATCHING_OP = re.compile(r".*Summary(V\d)?|Assert|Print.*|(Var)?Is(Variable)?Initialized(Op)?")
_STORING_OP = re.compile(
    r"(Save|Restore)(Slices?|V2)?|MergeV2Checkpoints|Assign.*|(Resource)?(Sparse)?Apply.*|ResourceScatter.*"
    r"|Scatter(Nd)?(Add|Sub|Update)|InitializeTable.*|LookupTable(Import|Export|Insert).*|Queue(Enqueue|Close|Size).*"
)
_SOURCES = PLACEHOLDERS | VARIABLES | {"Const"}
_READS = frozenset({"Identity", "ReadVariableOp"})


class Endpoints:
    """Tells the model proper from its auxiliary nodes: savers, initializers, regularizers, training and summaries."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        ops = {node.op for node in graph}
        self._storing_ops = set(filter(_STORING_OP.fullmatch, ops))
        auxiliary_ops = self._storing_ops | set(filter(_WATCHING_OP.fullmatch, ops))
        self._training = descendants(
            node for node in graph if "gradient" in node.name and _GRADIENT_SCOPE.search(node.name)
        )
        self._auxiliary = {node for node in graph if node.op in auxiliary_ops or _AUXILIARY_SCOPE.search(node.name)}
        self._auxiliary.update(self._training)
        self._auxiliary.update(saver_ops(graph), (tensor.node for tensor in asset_tensors(graph)))

    def is_auxiliary(self, node: Node) -> bool:
        """Whether a node is auxiliary itself, or only there to be stored, as an initial value is."""
        readers = self._graph.readers(node)
        return node in self._auxiliary or (bool(readers) and all(reader.op in self._storing_ops for reader in readers))

    def inputs(self) -> list[Output]:
        """Return the signatures' inputs and what else their outputs need; without signatures, the placeholders.

        Those that must be fed come first. A saver's file name, and handles that nothing reads, are no inputs.
        """
        graph, declared = self._graph, self._declared("inputs")
        nodes = [node for node in graph if node.op in PLACEHOLDERS and not self.is_auxiliary(node)]
        if results := self._declared("outputs"):
            given = {tensor.node for tensor in declared}
            needed = ancestors(
                (tensor.node for tensor in results), lambda node: () if node in given else node.sources()
            )
            nodes = [node for node in nodes if node in needed]
        nodes = [node for node in nodes if graph.readers(node) or Output(node).dtype.kind != "resource"]
        nodes.sort(key=lambda node: (bool(node.inputs), not graph.readers(node)))
        return list(dict.fromkeys([*declared, *map(Output, nodes)]))

    def outputs(self) -> list[Output]:
        """Return the signatures' outputs; else the results that only auxiliary nodes read; else whatever nothing reads.

        The likeliest come first: those that depend on an input, and of these the ones in the outermost scopes.
        """
        if declared := self._declared("outputs"):
            return declared
        graph = self._graph
        fed = descendants(output.node for output in self.inputs())
        last = [node for node in graph if self._auxiliary.issuperset(graph.readers(node)) and self._is_result(node)]
        used_loops = {_scope(node) for node in graph if node.op in EXITS and graph.readers(node)}
        last = [n for n in last if n.op not in EXITS or graph.readers(n) or _scope(n) not in used_loops]
        likely = [node for node in last if node in fed or not graph.readers(node) or self._feeds_training(node)]
        likely.sort(key=lambda node: (node not in fed, node.name.count("/")))
        return _tensors(likely) or _tensors([node for node in graph if not graph.readers(node)])

    def _declared(self, side: Literal["inputs", "outputs"]) -> list[Output]:
        return list(dict.fromkeys(signature_tensors(self._graph, side)))

    def _is_result(self, node: Node) -> bool:
        if node.op in _SOURCES or node.op in SWITCHES or self.is_auxiliary(node):
            return False
        if node.name.endswith("/pred_id") or (_UPDATE_SCOPE.search(node.name) and self._feeds_training(node)):
            return False
        if node.op in _READS and node.inputs:
            source = node.inputs[0].node
            is_weight = source.op in VARIABLES or (source.op == "Const" and node.name.endswith("/read"))
            return not is_weight and source.op not in SWITCHES and source not in self._auxiliary
        return not any(reader.op in self._storing_ops for reader in self._graph.readers(node))

    def _feeds_training(self, node: Node) -> bool:
        return not self._training.keys().isdisjoint(self._graph.readers(node))


def _scope(node: Node) -> str:
    return node.name.rpartition("/")[0]


def _tensors(nodes: list[Node]) -> list[Output]:
    tensors = []
    for node in nodes:
        signature = node.find_signature()
        count = 1 if signature is None or node.op in MERGES else len(signature.output_dtypes)
        tensors += [Output(node, port) for port in range(count)]
    return tensors
