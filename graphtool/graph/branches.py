"""Which nodes lie in a branch of a v1 conditional."""

from collections.abc import Callable, Iterable
from functools import cache

from graphtool.graph.node import Node, Output
from graphtool.ops.traits import MERGES, NEXT_ITERATIONS, SWITCHES


def predicate_of(node: Node) -> Output | None:
    """Return what chooses the branch, if the node is the Switch of a conditional, and not of a loop."""
    is_conditional = node.op in SWITCHES and len(node.inputs) == 2 and node.inputs[1].node.op != "LoopCond"
    return node.inputs[1] if is_conditional else None


def branch_depths(order: Iterable[Node], value_of: Callable[[Output], float | None]) -> dict[Node, int]:
    """Return how many branches each node is in, not counting those that `value_of` their predicate says are taken."""
    value_of = cache(value_of)
    depths: dict[Node, int] = {}

    def depth_of(output: Output) -> int:
        predicate = predicate_of(output.node)
        return depths.get(output.node, 0) + (predicate is not None and value_of(predicate) != output.port)

    for node in order:
        depth = 0
        if node.op in MERGES:
            inherited = [*map(depth_of, node.inputs)]
            if any(output.node.op in NEXT_ITERATIONS for output in node.inputs):
                depth = max(inherited)
            elif all(inherited):
                depth = max(inherited, default=1) - 1
        else:
            for output in node.inputs:
                if output.node.op in SWITCHES or depths.get(output.node):
                    depth = max(depth, depth_of(output))
            for source in node.control_inputs:
                depth = max(depth, depths.get(source, 0))
        depths[node] = depth
    return depths
