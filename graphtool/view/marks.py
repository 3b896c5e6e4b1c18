"""What a picture points out: the findings of `validate`, and the differences from an earlier model."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from graphtool.diagnostics import Diagnostic, GraphToolError, Severity
from graphtool.diff.changes import Change
from graphtool.diff.functions import function_changes, renamed_functions
from graphtool.diff.nodes import NodeComparison
from graphtool.diff.values import Tolerance
from graphtool.graph.calls import called_functions, functions_above
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.validate.validator import validate
from graphtool.view.variables import value_changes

# `validate` reports these once for an op, and they hold for all of its nodes.
_ABOUT_AN_OP = ("unknown-op", "removed-op")

Place = tuple[str | None, str | None]  # A function, or None for the top level, and a node's name.


class Marks:
    """Both kinds of mark, by node. Functions go by the names that `graph` has for them."""

    def __init__(
        self,
        graph: Graph,
        against: Graph | None,
        *,
        faults: bool,
        reword: Callable[[Diagnostic], Diagnostic] | None = None,
    ) -> None:
        self.graph = graph
        self.against = against
        self.findings = [reword(each) if reword else each for each in (validate(graph) if faults else ())]
        self.changed_functions: dict[str, None] = {}
        self._findings_at: dict[Place, list[Diagnostic]] = defaultdict(list)
        self._findings_of_op: dict[str | None, list[Diagnostic]] = defaultdict(list)
        self._changes_at: dict[Place, list[Change]] = defaultdict(list)
        self._earlier_names: dict[str, str] = {}
        self._comparison = NodeComparison(Tolerance(), {})
        self._values: list[Change] = []
        self.unread_values: Diagnostic | None = None  # Why the variables could not be compared.
        for finding in self.findings:
            if finding.code in _ABOUT_AN_OP:
                self._findings_of_op[finding.location.op].append(finding)
            else:
                self._findings_at[finding.location.function, finding.location.node].append(finding)
        if against is not None:
            self._compare(against)
        self._inside = self._marks_inside()

    def _compare(self, against: Graph) -> None:
        try:
            self._values = list(value_changes(against, self.graph))
        except GraphToolError as error:
            self.unread_values = error.diagnostics[0]
        renamed = renamed_functions(against, self.graph)
        self._earlier_names = {new: old for old, new in renamed.items()}
        nodes = self._comparison = NodeComparison(Tolerance(), renamed)
        inner = function_changes(against, self.graph, renamed, nodes)
        for change in (*nodes.changes(against, self.graph), *self._values, *inner):
            earlier = change.name if change.subject == "function" else change.function
            function = None if earlier is None else renamed.get(earlier, earlier)
            if function is not None and change.verb != "renamed":
                self.changed_functions[function] = None
            if change.subject != "function":
                self._changes_at[function, change.name].append(change)

    def _marks_inside(self) -> dict[str, list[str]]:
        """Return the marks that lie in each function or in those that it calls, the gravest first."""
        library, inside = self.graph.library, defaultdict(list)
        for severity in Severity:
            faulty = [each.location.function or "" for each in self.findings if each.severity is severity]
            if ops := {op for op, found in self._findings_of_op.items() if found[0].severity is severity}:
                faulty += (name for name in library if any(n.op in ops for n in library.definition(name).node_def))
            for name in functions_above(self.graph, faulty):
                inside[name].append(severity.value)
        for name in functions_above(self.graph, self.changed_functions):
            inside[name].append("changed")
        return dict(inside)

    def inside(self, functions: Iterable[str]) -> list[str]:
        """Return which of "error", "warning" and "changed" hold for these functions or for those that they call."""
        return list(dict.fromkeys(mark for name in functions for mark in self._inside.get(name, ())))

    def inside_call(self, node: Node) -> list[str]:
        return self.inside(function.name for function in called_functions(node)) if self._inside else []

    def has_error(self, node: Node) -> bool:
        return bool(self.findings) and any(each.severity is Severity.ERROR for each in self.findings_of(node))

    def changes_between(self, earlier: Graph, graph: Graph) -> dict[str, list[Change]]:
        """Compare two flattened models, by the names of their nodes."""
        changes: dict[str, list[Change]] = {}
        for change in (*self._comparison.changes(earlier, graph), *self._values):
            changes.setdefault(change.name, []).append(change)
        return changes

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
