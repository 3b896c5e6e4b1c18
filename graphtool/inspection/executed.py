"""The nodes that a model's signatures execute, which in TensorFlow 2 lie behind wrapper calls."""

from collections.abc import Iterator

from graphtool.graph.calls import call_sites, callee, callers_in
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.model.signatures import served_nodes


def executed_nodes(graph: Graph) -> Iterator[tuple[Node, str]]:
    """Yield each node once, with its name inside the scopes of the calls that first lead to it.

    Plain calls are left out, and so are the nodes that only hand on a function's results or order its effects.
    """
    library, entered = graph.library, set[str]()
    pending: list[tuple[Graph, dict[Node, None], str]] = [(graph, served_nodes(graph), "")]
    for body, nodes, prefix in pending:  # It grows while it is read.
        callers = set(callers_in(body)) if library else set()
        for node in nodes:
            for site in call_sites(node) if node in callers else ():
                if site.function.name in library and site.function.name not in entered:
                    entered.add(site.function.name)
                    function, scope = library[site.function.name], node.name[: node.name.rfind("/") + 1]
                    inner = ancestors([*function.results, function.effects])
                    ends = {x.node for result in function.results for x in result.inputs if x.node.op == "Identity"}
                    kept = (each for each in inner if each not in ends and each.op not in (*BOUNDARY_OPS, "NoOp"))
                    pending.append((function.body, dict.fromkeys(kept), prefix + scope))
            if node not in callers or callee(node) is None:
                yield node, prefix + node.name
