"""An index of a model's nodes and calls, made once for all checks."""

from collections.abc import Iterable
from functools import cached_property

from graphtool.graph.calls import callers_in
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.model.writing.saver import saver_ops
from graphtool.tensors import dtypes
from graphtool.validate.checks.signatures import entry_points


class NodeIndex:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.by_op: dict[str, list[Node]] = {}  # In the top-level graph and in all functions.
        self.callers: dict[Graph, list[Node]] = {}
        for body in all_graphs(graph):
            self.callers[body] = callers_in(body)
            for node in body:
                if body is graph or node.op not in BOUNDARY_OPS:
                    self.by_op.setdefault(node.op, []).append(node)

    def nodes_of(self, ops: Iterable[str]) -> list[Node]:
        return [node for op in sorted(ops) for node in self.by_op.get(op, ())]

    @cached_property
    def served(self) -> dict[Node, None]:
        """The top-level nodes that using the model runs: what its signatures need or, without any, its results."""
        roots = entry_points(self.graph)
        return ancestors(results_of(self.graph) if roots is None else roots)


def results_of(graph: Graph) -> list[Node]:
    """Return the nodes that a graph without signatures is most likely for."""
    read = {source for node in graph for source in node.sources()} | set(saver_ops(graph))
    return [node for node in graph if node not in read and _is_result(node)]


def _is_result(node: Node) -> bool:
    """Of the nodes that nothing reads, updates and the path that a saver hands back are not what a model is for."""
    signature = node.find_signature()
    if signature is None:
        return True
    if not signature.output_dtypes or signature.output_dtypes[0].is_ref or node.op == "ShardedFilespec":
        return False
    return signature.output_dtypes[0] is not dtypes.string or not _hands_back_path(node)


def _hands_back_path(node: Node) -> bool:
    """A GraphDef does not name its saver, so that is told by its form."""
    if node.op != "Identity" or not node.inputs:
        return False
    source = node.inputs[0].node
    if source.op == "Placeholder":
        return any(each.op == "SaveV2" and each.inputs[:1] == node.inputs for each in node.control_inputs)
    return source.op in ("Const", "PlaceholderWithDefault")
