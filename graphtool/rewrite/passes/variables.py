"""Dropping the variables that serving does not read, such as an optimizer's."""

from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.initializers import main_ops, table_setup
from graphtool.model.resources import resource_of, resources_used
from graphtool.model.signatures import served_nodes
from graphtool.model.state import detach_state, drop_unused_values
from graphtool.rewrite.draft import Draft


def drop_unused_variables(draft: Draft, outputs: list[Node]) -> None:
    """Remove each variable that neither the outputs, a signature nor the init op uses, and all that depends on it."""
    graph = draft.graph
    needed = ancestors([*outputs, *served_nodes(graph), *main_ops(graph)])
    used = resources_used(graph, ancestors([*needed, *table_setup(graph, needed)]))
    unused = [node for node in graph if (key := resource_of(node)) and key.is_variable and key not in used]
    if not unused:
        return
    detach_state(graph)
    removed = descendants(unused)
    for group in [node for node in removed if node.op == "NoOp" and node.name.rpartition("/")[2].startswith("init")]:
        graph.update_node(group, control_inputs=[node for node in group.control_inputs if node not in removed])
    removed = descendants(unused)
    sources = [source for node in removed for source in node.sources() if source not in removed]
    graph.remove_nodes(removed)
    candidates = ancestors(sources, done=needed)
    live = ancestors(node for node in graph if node not in candidates or resource_of(node))
    graph.remove_nodes(node for node in candidates if node not in live)
    drop_unused_values(graph)
    draft.note("dropped unused variables", *(node.name for node in unused))
