"""The one place where a failure gets its node, its input shapes and its call path."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphtool.diagnostics import Diagnostic, GraphError, GraphToolError, Location, OpError
from graphtool.ops.binding import KERNEL_FAILURES
from graphtool.runtime.planning.steps import Step
from graphtool.tensors.shapes import format_shape

_SHOWN_SHAPES = 8
_SHOWN_CALLERS = 6


class NodeFailure(Exception):
    """A failure on its way out through the calls that led to it."""

    def __init__(self, cause: Exception, diagnostics: Sequence[Diagnostic]) -> None:
        self.cause = cause
        self.diagnostics = diagnostics
        self.callers: list[Location] = []

    def as_error(self) -> GraphToolError:
        kind = type(self.cause) if isinstance(self.cause, GraphToolError) else OpError
        path = _call_path(self.callers)
        return kind.of(finding._replace(message=finding.message + path) for finding in self.diagnostics)


def blame(error: Exception, step: Step, inputs: Sequence[Any]) -> NodeFailure:
    """Return what to raise for an error in a step."""
    if isinstance(error, NodeFailure):
        if step.operation is not None:
            error.callers.append(step.location)
        return error
    if isinstance(error, GraphError) and error.diagnostics[0].location.node not in (None, step.location.node):
        failure = NodeFailure(error, error.diagnostics)  # A function that this step compiled is at fault.
        failure.callers.append(step.location)
        return failure
    shapes = _input_shapes(inputs) if step.operation is not None else ""
    findings = error.diagnostics if isinstance(error, GraphToolError) else [_finding(error)]
    return NodeFailure(error, [found._replace(message=found.message + shapes).at(step.location) for found in findings])


def _finding(error: Exception) -> Diagnostic:
    if isinstance(error, RecursionError):
        return Diagnostic("call-depth", "calls and loops are nested too deeply")
    text = str(error).strip()
    is_plain = text and isinstance(error, KERNEL_FAILURES)
    return Diagnostic("op-failed", text if is_plain else f"{type(error).__name__}: {text}".removesuffix(": "))


def _input_shapes(inputs: Sequence[Any]) -> str:
    arrays = [getattr(value, "value", value) for value in inputs[:_SHOWN_SHAPES]]  # A Ref holds its array.
    shapes = [format_shape(array.shape if isinstance(array, np.ndarray) else None) for array in arrays]
    more = ", ..." if len(inputs) > _SHOWN_SHAPES else ""
    return f" (input shapes: {', '.join(shapes)}{more})" if inputs else ""


def _call_path(callers: Sequence[Location]) -> str:
    names = [f"{at.node!r} in function {at.function!r}" if at.function else repr(at.node) for at in callers]
    if len(names) > _SHOWN_CALLERS:
        names[_SHOWN_CALLERS - 2 : -1] = [f"{len(names) - _SHOWN_CALLERS + 1:,} more"]
    return "".join(f", called from {name}" for name in names)
