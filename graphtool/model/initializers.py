"""What must run once before a model is used: its init op, and the initializers of its tables."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from graphtool import proto
from graphtool.graph.calls import callee
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import INIT_SIGNATURE, MAIN_OP_KEY, asset_files, messages
from graphtool.graph.names import split_name
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.model.resources import Resource, resource_of, resources_used, with_callees
from graphtool.model.saved_state import saver_state
from graphtool.ops.traits import PLACEHOLDERS, RESTORES, TABLE_INITIALIZERS

TABLE_INITIALIZERS_KEY = "table_initializer"
SETUP_OP = "init_all_tables"
INIT_OP_KEYS = (MAIN_OP_KEY, "legacy_init_op")


class Setup(NamedTuple):
    """Ops that run together, and the resources that they touch. No other Setup touches any of those."""

    ops: tuple[Node, ...]
    resources: frozenset[Resource]


def init_ops(graph: Graph) -> list[Node]:
    """Return what loading the model runs: its main op or, if it has none, its default initializers."""
    return main_ops(graph) or default_initializers(graph)


def main_ops(graph: Graph) -> list[Node]:
    """Return the init op that every loader runs. A model that names several is refused by them."""
    return _nodes(graph, main_op_names(graph)[1])


def main_op_names(graph: Graph) -> tuple[str | None, list[str]]:
    """Return the first of the places where loaders look for the init op that the model has, and the names there."""
    meta = graph.meta
    if meta is not None and INIT_SIGNATURE in meta.signature_def:
        outputs = meta.signature_def[INIT_SIGNATURE].outputs
        return INIT_SIGNATURE, [outputs[INIT_SIGNATURE].name] if INIT_SIGNATURE in outputs else []
    places = (key for key in INIT_OP_KEYS if meta is not None and key in meta.collection_def)
    return next(((key, _collection(meta, key)) for key in places if meta is not None), (None, []))


def default_initializers(graph: Graph) -> list[Node]:
    """Return the initializers that the collections list for tables, and for variables that are never saved."""
    if graph.meta is None:
        return []
    local = (variable.initializer_name for variable in messages(graph.meta, "local_variables"))
    return _nodes(graph, [*_collection(graph.meta, TABLE_INITIALIZERS_KEY), *local])


def _collection(meta: proto.MetaGraphDef, key: str) -> list[str]:
    return list(meta.collection_def[key].node_list.value) if key in meta.collection_def else []


def _nodes(graph: Graph, names: Iterable[str]) -> list[Node]:
    return list(filter(None, (graph.get(split_name(name)[0]) for name in names)))


def ungrouped(ops: Iterable[Node]) -> list[Node]:
    """Return the ops that do the work, in place of each NoOp that only groups them."""
    members = ancestors(ops, lambda node: node.control_inputs if node.op == "NoOp" else ())
    return [node for node in members if node.op != "NoOp"]


def independent_setups(graph: Graph, ops: Iterable[Node]) -> list[Setup]:
    """Split initializers by the resources that they touch, so that a step need run only those that concern it."""
    owners: dict[Resource, Setup] = {}
    for op in ungrouped(ops):
        touched = resources_used(graph, ancestors([op]))
        joined = {id(setup): setup for resource in touched if (setup := owners.get(resource))}.values()
        members = (*(member for setup in joined for member in setup.ops), op)
        merged = Setup(members, frozenset(touched).union(*(setup.resources for setup in joined)))
        owners.update(dict.fromkeys(merged.resources, merged))
    return list({id(setup): setup for setup in owners.values()}.values())


def all_initializers(model: Graph) -> list[Node]:
    """Return every op that may set up state: the init ops that the model names anywhere, and its initializers.

    A bare GraphDef names none, so the op with the customary name counts. So does any op or call that fills a table,
    unless the table has an initializer or is saved, and any that keeps an asset's path in a variable.
    """
    names = [name for key in INIT_OP_KEYS for name in _collection(model.meta, key)] if model.meta is not None else []
    listed = [*main_ops(model), *_nodes(model, names), *default_initializers(model)]
    listed = listed or [node for node in model if node.op == "NoOp" and node.name.rpartition("/")[2] == SETUP_OP]
    filling = [node for node in model if (node.op in TABLE_INITIALIZERS or callee(node)) and _only_fills(node)]
    covered = {*resources_used(model, ancestors(listed)), *saver_state(model)} if filling else set()
    tables = ((node, resource_of(tensor.node)) for node in reversed(filling) for tensor in node.inputs)
    unlisted = {table: node for node, table in tables if table is not None and not table.is_variable}
    keeping = [node for asset in _asset_nodes(model) for node in model.readers(asset) if node.op == "AssignVariableOp"]
    return list(dict.fromkeys([*listed, *(node for table, node in unlisted.items() if table not in covered), *keeping]))


def _asset_nodes(graph: Graph) -> list[Node]:
    return _nodes(graph, (asset.tensor_info.name for asset in asset_files(graph.meta))) if graph.meta else []


def _only_fills(node: Node) -> bool:
    """Whether a node fills a table from the model's own constants and assets, not from a feed or a checkpoint."""
    graph, sources = node.graph, (resource_of(tensor.node) for tensor in node.inputs)
    if all(resource is None or resource.is_variable for resource in sources):
        return False
    needed = ancestors([node])
    ops = {each.op for each in with_callees(graph, needed)}
    assets = _asset_nodes(graph)
    is_fed = any(each.op in PLACEHOLDERS and not each.inputs and each not in assets for each in needed)
    return not (ops.isdisjoint(TABLE_INITIALIZERS) or is_fed) and ops.isdisjoint(RESTORES)


def table_setup(graph: Graph, needed: Collection[Node]) -> list[Node]:
    """Return the ops that fill the tables that the needed nodes use, and the NoOps that group just those."""
    tables = {resource for resource in resources_used(graph, needed) if not resource.is_variable}
    setups = independent_setups(graph, all_initializers(graph)) if tables else []
    ops = {op: None for setup in setups if not tables.isdisjoint(setup.resources) for op in setup.ops}
    groups = (node for op in ops for node in graph.readers(op) if node.op == "NoOp")
    return [*ops, *(group for group in dict.fromkeys(groups) if ops.keys() >= set(group.control_inputs))]


def run_on_load(graph: Graph, ops: Iterable[Node]) -> None:
    """Make these ops all that loading the model runs, through one init op in the place that its loaders look."""
    graph.meta = meta = graph.meta or proto.MetaGraphDef()
    members = list(dict.fromkeys(ops))
    if len(members) > 1 or (members and members[0].op != "NoOp"):
        members = [graph.add_node(graph.unique_name(SETUP_OP), "NoOp", control_inputs=members)]
    meta.signature_def.pop(INIT_SIGNATURE, None)
    for key in INIT_OP_KEYS:
        meta.collection_def.pop(key, None)
    for main in members:
        meta.collection_def[MAIN_OP_KEY].node_list.value.append(main.name)
        if meta.HasField("object_graph_def"):  # Without one, `tf.saved_model.load` takes this for a real signature.
            meta.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name = main.name
