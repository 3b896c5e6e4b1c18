"""Cloning nodes through an old-to-new mapping: the one mechanism behind import, copy and inlining."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from graphtool import proto
from graphtool.graph.colocation import colocation_renamer
from graphtool.graph.node import NewNode, Node, Output, make_output
from graphtool.opdefs.attrs import Attrs
from graphtool.system.collector import collector_paused
from graphtool.system.progress import tracked

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph


@collector_paused()
def clone_nodes(
    names: Mapping[Node, str],
    into: Graph,
    *,
    tensors: Mapping[Output, Output] = {},
    controls: Mapping[Node, Node] = {},
    clone_replacements: bool = False,
    adjust: Callable[[Node, Node], None] | None = None,
) -> dict[Node, Node]:
    """Return a clone of each node in `names` under its new name, wired but not yet adopted by `into`.

    A clone reads the replacement in `tensors` or `controls` where there is one, else the source's clone, else the
    source itself; with `clone_replacements`, the clone of a replacement that has one. Colocation follows the new
    names. `adjust(original, clone)` may change each wired clone's fields.
    """
    clones: dict[Node, Node] = {
        node: NewNode(into, name, node.op, node.attrs, node.device) for node, name in names.items()
    }
    recolocated: Callable[[Attrs], Attrs] | None = None
    if clone_replacements:
        tensors = {old: Output(clones.get(new.node, new.node), new.port) for old, new in tensors.items()}
        controls = {old: clones.get(new, new) for old, new in controls.items()}

    def clone_of(source: Node) -> Node:
        return clones.get(source) or (into.stand_in(source.name) if source.is_missing else source)

    for node, clone in tracked(clones.items(), "copying nodes"):
        clone.extra = node.extra
        inputs = []
        for old in node.inputs:
            new = tensors.get(old) if tensors else None
            inputs.append(new or make_output((clones.get(old.node) or clone_of(old.node), old.port)))
        clone.inputs = tuple(inputs)
        if node.control_inputs:
            waits = [controls.get(old) or clone_of(old) for old in node.control_inputs]
            clone.control_inputs = tuple(dict.fromkeys(waits) if controls else waits)
        if "_class" in node.attrs.entries:
            recolocated = recolocated or colocation_renamer({old.name: name for old, name in names.items()})
            clone.attrs = recolocated(node.attrs)
        if adjust is not None:
            adjust(node, clone)
    return clones


def clone_graph(graph: Graph, clone: Graph) -> Graph:
    """Fill an empty graph with another's content."""
    clone.header.CopyFrom(graph.header)
    clone.origin, clone.contents, clone.seed = graph.origin, graph.contents, graph.seed
    if graph.meta is not None:
        clone.meta = proto.MetaGraphDef()
        clone.meta.CopyFrom(graph.meta)
    clone.library.share(graph.library)
    nodes = clone_nodes({node: node.name for node in graph}, clone)
    for old, new in nodes.items():
        new.spelling = old.spelling
    clone.adopt(nodes.values())
    return clone
