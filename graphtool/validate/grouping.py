"""One finding for a cause that shows in many nodes."""

from collections.abc import Iterable, Iterator

from graphtool.diagnostics import Diagnostic, Location, Severity
from graphtool.diagnostics.findings import grouped_finding
from graphtool.graph.node import Node


def warning(code: str, message: str, hint: str, location: Location | None = None) -> Diagnostic:
    return Diagnostic(code, message, location or Location(), hint, Severity.WARNING)


def grouped(occurrences: Iterable[tuple[Diagnostic, Node]]) -> Iterator[Diagnostic]:
    """Yield each distinct finding once, at its first node and with a count of the others."""
    nodes_of: dict[Diagnostic, list[Node]] = {}
    for finding, node in occurrences:
        nodes_of.setdefault(finding, []).append(node)
    for finding, nodes in nodes_of.items():
        yield grouped_finding(finding, [node.location for node in nodes])
