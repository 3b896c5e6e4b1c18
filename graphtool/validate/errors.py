"""The errors of a graph alone, which is all that a rewrite needs of validation."""

from graphtool.diagnostics import Diagnostic, Severity
from graphtool.graph.graph import Graph
from graphtool.inference.engine import Inference
from graphtool.validate.checks.bodies import graph_faults
from graphtool.validate.checks.functions import library_faults
from graphtool.validate.checks.signatures import meta_faults
from graphtool.validate.node_index import NodeIndex


def errors_in(graph: Graph) -> list[Diagnostic]:
    """Return the errors of the graph itself. An unknown op is none: the user's runtime may well have it."""
    inference = Inference(graph, precise=False)
    findings = [*graph_faults(graph, inference), *meta_faults(graph, inference)]
    findings += library_faults(NodeIndex(graph)) if graph.library else ()
    return [found for found in findings if found.severity is Severity.ERROR and found.code != "unknown-op"]
