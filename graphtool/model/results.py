"""The nodes that a graph without signatures is for, whether or not they give tensors worth fetching."""

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.model.writing.saver import saver_ops
from graphtool.tensors import dtypes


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
    """Whether a node is the result of a saver. A GraphDef does not name its saver, so that is told by its form."""
    if node.op != "Identity" or not node.inputs:
        return False
    source = node.inputs[0].node
    if source.op == "Placeholder":
        return any(each.op == "SaveV2" and each.inputs[:1] == node.inputs for each in node.control_inputs)
    return source.op in ("Const", "PlaceholderWithDefault")
