"""Filling in and stripping attrs that are at their defaults, so that older and newer runtimes load a graph."""

from __future__ import annotations

from graphtool import proto
from graphtool.diagnostics import GraphError, Severity
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node
from graphtool.opdefs.attrs import Attrs
from graphtool.wellformed.consumer import Consumer, consumer_faults


class DefaultAttrs:
    """What an import does to default attrs, and how many it has filled in and stripped."""

    def __init__(self, producer_ops: proto.OpList | None = None, *, strip: bool = False) -> None:
        self.filled = 0
        self.stripped = 0
        self._producer = None if producer_ops is None else Consumer(producer_ops)
        self._strip = strip
        self._results: dict[tuple[str, Attrs, bool], tuple[Attrs, int, int]] = {}

    @property
    def strips(self) -> bool:
        return self._strip or self._producer is not None

    def applied(self, node: Node, *, fill: bool) -> Attrs:
        key = node.op, node.attrs, fill
        if (result := self._results.get(key)) is None:
            attrs = self._stripped(node) if self.strips else node.attrs
            kept = len(attrs.entries)
            if fill and not self._strip and (spec := node.spec):
                attrs = spec.with_defaults(attrs)
            result = self._results[key] = attrs, len(attrs.entries) - kept, len(node.attrs.entries) - kept
        attrs, filled, stripped = result
        self.filled += filled
        self.stripped += stripped
        return attrs

    def _stripped(self, node: Node) -> Attrs:
        spec, attrs = node.spec, node.attrs
        if spec is None or node.op in node.graph.library:
            return attrs
        if self._producer is not None and (theirs := self._producer.spec(node.op)):
            unknown = [entry for name, entry in attrs.entries.items() if name not in spec.attr_kinds]
            attrs = attrs.without(*(entry.name for entry in unknown if theirs.is_default(entry)))
        return spec.without_defaults(attrs) if self._strip else attrs


def strip_for_consumer(graph: Graph, consumer_ops: proto.OpList) -> int:
    """Drop, in place and in functions too, the attrs that the consumer lacks and that are at their defaults.

    Returns how many were dropped. An attr that the consumer needs but has no default for is filled in.
    """
    consumer = Consumer(consumer_ops)
    count = 0
    for body in all_graphs(graph):
        for node in body:
            own, theirs = node.spec, consumer.spec(node.op)
            if own is None or theirs is None or node.op in BOUNDARY_OPS:
                continue
            harmless = [name for name in consumer.unknown_attrs(node) if own.is_default(node.attrs.entries[name])]
            needed = {
                name: default
                for name, default in own.defaults.entries.items()
                if name in theirs.attr_kinds and name not in node.attrs and not theirs.is_default(default)
            }
            if harmless or needed:
                body.update_node(node, attrs=node.attrs.without(*harmless).updated(needed))
                count += len(harmless)
    return count


def require_consumer_loads(graph: Graph, consumer_ops: proto.OpList) -> None:
    """Raise GraphError with everything in the graph that the consumer would refuse or misread."""
    if faults := [fault for fault in consumer_faults(graph, consumer_ops) if fault.severity is Severity.ERROR]:
        raise GraphError.of(faults)
