"""Which nodes a copy duplicates, and which it shares with the original."""

from collections.abc import Iterable, Sequence
from functools import cache

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.frames import Frame, Frames
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, illegal_cycles, reachable
from graphtool.ops.traits import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, PLACEHOLDERS, STEP_RESOURCES, VARIABLES
from graphtool.splice.replacements import Replacements


@cache
def is_shared(op: str) -> bool:
    """Placeholders, variables, tables and queues have an identity that a copy must keep."""
    return op in PLACEHOLDERS or op in VARIABLES or "HashTable" in op or "Queue" in op


def select_nodes(roots: Sequence[Node], swaps: Replacements, *, copy_swapped: bool, minimal: bool) -> list[Node]:
    """Return the nodes to copy, each after its sources. Raises GraphError if the copies would form a cycle."""

    @cache
    def copied_sources(node: Node) -> list[Node]:
        sources = swaps.kept_sources(node) + swaps.new_sources(node) if copy_swapped else swaps.kept_sources(node)
        for source in sources:
            if is_shared(source.op):
                return [source for source in sources if not is_shared(source.op)]
        return sources

    def waits_for(node: Node) -> list[Node]:
        sources = copied_sources(node)
        return [source for source in sources if source.op not in NEXT_ITERATIONS] if node.op in MERGES else sources

    nodes = list(ancestors([root for root in roots if not is_shared(root.op)], copied_sources))
    for cycle in illegal_cycles(nodes, waits_for):
        members = set(cycle)
        if news := {new.name for node in cycle for new in swaps.new_sources(node) if new in members and copy_swapped}:
            message = f"cannot copy the replacement {listing(sorted(news))}: it depends on the tensor that it replaces"
            raise GraphError("cycle", message, hint="without `copy_swapped=`, the copies read the replacement itself")
        raise GraphError("cycle", f"these nodes are in a cycle: {listing(n.name for n in cycle)}", cycle[0].location)
    if not minimal:
        return nodes
    affected = _affected(nodes, swaps)
    return [node for node in nodes if node in affected]


def _affected(nodes: Sequence[Node], swaps: Replacements) -> dict[Node, None]:
    """Return what depends on a swap, and with it what cannot be half shared: a loop, or a TensorArray and its uses."""
    loops = _outermost_loops(nodes)
    members: dict[Frame, list[Node]] = {}
    for node, loop in loops.items():
        members.setdefault(loop, []).append(node)

    def drawn_in(node: Node) -> Iterable[Node]:
        loop = members.pop(loops[node], ()) if node in loops else ()
        readers, resources = node.graph.readers(node), _step_resources(node, swaps)
        return [*readers, *loop, *resources] if loop or resources else readers

    return reachable(filter(swaps.new_sources, nodes), drawn_in, set(nodes))


def _outermost_loops(nodes: Sequence[Node]) -> dict[Node, Frame]:
    if not any(node.op in ENTERS for node in nodes):
        return {}
    frames = Frames(ancestors(nodes)).of
    loops = {}
    for node in nodes:
        frame = frames.get(node.inputs[0].node if node.op in EXITS and node.inputs else node)
        while frame is not None and frame.parent is not None:
            loops[node], frame = frame, frame.parent
    return loops


def _step_resources(node: Node, swaps: Replacements) -> Sequence[Node]:
    """Return the node that creates the TensorArray or stack that a node uses, if it uses one."""
    if not node.op.startswith(("TensorArray", "Stack")) or not node.inputs:
        return ()
    handle: Output = node.inputs[0]
    for _ in range(len(node.graph)):  # Bounded, as a malformed graph may pass a handle round in a circle.
        if handle in swaps.tensors or handle.node.op in STEP_RESOURCES or not handle.node.inputs:
            break
        handle = handle.node.inputs[0]
    return [handle.node] if handle not in swaps.tensors and handle.node.op in STEP_RESOURCES else ()
