"""Faults in the functions that TensorFlow's import opens: those of plain calls, but not branches or loop bodies."""

from collections.abc import Iterable, Iterator
from functools import cache

from graphtool.diagnostics import Diagnostic
from graphtool.graph.calls import callee, through_calls
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.inference.calls import is_followed_at_import
from graphtool.opdefs.values import FunctionRef
from graphtool.wellformed.structure import NodeChecker


def called_body_faults(graph: Graph, nodes: Iterable[Node]) -> Iterator[Diagnostic]:
    """Yield the faults in the ops, attrs and inputs of each function that these nodes plainly call, at any depth."""
    if not graph.library:
        return
    checker_of = cache(NodeChecker)
    for node in through_calls(nodes, _plainly_called, lambda reference: graph.library.instance(reference).body):
        if node.graph is not graph:
            yield from checker_of(node.graph).running_faults(node)


def _plainly_called(node: Node) -> list[FunctionRef]:
    reference = callee(node) if is_followed_at_import(node) else None
    return [reference] if reference else []
