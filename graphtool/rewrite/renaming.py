"""Finding the nodes that a user names, and renaming them with every mention."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property

from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.colocation import with_colocation_renamed
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.mentions import rename_mentions
from graphtool.graph.meta_collections import signature_key_hint
from graphtool.graph.names import split_name
from graphtool.graph.node import Node
from graphtool.model.names import label
from graphtool.model.state import keep_identities
from graphtool.model.traces import traces_kept_true
from graphtool.rewrite.draft import Draft


class NodeFinder:
    """Names mean the nodes as they are before any of the `renames`; a name that is only new means its node too."""

    def __init__(self, graph: Graph, renames: Mapping[str, str] = {}) -> None:
        self._graph = graph
        self._renames = renames
        self._old_names = {_node_name(new): old for old, new in renames.items()}

    def nodes(self, text: str) -> list[Node]:
        """Return the top-level node of this name, or else that of each function that has one, or of NODE@FUNCTION."""
        name = _node_name(text)
        found = self._find(name) or self._find(_node_name(self._old_names.get(name, name)))
        if not found:
            hint = signature_key_hint(self._graph.meta, name) or did_you_mean(
                name, [*self._graph.names, *self._in_functions]
            )
            raise GraphError("unknown-name", f"no node is named {name!r}", hint=hint)
        return found

    def new_names(self) -> dict[Node, str]:
        """A name that ends in "/" is a scope, and stands for all that is under it."""
        names: dict[Node, str] = {}
        for old, new in self._renames.items():
            if old.endswith("/") and old not in self._graph:
                scope = new and new.removesuffix("/") + "/"
                moved = {node: scope + node.name.removeprefix(old) for node in self._graph if node.name.startswith(old)}
                if not moved:
                    scopes = {name.rpartition("/")[0] + "/" for name in self._graph.names}
                    raise GraphError("unknown-name", f"there is no scope {old!r}", hint=did_you_mean(old, scopes))
                names = moved | names
            elif not self._find(_node_name(old)) and any(name.startswith(f"{old}/") for name in self._graph.names):
                hint = f"it is a scope: rename all in it with {old}/={new}{'/' if new else ''}"
                raise GraphError("unknown-name", f"no node is named {old!r}", hint=hint)
            else:
                names |= dict.fromkeys(self.nodes(old), _node_name(new))
        return names

    def _find(self, name: str) -> list[Node]:
        return [self._graph[name]] if name in self._graph else self._in_functions.get(name, [])

    @cached_property
    def _in_functions(self) -> dict[str, list[Node]]:
        nodes: dict[str, list[Node]] = {}
        for body in list(all_graphs(self._graph))[1:]:
            for node in body:
                for name in () if node.op in BOUNDARY_OPS else (node.name, label(node)):
                    nodes.setdefault(name, []).append(node)
        return nodes


def _node_name(text: str) -> str:
    name, port = split_name(text)
    return name if port == 0 else text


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
            renamed = {node.name: name for node, name in nodes.items()}
            body.rename(nodes)
            for node in body:
                if "_class" in node.attrs.entries:
                    body.update_node(node, attrs=with_colocation_renamed(node.attrs, renamed))
            if body is draft.graph:
                draft.renamed |= renamed
                if body.meta is not None:
                    rename_mentions(body.meta, renamed)
