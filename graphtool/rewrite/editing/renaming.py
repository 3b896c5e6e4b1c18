"""Renaming nodes and scopes with every mention."""

from collections.abc import Mapping
from contextlib import nullcontext

from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.graph import Graph
from graphtool.graph.names import short_name
from graphtool.graph.node import Node
from graphtool.model.names import label
from graphtool.model.object_graph.traces import traces_kept_true
from graphtool.model.state import keep_identities
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.targets import Targets


def new_names(targets: Targets, renames: Mapping[str, str]) -> dict[Node, str]:
    """Return the name that each node is to get. One that ends in "/" is a scope, and stands for all under it."""
    graph, names = targets.graph, dict[Node, str]()
    for old, new in renames.items():
        if old.endswith("/") and old not in graph:
            scope = new and new.removesuffix("/") + "/"
            moved = {node: scope + node.name.removeprefix(old) for node in graph if node.name.startswith(old)}
            if not moved:
                scopes = {name.rpartition("/")[0] + "/" for name in graph.names}
                raise GraphError("unknown-name", f"there is no scope {old!r}", hint=did_you_mean(old, scopes))
            names = moved | names
            continue
        try:
            names |= dict.fromkeys(targets.edited_nodes(old), short_name(new))
        except GraphError as error:
            if error.code != "unknown-name" or not any(name.startswith(f"{old}/") for name in graph.names):
                raise
            hint = f"it is a scope: rename all in it with {old}/={new}{'/' if new else ''}"
            raise GraphError("unknown-name", f"no node is named {old!r}", hint=hint) from None
    return names


def with_inlined_copies(targets: Targets, names: Mapping[Node, str]) -> dict[Node, str]:
    """Return the new names, also for the clones that other edits have inlined, which stay under their calls."""
    clones = {
        clone: clone.name.removesuffix(node.name) + name
        for node, name in names.items()
        for (clone,) in targets.inlined_copies(node)[1:]
        if clone in clone.graph
    }
    return clones | dict(names)


def rename_nodes(draft: Draft, names: Mapping[Node, str]) -> None:
    """Rename nodes all at once, with the edges, colocations, signatures and collections that mention them."""
    keep_identities(draft.graph, names)
    by_body: dict[Graph, dict[Node, str]] = {}
    for node, name in names.items():
        if node not in node.graph:
            raise GraphError("unknown-name", "it cannot be renamed, since another edit removes it", node.location)
        by_body.setdefault(node.graph, {})[node] = name
        draft.note("renamed", f"{label(node)} to {name}")
    with traces_kept_true(draft.graph) if names else nullcontext():
        for body, nodes in by_body.items():
            if body is draft.graph:
                draft.renamed |= {node.name: name for node, name in nodes.items()}
            body.rename(nodes)
