"""Which nodes change something, as opposed to only reading state or drawing random numbers."""

from collections.abc import Iterable

from graphtool.graph.calls import call_sites, functions_under
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.node import Node

VARIABLE_READS = frozenset(
    {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp"}
)
_TABLE_READS = frozenset({"LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2"})
_HARMLESS = VARIABLE_READS | _TABLE_READS | {"NoOp", *BOUNDARY_OPS}


def has_effect(node: Node) -> bool:
    """Whether running a node matters even if nothing reads it. The functions that it may call are not looked into."""
    if node.op in _HARMLESS:
        return False
    signature = node.find_signature()
    if signature is None or not signature.output_dtypes:
        return True
    kinds = signature.spec.attr_kinds
    return signature.spec.is_stateful and "seed2" not in kinds and "shared_name" not in kinds


def leads_to_effect(node: Node) -> bool:
    """Whether a node, or any in the functions that it may call, has an effect."""
    library = node.graph.library
    nodes: Iterable[Node] = [
        node,
        *(each for name in functions_under([node], node.graph) for each in library[name].body),
    ]
    return any(has_effect(each) and not _only_calls(each) for each in nodes)


def _only_calls(node: Node) -> bool:
    sites = call_sites(node)
    return bool(sites) and all(site.role != "opaque" and site.function.name in node.graph.library for site in sites)
