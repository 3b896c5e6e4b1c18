"""What a picture points out: the findings of `validate`, and the differences from an earlier model."""

from collections import defaultdict

from graphtool.diagnostics import Diagnostic
from graphtool.diff.changes import Change
from graphtool.diff.functions import function_changes, renamed_functions
from graphtool.diff.nodes import NodeComparison
from graphtool.diff.values import Tolerance
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.validate.validator import validate

# `validate` reports these once for an op, and they hold for all of its nodes.
_ABOUT_AN_OP = ("unknown-op", "removed-op")

Place = tuple[str | None, str | None]  # A function, or None for the top level, and a node's name.


class Marks:
    """Both kinds of mark, by node. Functions go by the names that `graph` has for them."""

    def __init__(self, graph: Graph, against: Graph | None, *, faults: bool) -> None:
        self.graph = graph
        self.against = against
        self.findings = validate(graph) if faults else []
        self.changed_functions: dict[str, None] = {}
        self._findings_at: dict[Place, list[Diagnostic]] = defaultdict(list)
        self._findings_of_op: dict[str | None, list[Diagnostic]] = defaultdict(list)
        self._changes_at: dict[Place, list[Change]] = defaultdict(list)
        self._earlier_names: dict[str, str] = {}
        for finding in self.findings:
            if finding.code in _ABOUT_AN_OP:
                self._findings_of_op[finding.location.op].append(finding)
            else:
                self._findings_at[finding.location.function, finding.location.node].append(finding)
        if against is not None:
            self._compare(against)

    def _compare(self, against: Graph) -> None:
        renamed = renamed_functions(against, self.graph)
        self._earlier_names = {new: old for old, new in renamed.items()}
        nodes = NodeComparison(Tolerance(), renamed)
        for change in (*nodes.changes(against, self.graph), *function_changes(against, self.graph, renamed, nodes)):
            earlier = change.name if change.subject == "function" else change.function
            function = None if earlier is None else renamed.get(earlier, earlier)
            if function is not None and change.verb != "renamed":
                self.changed_functions[function] = None
            if change.subject != "function":
                self._changes_at[function, change.name].append(change)

    def findings_of(self, node: Node) -> list[Diagnostic]:
        own = self._findings_at.get((node.graph.function_name, node.name), ())
        return [*self._findings_of_op.get(node.op, ()), *own]

    def changes_of(self, node: Node) -> list[Change]:
        return self._changes_at.get((node.graph.function_name, node.name), [])

    def earlier(self, function: str | None) -> Graph | None:
        """Return what to compare a body with: an empty graph for a new function, None without a comparison."""
        if self.against is None or function is None:
            return self.against
        name = self._earlier_names.get(function, function)
        return self.against.library[name].body if name in self.against.library else Graph()
