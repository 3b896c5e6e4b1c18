"""What a rewrite gives back, and the guard that every result passes."""

from collections.abc import Mapping
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, Severity
from graphtool.graph.graph import Graph
from graphtool.inference.engine import Inference
from graphtool.tensors.arrays import Array
from graphtool.validate.checks.bodies import graph_faults
from graphtool.validate.checks.functions import library_faults
from graphtool.validate.checks.signatures import meta_faults
from graphtool.validate.node_index import NodeIndex


class Counterpart(NamedTuple):
    """What became of a signature: its key now, and the tensors now behind its former keys."""

    key: str
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


class Rewritten(NamedTuple):
    """A new graph, what was done to get it, and how its tensors correspond to the original's."""

    original: Graph
    graph: Graph
    changes: Mapping[str, list[str]] = {}  # What was done, and to which nodes.
    warnings: tuple[Diagnostic, ...] = ()
    faults: tuple[Diagnostic, ...] = ()  # The errors that an invalid original has left in the result.
    outputs: tuple[str, ...] = ()  # The original's tensors that were asked for.
    cuts: tuple[str, ...] = ()  # The original's tensors that must now be fed.
    renamed: Mapping[str, str] = {}  # From an original's node or tensor to its new name.
    fixed: Mapping[str, Array] = {}  # The original's inputs that became constants.
    steps: int = 1  # How many a check must run to see what became of the original's state.
    state: Mapping[str, str] = {}  # From each new input that holds state to the output with its next value.
    counterparts: Mapping[str, Counterpart] | None = None  # By the original's keys; None if tensors go by name.
    decoded: Mapping[str, str] = {}  # The new inputs that take image files, and the tensors of their pixels.


def errors_in(graph: Graph) -> list[Diagnostic]:
    """Return the errors of the graph itself. An unknown op is none: the user's runtime may well have it."""
    inference = Inference(graph, precise=False)
    findings = [*graph_faults(graph, inference), *meta_faults(graph, inference)]
    findings += library_faults(NodeIndex(graph)) if graph.library else ()
    return [found for found in findings if found.severity is Severity.ERROR and found.code != "unknown-op"]


def guarded(original: Graph, result: Graph) -> tuple[Diagnostic, ...]:
    """Return the result's errors. Raises GraphError with them if the original had none."""
    faults = errors_in(result)
    if faults and not errors_in(original):
        refusal = Diagnostic("invalid-result", "the graph is valid, but the result would not be:")
        raise GraphError.of([refusal, *faults])
    return tuple(faults)
