"""Bringing `_output_shapes`, and the other shapes that a file records, up to date."""

from collections.abc import Collection, Iterable

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.routing import CASES, IFS, WHILES
from graphtool.inference.engine import Inference
from graphtool.inference.hints import HINTS


def refresh_shapes(graph: Graph, nodes: Collection[Node]) -> tuple[Inference, list[Node]]:
    """Record anew the shapes of those nodes that have any. Return the inference, and the nodes whose shapes differ."""
    recorded = {node: node.attrs for node in nodes if HINTS in node.attrs.entries}
    for node, attrs in recorded.items():
        graph.update_node(node, attrs=attrs.without(HINTS))
    inference = Inference(graph).cover(recorded)
    shapes = {node: tuple(fact.dims for fact in inference.facts(node)) for node in recorded if node.find_signature()}
    for node, dims in shapes.items():
        is_same = recorded[node].get(HINTS) == dims
        graph.update_node(node, attrs=recorded[node] if is_same else node.attrs.updated({HINTS: dims}))
    return inference, [node for node, attrs in recorded.items() if node.attrs is not attrs]


def forget_shapes_in_functions(graph: Graph, callers: Collection[Node], changed: Iterable[str] = ()) -> None:
    """Drop the shapes that were traced into what these nodes call: a body has none of its own to refresh them from."""
    _forget_declared_shapes(callers)
    for name in dict.fromkeys([*graph.library.used_by(callers), *changed]):
        function = graph.library[name]
        function.header.attr.pop("_input_shapes", None)
        for index, extra in function.header.arg_attr.items():
            if index < len(function.arguments) and function.arguments[index].attrs["T"].kind != "resource":
                extra.attr.pop(HINTS, None)
        for node in function.body:
            function.body.update_node(node, attrs=node.attrs.without(HINTS))
        _forget_declared_shapes(function.body)


def _forget_declared_shapes(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if (node.op in IFS or node.op in CASES or node.op in WHILES) and node.attrs.get("output_shapes"):
            unknown = {"output_shapes": [None] * len(node.attrs["output_shapes"])}
            node.graph.update_node(node, attrs=node.attrs.updated(unknown, {"output_shapes": "list(shape)"}))
