"""Comparing two models without running them."""

from graphtool.diff.changes import Change
from graphtool.diff.functions import function_changes, renamed_functions
from graphtool.diff.interface import diff_signatures
from graphtool.diff.nodes import NodeComparison
from graphtool.diff.stored import asset_changes, variable_changes
from graphtool.diff.values import Tolerance
from graphtool.graph.graph import Graph
from graphtool.model.signatures import signature_keys
from graphtool.system.collector import collector_paused


@collector_paused()
def diff(first: Graph, second: Graph, *, rtol: float = 0, atol: float = 0) -> list[Change]:
    """Return how the second model differs from the first; nothing if they are the same.

    It compares nodes, edges, attrs, functions, weights and, where both models have them, signatures and assets. Node
    order, attrs at their defaults, recorded shapes, versions and how a tensor is encoded make no difference. Weights
    within the tolerances are equal. Raises FileError for a damaged checkpoint.

        for change in diff(load("old.pb"), load("new.pb")):
            print(change)
    """
    tolerance = Tolerance(rtol, atol)
    renamed = renamed_functions(first, second)
    nodes = NodeComparison(tolerance, renamed)
    changes = [*nodes.changes(first, second), *function_changes(first, second, renamed, nodes)]
    if first.meta is not None and second.meta is not None and (signature_keys(first) or signature_keys(second)):
        changes += diff_signatures(first, second)
    return [*changes, *variable_changes(first, second, tolerance), *asset_changes(first, second)]
