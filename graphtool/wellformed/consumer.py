"""Whether a runtime that knows only certain ops, and only certain attrs of them, will load a graph."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, Severity
from graphtool.diagnostics.findings import grouped_finding
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node
from graphtool.opdefs.registry import IGNORES_UNKNOWN_ATTRS
from graphtool.opdefs.spec import OpSpec

# Attrs that only label a node, steer its gradient or schedule its work, each with a pattern for its ops.
_INERT_ATTRS = {
    "debug_name": "*VarHandleOp",
    "metadata": "*Dataset*",
    **dict.fromkeys(("grad_a", "grad_b", "grad_x", "grad_y"), "*MatMul*"),
    "sparse_gradient": "SparseSegment*",
    **dict.fromkeys(("force_synchronous", "use_unbounded_threadpool"), "*MapDataset*"),
    **dict.fromkeys(
        (
            "enable_batching_task_lazy_cancellation",
            "enable_priority_aware_batch_scheduler",
            "enable_priority_aware_batch_scheduler_resplit",
            "low_priority_allowed_batch_sizes",
            "low_priority_batch_timeout_micros",
            "low_priority_max_batch_size",
            "low_priority_max_enqueued_batches",
            "mixed_priority_policy",
            "num_warmup_batch_threads",
            "per_criticality_batch_timeout_micros",
        ),
        "BatchFunction",
    ),
}


class Consumer:
    """The ops of another runtime."""

    def __init__(self, ops: proto.OpList) -> None:
        self._definitions = {op.name: op for op in ops.op}
        self._specs: dict[str, OpSpec] = {}
        self.ignores_unknown_attrs = any(op.name == "NoOp" and op.summary == IGNORES_UNKNOWN_ATTRS for op in ops.op)

    def spec(self, op: str) -> OpSpec | None:
        if op not in self._specs and op in self._definitions:
            self._specs[op] = OpSpec(self._definitions[op])
        return self._specs.get(op)

    def unknown_attrs(self, node: Node) -> list[str]:
        """Return the attrs of a node that the consumer's version of its op lacks. Private ones never matter."""
        spec = self.spec(node.op)
        if spec is None or node.op in node.graph.library:
            return []
        return [name for name in node.attrs if name not in spec.attr_kinds and not name.startswith("_")]


def is_inert(node: Node, attr: str) -> bool:
    """Whether an attr changes no result of this node, whatever its value."""
    if attr == "exponential_avg_factor":
        return node.attrs.get("is_training") is False
    if attr == "leakyrelu_alpha":
        return "LeakyRelu" not in node.attrs.of_kind("fused_ops", "list(string)", ())
    return attr in _INERT_ATTRS and fnmatchcase(node.op, _INERT_ATTRS[attr])


def consumer_faults(graph: Graph, consumer_ops: proto.OpList) -> Iterator[Diagnostic]:
    """Yield one finding for each op, attr or value that the consumer would refuse or misread, in functions too."""
    consumer = Consumer(consumer_ops)
    nodes_by_fault: dict[Diagnostic, list[Node]] = {}
    for body in all_graphs(graph):
        for node in body:
            if node.op not in BOUNDARY_OPS and node.op not in graph.library:
                for fault in _node_faults(node, consumer):
                    nodes_by_fault.setdefault(fault, []).append(node)
    for fault, nodes in nodes_by_fault.items():
        yield grouped_finding(fault, [node.location for node in nodes])


def _node_faults(node: Node, consumer: Consumer) -> Iterator[Diagnostic]:
    spec, own = consumer.spec(node.op), node.spec
    if spec is None:
        hint = "`edited(consumer=...)` rewrites the ops that have an older equal; others need a newer runtime"
        yield Diagnostic("consumer-lacks-op", f"Op type not registered {node.op!r} in the consumer", hint=hint)
        return
    for name in consumer.unknown_attrs(node):
        if fault := _attr_fault(node, name, consumer):
            yield fault
    if spec.removed_in is not None and node.graph.versions.producer >= spec.removed_in:
        if own is None or own.removed_in != spec.removed_in:
            message = f"the consumer removed op {node.op} in version {spec.removed_in}"
            yield Diagnostic("consumer-lacks-op", message, hint="use the op that replaced it")
    elif own is None or node.find_signature() is not None:  # What our own checks find needs no second finding.
        try:
            spec.signature(node.attrs)
        except GraphError as error:
            for fault in error.diagnostics:
                message = f"for the consumer's op {node.op}, {fault.message}"
                yield Diagnostic("consumer-rejects-value", message, hint="this needs a newer runtime")


def _attr_fault(node: Node, name: str, consumer: Consumer) -> Diagnostic | None:
    own = node.spec
    message = f"NodeDef mentions attr {name!r} not in the consumer's op {node.op}"
    is_default = own is not None and own.is_default(node.attrs.entries[name])
    is_known = own is not None and name in own.attr_kinds
    if is_default or is_inert(node, name):
        if consumer.ignores_unknown_attrs:
            return None
        if is_default:
            hint = "it is at its default, so `graphtool edit` or `import` with the same consumer strips it"
        else:
            hint = "it changes no result, so `graphtool edit` with the same consumer strips it"
    elif not is_known:
        hint = "what it does is not known; check its spelling, or use `ImportOptions(producer_ops=...)`"
        if consumer.ignores_unknown_attrs:
            return Diagnostic("unknown-attr", f"{message}, which ignores it", hint=hint, severity=Severity.WARNING)
    elif consumer.ignores_unknown_attrs:
        message += ", and it is not at its default"
        hint = "the consumer would ignore it, which changes the result, so this needs a newer runtime"
    else:
        message += ", and it is not at its default"
        hint = "stripping it would change the result, so this needs a newer runtime"
    return Diagnostic("consumer-lacks-attr", message, hint=hint)
