"""Clearing device pins, for both editing and freezing."""

from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node


def remove_devices(graph: Graph) -> list[Node]:
    """Clear every device pin in place, in functions too, and return the nodes that had one."""
    pinned = [node for body in all_graphs(graph) for node in body if node.device]
    for node in pinned:
        node.graph.update_node(node, device="")
    return pinned
