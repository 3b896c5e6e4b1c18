"""Which nodes lie in a branch of a v1 conditional."""

from collections.abc import Callable, Iterable

from graphtool.graph.node import Node, Output
from graphtool.ops.traits import MERGES, NEXT_ITERATIONS, SWITCHES


def predicate_of(node: Node) -> Output | None:
    """Return what chooses the branch, if the node is the Switch of a conditional, and not of a loop."""
    is_conditional = node.op in SWITCHES and len(node.inputs) == 2 and node.inputs[1].node.op != "LoopCond"
    return node.inputs[1] if is_conditional else None


def branch_depths(order: Iterable[Node], value_of: Callable[[Output], float | None]) -> dict[Node, int]:
    """Return how many branches each node is in, not counting those that `value_of` their predicate says are taken."""

    def opens_branch(output: Output) -> bool:
        predicate = predicate_of(output.node)
        return predicate is not None and value_of(predicate) != output.port

    depths: dict[Node, int] = {}
    for node in order:
        inherited = [depths.get(output.node, 0) + opens_branch(output) for output in node.inputs]
        if node.op not in MERGES:
            depths[node] = max((*inherited, *(depths.get(source, 0) for source in node.control_inputs)), default=0)
        elif any(output.node.op in NEXT_ITERATIONS for output in node.inputs):
            depths[node] = max(inherited)
        else:
            depths[node] = max(max(inherited, default=0) - 1, 0) if all(inherited) else 0
    return depths
