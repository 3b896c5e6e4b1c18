"""Faults in the functions that TensorFlow's import opens: those of plain calls, but not branches or loop bodies."""

from collections.abc import Iterable, Iterator

from graphtool.diagnostics import Diagnostic
from graphtool.graph.calls import callee
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.inference.calls import is_followed_at_import
from graphtool.wellformed.structure import NodeChecker


def called_body_faults(graph: Graph, nodes: Iterable[Node]) -> Iterator[Diagnostic]:
    """Yield the faults in the ops, attrs and inputs of each function that these nodes plainly call, at any depth."""
    library = graph.library
    pending, seen = [nodes] if library else [], set[str]()
    while pending:
        for reference in filter(None, map(callee, filter(is_followed_at_import, pending.pop()))):
            if reference.name in library and reference.name not in seen:
                seen.add(reference.name)
                body = library.instance(reference).body
                checker = NodeChecker(body)
                yield from (fault for node in body for fault in checker.running_faults(node))
                pending.append(body)
