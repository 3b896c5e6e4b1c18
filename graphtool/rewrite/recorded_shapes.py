"""Bringing `_output_shapes`, and the other shapes that a file records, up to date."""

from collections.abc import Collection, Iterable

from graphtool.graph.calls import called_functions, callers_in, functions_above
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.traversal import descendants
from graphtool.inference.engine import Inference
from graphtool.inference.hints import HINTS
from graphtool.ops.facts import Fact
from graphtool.ops.traits import CASES, IFS, WHILES
from graphtool.tensors.shapes import shape_to_proto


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


def forget_shapes_after(graph: Graph, changed: Collection[Node]) -> dict[Node, None]:
    """Drop the shapes that functions record downstream of these nodes, and return the top-level nodes there.

    A body has no shapes of its own to refresh them from. Its arguments keep theirs unless a change comes before them.
    """
    functions = functions_above(graph, {name for node in changed if (name := node.graph.function_name)})
    bodies = [graph, *(graph.library[name].body for name in graph.library.in_order(functions))] if functions else []
    callers = (node for body in bodies for node in callers_in(body))
    callers = (node for node in callers if any(each.name in functions for each in called_functions(node)))
    downstream = descendants([*changed, *callers])
    for node in downstream:
        if node.graph is not graph and HINTS in node.attrs.entries:
            node.graph.update_node(node, attrs=node.attrs.without(HINTS))
    edited = set(changed)  # A loop is fed its own results.
    fed_anew = [n for n in downstream if n in edited or n.op in WHILES or any(x.node in downstream for x in n.inputs)]
    _forget_declared_shapes(downstream)
    _forget_traced_shapes(graph, fed_anew)
    _forget_result_shapes(graph, functions)
    return {node: None for node in downstream if node.graph is graph}


def have_one_shape(old: Fact, new: Fact) -> bool:
    """Whether all shapes that follow from one tensor follow from the other too. A value may itself be a shape."""
    if old.dims is None or (old.dims, old.handle) != (new.dims, new.handle) or old.dtype.kind == "variant":
        return False
    return old.value is None and not (old.dtype.is_integer and len(old.dims) < 2)


def _forget_result_shapes(graph: Graph, functions: Iterable[str]) -> None:
    """Clear the shapes that are recorded for these functions' results.

    The object graph has its own record of what each traced function returns.
    """
    traces = graph.meta.object_graph_def.concrete_functions if graph.meta is not None else None
    pending = [traces[name].output_signature for name in functions if name in traces] if traces else []
    for value in pending:  # It grows while it is read.
        if value.HasField("tensor_spec_value"):
            value.tensor_spec_value.shape.CopyFrom(shape_to_proto(None))
        pending += [*value.list_value.values, *value.tuple_value.values, *value.dict_value.fields.values()]
        pending += (pair.value for pair in value.named_tuple_value.values)


def _forget_traced_shapes(graph: Graph, callers: Collection[Node]) -> None:
    for name in graph.library.used_by(callers):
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
