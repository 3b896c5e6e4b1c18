"""What to give, when a run fails for want of weights or of real feeds."""

from collections.abc import Mapping
from pathlib import Path

from graphtool.diagnostics import Diagnostic
from graphtool.graph.graph import Graph
from graphtool.model.companions import files_at, variable_names
from graphtool.ops.traits import ASSIGNMENTS
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import format_shape

_SHOWN_FEEDS = 4


def checkpoint_beside(graph: Graph) -> Path | None:
    """Return the checkpoint that has the name of a GraphDef's file, as `graph.index` has that of `graph.pb`."""
    origin = graph.origin
    if origin is None or origin.path is None or origin.format != "graphdef" or not variable_names(graph):
        return None
    prefixes = (origin.path.with_suffix(suffix) for suffix in ("", ".ckpt"))
    return next((prefix for prefix in prefixes if ".index" in files_at(prefix)), None)


def with_advice(finding: Diagnostic, graph: Graph, made_up: Mapping[str, Array]) -> Diagnostic:
    """Return a step's failure with a hint that names the options to give. `made_up` are its random feeds."""
    if finding.code == "uninitialized" and "`checkpoint=`" in (finding.hint or ""):
        if (prefix := checkpoint_beside(graph)) is not None:
            return finding._replace(hint=f"give `checkpoint=` {prefix}, which lies beside the graph")
        if (initializer := _initializer(graph)) is not None:
            return finding._replace(hint=f"give `checkpoint=`, or `setup=` {initializer} for untrained values")
    if made_up and finding.code in ("op-failed", "io-not-allowed"):
        shapes = [f"{name!r} {format_shape(value.shape)}" for name, value in list(made_up.items())[:_SHOWN_FEEDS]]
        more = ", ..." if len(made_up) > _SHOWN_FEEDS else ""
        advice = f"the random feeds ({', '.join(shapes)}{more}) may not suit it: give real ones with `feeds=`"
        return finding._replace(hint=f"{finding.hint}; or {advice}" if finding.hint else advice)
    return finding


def _initializer(graph: Graph) -> str | None:
    """Return the op that assigns to the most variables and restores none."""
    groups = [
        node
        for node in graph
        if node.op == "NoOp"
        and not graph.readers(node)
        and "restore" not in node.name
        and node.control_inputs
        and all(source.op in ASSIGNMENTS for source in node.control_inputs)
    ]
    return max(groups, key=lambda node: len(node.control_inputs)).name if groups else None
