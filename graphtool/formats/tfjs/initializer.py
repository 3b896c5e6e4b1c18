"""One graph of a TensorFlow.js model's two: the one that computes, and the one that fills its tables."""

from collections.abc import Mapping

from graphtool import proto
from graphtool.graph.names import CONTROL, free_name, input_name, split_name
from graphtool.model.initializers import SETUP_OP
from graphtool.ops.traits import STATIC_TABLES, TABLE_INITIALIZERS
from graphtool.tensors import dtypes


def merge_initializer(graph: proto.GraphDef, initializer: proto.GraphDef, handles: Mapping[str, str]) -> list[str]:
    """Add the initializer's nodes to the graph, and return the name of the op that runs them, if there is work.

    A table is shared by its node's name, or else by `handles`: from a placeholder to the initializer's output.
    """
    own, theirs = {node.name: node for node in graph.node}, {node.name: node for node in initializer.node}
    shared = {
        name for name, node in theirs.items() if node.op in STATIC_TABLES and name in own and own[name].op == node.op
    }
    scope = free_name("initializer", {name.partition("/")[0] for name in own})

    def renamed(written: str) -> str:
        name, port = split_name(written)
        return written if name in shared else input_name(f"{scope}/{name}", port or 0)

    for placeholder, output in handles.items():
        if (node := own.get(placeholder)) is not None:
            node.CopyFrom(proto.NodeDef(name=node.name, op="Identity", input=[renamed(_table_behind(output, theirs))]))
            node.attr["T"].type = dtypes.resource.enum
    filling = [renamed(node.name) for node in initializer.node if node.op in TABLE_INITIALIZERS]
    for node in initializer.node:
        if node.name not in shared:
            node.name, node.input[:] = renamed(node.name), list(map(renamed, node.input))
            node.attr.pop("_class", None)
            graph.node.append(node)
    known = {function.signature.name for function in graph.library.function}
    graph.library.function.extend(each for each in initializer.library.function if each.signature.name not in known)
    if not filling:
        return []
    waits = [input_name(name, CONTROL) for name in filling]
    return [graph.node.add(name=free_name(SETUP_OP, own), op="NoOp", input=waits).name]


def _table_behind(name: str, nodes: Mapping[str, proto.NodeDef]) -> str:
    """The initializer's output waits for the filling, which must not run again at each step."""
    for _ in nodes:  # Bounded, in case of a cycle.
        node = nodes.get(name)
        if node is None or node.op != "Identity" or not node.input:
            break
        name = split_name(node.input[0])[0]
    return name
