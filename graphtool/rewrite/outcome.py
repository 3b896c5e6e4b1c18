"""What a rewrite gives back, and the guard that every result passes."""

from collections.abc import Mapping
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.graph.graph import Graph
from graphtool.tensors.arrays import Array
from graphtool.validate.errors import errors_in


class Counterpart(NamedTuple):
    """What became of a signature: its key now, and the tensors now behind its former keys."""

    key: str
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


class Rewritten(NamedTuple):
    """A new graph, what was done to get it, and how its tensors correspond to the original's.

    `changes` maps what was done to the names of the nodes. `faults` are the errors that an invalid original has left in
    the result. `state` maps each new input that holds state to the output with its next value.
    """

    original: Graph
    graph: Graph
    changes: Mapping[str, list[str]] = {}
    warnings: tuple[Diagnostic, ...] = ()
    faults: tuple[Diagnostic, ...] = ()
    outputs: tuple[str, ...] = ()  # The original's tensors that were asked for.
    cuts: tuple[str, ...] = ()  # The original's tensors that must now be fed.
    renamed: Mapping[str, str] = {}  # From an original's node or tensor to its new name.
    fixed: Mapping[str, Array] = {}  # The original's inputs that became constants.
    steps: int = 1  # How many a check must run to see what became of the original's state.
    state: Mapping[str, str] = {}
    counterparts: Mapping[str, Counterpart] | None = None  # By the original's keys; None if tensors go by name.
    decoded: Mapping[str, str] = {}  # The new inputs that take image files, and the tensors of their pixels.


def guarded(original: Graph, result: Graph) -> tuple[Diagnostic, ...]:
    """Return the result's errors. Raises GraphError with them if the original had none."""
    faults = errors_in(result)
    if faults and not errors_in(original):
        refusal = Diagnostic("invalid-result", "the graph is valid, but the result would not be:")
        raise GraphError.of([refusal, *faults])
    return tuple(faults)
