"""Removing the marks that demand an XLA compiler."""

from graphtool.diagnostics import listing
from graphtool.graph.library import all_graphs
from graphtool.graph.xla import xla_marks
from graphtool.model.names import label
from graphtool.rewrite.draft import Draft


def remove_xla_marks(draft: Draft) -> None:
    """Clear the marks of nodes and functions, and the objects' own, from which Python would set them again."""
    graph = draft.graph
    for attr, function_name, node_name in list(xla_marks(graph)):
        body = graph if function_name is None else graph.library[function_name].body
        if node_name is not None:
            node = body[node_name]
            body.update_node(node, attrs=node.attrs.without(attr))
            draft.note("cleared XLA marks", label(node))
        elif function_name is not None:
            function = graph.library[function_name]
            del function.header.attr[attr]
            # `jit_compile` sets this too, and TensorFlow Lite cannot convert a call that stays a call.
            function.header.attr.pop("_noinline", None)
            body.update_node(function.effects)  # A function is encoded anew only after its body has changed.
            draft.note("cleared XLA marks", function_name)
    for item in graph.meta.object_graph_def.nodes if graph.meta is not None else ():
        for spec in (item.function.function_spec, item.bare_concrete_function.function_spec):
            if spec.jit_compile:
                spec.ClearField("jit_compile")
    if ops := sorted({node.op for body in all_graphs(graph) for node in body if node.op.startswith("Xla")}):
        draft.warn("needs-xla", f"the model still needs XLA, for its ops {listing(ops)}")
