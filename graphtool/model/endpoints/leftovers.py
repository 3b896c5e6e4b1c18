"""What nothing reads, and yet is no result: libraries build more than a model uses."""

from collections.abc import Collection, Iterator
from itertools import accumulate

from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.endpoints.dataflow import Dataflow, is_named, scope_of
from graphtool.model.endpoints.losses import PROBABILITIES
from graphtool.ops import traits

_DECISIONS = PROBABILITIES | {"ArgMax", "TopKV2"}
_SCOPES_LOOKED_AT = 8


def spare_results(flow: Dataflow, ends: Collection[Node]) -> set[Node]:
    """Return the ends that are a loop's or a branch's other results, where the model goes on with one of them."""

    def giver(node: Node) -> str | Node | None:
        if node.op in traits.EXITS:
            return scope_of(node)
        source = node.inputs[0].node if node.op == "Identity" and node.inputs and not is_named(node) else None
        return source if source is not None and (source.op in traits.IFS or source.op in traits.WHILES) else None

    givers = {node: each for node in ends if (each := giver(node)) is not None}
    used = {giver(node) for node in flow.graph if node not in givers and flow.graph.readers(node)} if givers else set()
    spare = {node for node, each in givers.items() if each in used}
    return spare | {node for node in givers if _is_counter(node, flow)}


def _is_counter(result: Node, flow: Dataflow) -> bool:
    """Whether a result of a v2 loop on fed data began as a constant integer."""
    loop, port = result.inputs[0] if result.inputs else (result, 0)
    if loop.op not in traits.WHILES or loop not in flow.fed or port >= len(loop.inputs):
        return False
    start = loop.inputs[port]
    return start.dtype.is_integer and start.node not in flow.fed and any(not x.dtype.is_integer for x in loop.inputs)


def dead_ends(flow: Dataflow, ends: Collection[Node]) -> set[Node]:
    """Return the unnamed ends inside a scope that hands its data on to a later layer, such as an RNN's last state."""
    candidates = [node for node in ends if "/" in node.name and node.op not in _DECISIONS and not is_named(node)]
    if not candidates or len(ends) == 1:
        return set()
    crossings = {
        (scope_of(tensor.node), scope_of(node))
        for node in (*flow.before_layers, *flow.layers)
        if node not in flow.auxiliary.gradients
        for tensor in node.inputs
        if tensor.node in flow.before_layers and tensor.node.inputs
    }
    left = {scope for start, end in crossings for scope in _scopes(start) if not f"{end}/".startswith(f"{scope}/")}
    return {node for node in candidates if not left.isdisjoint(_scopes(scope_of(node)))}


def bookkeeping(flow: Dataflow, unfed: Collection[Node]) -> set[Node]:
    """Return those of these ends that are sums on shapes or on a step counter.

    An Identity outside all scopes is how an exporter marks a result, such as a count of detections.
    """
    counts = [node for node in unfed if _gives_only_integers(node)]
    needed = ancestors(counts)
    sizes = descendants((node for node in needed if node.op in traits.SHAPE_READERS), needed)
    steps = descendants((node for node in needed if node.op in traits.VARIABLES), needed)
    return {
        node for node in counts if ((node.op != "Identity" or "/" in node.name) if node in sizes else node in steps)
    }


def _gives_only_integers(node: Node) -> bool:
    signature = node.find_signature()
    return signature is not None and all(dtype.kind in ("int", "bool") for dtype in signature.output_dtypes)


def _scopes(path: str) -> Iterator[str]:
    return accumulate(path.split("/")[:_SCOPES_LOOKED_AT] if path else (), "{}/{}".format)
