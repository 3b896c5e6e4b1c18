"""Running a model on seeded feeds, to find what only running shows."""

from collections.abc import Iterator, Mapping
from time import monotonic

import numpy as np

from graphtool.compare.fresh_run import fresh_run
from graphtool.compare.workloads import Workload, seeded_feeds, workloads
from graphtool.diagnostics import Diagnostic, GraphToolError, Severity
from graphtool.graph.graph import Graph
from graphtool.graph.traversal import ancestors
from graphtool.model.companions import variable_names
from graphtool.model.weights import own_checkpoint
from graphtool.runtime.budget import small_model_budget
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.validate.grouping import warning

TRIAL_SECONDS = 10
_MARGIN_SECONDS = 2  # The step's own timeout comes first if it can, since it names a node.
# These say what this executor cannot or may not do, which is no fault of the model.
_OUR_LIMITS = frozenset({"no-kernel", "io-not-allowed", "missing-extra", "missing-feed", "unsafe-path", "unknown-op"})
_OWN_FEEDS = "`graphtool run` takes your own feeds"


def trial_faults(graph: Graph) -> list[Diagnostic]:
    """Run each signature on random inputs, and return the failures.

    Each signature gets a fresh session, and all together get TRIAL_SECONDS.
    """
    deadline = monotonic() + TRIAL_SECONDS
    findings: list[Diagnostic] = []
    for workload in workloads(graph):
        if any(finding.code in ("timeout", "tensor-too-large") for finding in findings):
            break
        feeds: dict[str, Array] = {}
        try:
            if _lacks_values(graph, workload):
                hint = "validate its SavedModel or its .meta file with the checkpoint, or freeze it first"
                findings.append(warning("not-run", "it could not be run: its variables have no checkpoint", hint))
                continue
            with small_model_budget([graph], seconds=deadline - monotonic() + _MARGIN_SECONDS):
                feeds = seeded_feeds(graph, workload)
                findings += _run(graph, workload, feeds, max(deadline - monotonic(), 1e-3))
        except GraphToolError as error:
            is_guesswork = _is_guesswork(graph, workload, feeds)
            findings += [_judged(finding, is_guesswork=is_guesswork) for finding in error.diagnostics]
    return list(dict.fromkeys(findings))


def _is_saved_model(graph: Graph) -> bool:
    return graph.origin is not None and graph.origin.format == "savedmodel"


def _lacks_values(graph: Graph, workload: Workload) -> bool:
    if _is_saved_model(graph):
        return False  # Its init op may give them, and otherwise it is at fault.
    needed = ancestors(map(graph.node, workload.outputs.values()))
    return any(graph[name] in needed for name in variable_names(graph)) and own_checkpoint(graph) is None


def _run(graph: Graph, workload: Workload, feeds: Mapping[str, Array], seconds: float) -> Iterator[Diagnostic]:
    # No server fills a SavedModel's tables for it.
    values = fresh_run(graph, workload.outputs.values(), feeds, timeout=seconds, fill_tables=not _is_saved_model(graph))
    for key, value in zip(workload.outputs, values):
        if value is not None and dtypes.as_dtype(value.dtype).is_floating and np.isnan(value).any():
            where = graph.node(workload.outputs[key]).location
            hint = f"look for a NaN in the weights, or a division by zero; {_OWN_FEEDS}"
            yield warning("nan-result", f"on seeded feeds, the output {key!r} holds NaN", hint, where)


def _is_guesswork(graph: Graph, workload: Workload, feeds: Mapping[str, Array]) -> bool:
    """Whether the feeds may be of a kind that the model never gets: made-up text, or sizes besides the batch's."""
    static = StaticShapes(graph)
    for tensor in map(graph.output, feeds):
        shapes = static.of(tensor), workload.shapes.get(tensor)
        if tensor.dtype is dtypes.string or all(shape is None or None in shape[1:] for shape in shapes):
            return True
    return False


def _judged(finding: Diagnostic, *, is_guesswork: bool) -> Diagnostic:
    if finding.code in _OUR_LIMITS:
        return warning("not-run", f"it could not be run: {finding.message}", finding.hint or "", finding.location)
    if finding.code == "timeout":
        hint = "look for a loop that never ends; `run(timeout=...)` allows more"
        return finding._replace(message=f"the run did not end within {TRIAL_SECONDS} s", hint=hint)
    failed = finding._replace(message=f"on seeded feeds: {finding.message}", hint=finding.hint or _OWN_FEEDS)
    if is_guesswork and finding.code == "op-failed":
        hint = f"the graph does not say enough about its inputs, so the feeds may be at fault; {_OWN_FEEDS}"
        return failed._replace(code="not-run", hint=hint, severity=Severity.WARNING)
    return failed
