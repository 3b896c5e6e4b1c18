"""All the checks of one model, in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from graphtool import proto
from graphtool.diagnostics import Diagnostic, Severity
from graphtool.diagnostics.findings import with_aliases
from graphtool.formats.foreign import opencv_companion
from graphtool.graph.graph import Graph, as_graph
from graphtool.inference.engine import Inference
from graphtool.opdefs.registry import as_op_list
from graphtool.ops.traits import FUSED_BATCH_NORMS, UNIFORMS
from graphtool.system.collector import collector_paused
from graphtool.validate.checks.bodies import graph_faults
from graphtool.validate.checks.devices import device_findings
from graphtool.validate.checks.functions import library_faults
from graphtool.validate.checks.safety import safety_findings
from graphtool.validate.checks.signatures import meta_faults
from graphtool.validate.checks.stored import stored_faults
from graphtool.validate.node_index import NodeIndex
from graphtool.validate.plugins import CheckLike, listed, load_checks, plugin_findings
from graphtool.validate.policy import Policy, passes
from graphtool.wellformed.consumer import Consumer, consumer_faults

if TYPE_CHECKING:
    import networkx

_ABOUT_AN_OP = ("unknown-op", "removed-op")


def validate(
    graph: Graph | networkx.DiGraph[str],
    *,
    consumer_ops: str | proto.OpList | None = None,
    run: bool = False,
    ignore: Iterable[str] = (),
    deny_ops: Iterable[str] = (),
    allow_ops: Iterable[str] = (),
    checks: Iterable[CheckLike] = (),
) -> list[Diagnostic]:
    """Return every fault of a model, errors first.

    What TensorFlow imports and runs has no error, except in the few cases that docs/differences.md lists.
    `consumer_ops`, a release such as "tf1.15" or an OpList, is a runtime that must load the model. `run` also executes
    a model without errors on seeded feeds. `ignore` holds codes to leave out. Ops in `deny_ops` are errors; those in
    `allow_ops` earn no warning and may be unknown. Both take patterns such as "Debug*". `checks` are your own:
    functions, or plugins by their entry point, module name or `.py` path. Raises UsageError for a code, a release or a
    plugin that does not exist.

        errors = [finding for finding in validate(load("model.pb")) if finding.severity == "error"]
    """
    policy, own = Policy.of(ignore, deny_ops, allow_ops), load_checks(listed(checks))
    policy.check(own)
    graph = as_graph(graph)
    consumer = None if consumer_ops is None else as_op_list(consumer_ops)
    findings = [*_findings(graph, consumer, policy, run), *plugin_findings(graph, own)]
    findings = [finding for finding in findings if finding.code not in policy.ignore]
    if run and passes(findings):
        from graphtool.validate.trial import trial_faults

        findings += [finding for finding in trial_faults(graph) if finding.code not in policy.ignore]
    return sorted(map(with_aliases, findings), key=lambda finding: finding.severity is not Severity.ERROR)


@collector_paused()
def _findings(graph: Graph, consumer_ops: proto.OpList | None, policy: Policy, run: bool) -> list[Diagnostic]:
    index, inference = NodeIndex(graph), Inference(graph, precise=False)
    if companion := opencv_companion(graph):
        return [companion, *safety_findings(index, policy)]
    findings = list(_once_per_op([*graph_faults(graph, inference), *library_faults(index)]))
    findings = [f for f in findings if not (f.code == "unknown-op" and policy.allows(f.location.op or ""))]
    if consumer_ops is not None:
        findings = _judged_by_consumer(findings, graph, consumer_ops)
    return [
        *findings,
        *meta_faults(graph, inference),
        *stored_faults(graph, read_all=run),
        *safety_findings(index, policy),
        *_training_warnings(index),
        *device_findings(graph),
    ]


def _once_per_op(findings: list[Diagnostic]) -> Iterator[Diagnostic]:
    """Each body reports the ops that it cannot find, but the cause is one. An error outranks a warning."""
    seen: set[str | None] = set()
    for finding in sorted(findings, key=lambda finding: finding.severity is not Severity.ERROR):
        if finding.code not in _ABOUT_AN_OP:
            yield finding
        elif finding.location.op not in seen:
            seen.add(finding.location.op)
            yield finding


def _judged_by_consumer(findings: list[Diagnostic], graph: Graph, consumer_ops: proto.OpList) -> list[Diagnostic]:
    """The consumer's word on an op replaces ours: it may have custom ops, or ones that TensorFlow has dropped."""
    consumer = Consumer(consumer_ops)

    def is_overruled(finding: Diagnostic) -> bool:
        spec = consumer.spec(finding.location.op or "")
        if finding.code in _ABOUT_AN_OP:
            return spec is not None and (spec.removed_in is None or graph.versions.producer < spec.removed_in)
        return finding.code == "unknown-attr"

    kept = [finding for finding in findings if not is_overruled(finding)]
    lacking = {f.location.op for f in kept if f.code in _ABOUT_AN_OP and f.severity is Severity.ERROR}
    return [*kept, *(fault for fault in consumer_faults(graph, consumer_ops) if fault.location.op not in lacking)]


def _training_warnings(index: NodeIndex) -> Iterable[Diagnostic]:
    if not index.nodes_of(FUSED_BATCH_NORMS | UNIFORMS):
        return ()
    from graphtool.validate.checks.training import training_warnings  # Most graphs never need the matcher.

    return training_warnings(index)
