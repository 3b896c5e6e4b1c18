"""One finding for a cause that shows in many nodes."""

from collections.abc import Iterable, Iterator

from graphtool.diagnostics import Diagnostic, Location, Severity, plural
from graphtool.graph.node import Node


def warning(code: str, message: str, hint: str, location: Location | None = None) -> Diagnostic:
    return Diagnostic(code, message, location or Location(), hint, Severity.WARNING)


def grouped(occurrences: Iterable[tuple[Diagnostic, Node]]) -> Iterator[Diagnostic]:
    """Yield each distinct finding once, at its first node and with a count of the others."""
    nodes_of: dict[Diagnostic, list[Node]] = {}
    for finding, node in occurrences:
        nodes_of.setdefault(finding, []).append(node)
    for finding, nodes in nodes_of.items():
        others = f" (also in {plural(len(nodes) - 1, 'other node')})" if len(nodes) > 1 else ""
        yield finding._replace(message=finding.message + others, location=nodes[0].location)
