"""An imported MetaGraph's signatures, collections, saver and files, following its nodes into the destination."""

from collections.abc import Mapping

from graphtool import proto
from graphtool.diagnostics import Diagnostic, Severity
from graphtool.edit.replacements import Replacements
from graphtool.graph.graph import Graph
from graphtool.graph.mentions import merge_meta, rename_functions, rename_mentions
from graphtool.graph.node import Node
from graphtool.graph.routing import VARIABLES


def import_meta(
    source: Graph,
    into: Graph,
    clones: Mapping[Node, Node],
    replacements: Replacements,
    *,
    functions: Mapping[str, str],
    frames: Mapping[str, str],
) -> list[Diagnostic]:
    """Merge what `source` has besides its graph into `into`. Returns a warning for each thing that is left behind."""
    if source.meta is None:
        return []
    meta = proto.MetaGraphDef()
    meta.CopyFrom(source.meta)
    nodes = {node.name: clones[node].name if node in clones else None for node in source}
    lost = rename_mentions(meta, nodes, {old.name: new.name for old, new in replacements.tensors.items()}, frames)
    rename_functions(meta, functions)
    if into.meta is None:
        into.meta, into.origin = meta, source.origin
        return [_loss(f"{entry} is left out, as its nodes were pruned") for entry in lost]
    lost += merge_meta(into.meta, meta)
    warnings = [_loss(f"the imported model's {entry} is left out") for entry in lost]
    if any(node.op in VARIABLES for node in clones):
        hint = "to bring their values along, `graphtool freeze` the imported model first"
        warnings.append(
            _loss("the imported variables have no values: the result has the destination's checkpoint", hint)
        )
    return warnings


def _loss(message: str, hint: str | None = None) -> Diagnostic:
    return Diagnostic("not-saved", message, hint=hint, severity=Severity.WARNING)
