"""What must run once before a model is used: its init op, table initializers and the assets that they read."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, Location
from graphtool.graph.graph import Graph
from graphtool.graph.mentions import tensor_names
from graphtool.graph.meta_collections import INIT_SIGNATURE, MAIN_OP_KEY, asset_files, messages
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.resources import Resource, resource_of, resources_used
from graphtool.model.saved_state import TABLE_IMPORTS, saver_state

TABLE_INITIALIZERS_KEY = "table_initializer"
SETUP_OP = "init_all_tables"
_TABLE_INITIALIZERS = TABLE_IMPORTS | {
    f"InitializeTable{source}{version}" for source in ("", "FromTextFile") for version in ("", "V2")
}


class Setup(NamedTuple):
    """Ops that run together, and the resources that they touch. No other Setup touches any of those."""

    ops: tuple[Node, ...]
    resources: frozenset[Resource]


def init_ops(graph: Graph) -> list[Node]:
    """Return what loading the model runs: its main op or, for a SavedModel that has none, its default initializers."""
    is_saved_model = graph.origin is not None and graph.origin.format == "savedmodel"
    return _main_ops(graph) or (default_initializers(graph) if is_saved_model else [])


def _main_ops(graph: Graph) -> list[Node]:
    meta = graph.meta
    if meta is None:
        return []
    outputs = meta.signature_def[INIT_SIGNATURE].outputs.values() if INIT_SIGNATURE in meta.signature_def else ()
    names = [name for info in outputs for name in tensor_names(info)]
    return _nodes(graph, names or _collection(meta, MAIN_OP_KEY) or _collection(meta, "legacy_init_op"))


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
    """A bare GraphDef lists none, so the op with the customary name counts.

    So does any op that fills a table, unless the table has an initializer or is saved.
    """
    listed = [*init_ops(model), *default_initializers(model)]
    listed = listed or [node for node in model if node.op == "NoOp" and node.name.rpartition("/")[2] == SETUP_OP]
    filling = [node for node in model if node.op in _TABLE_INITIALIZERS and node.inputs]
    covered = {*resources_used(model, ancestors(listed)), *saver_state(model)} if filling else set()
    unlisted = {table: node for node in reversed(filling) if (table := resource_of(node.inputs[0].node))}
    return [*listed, *(node for table, node in unlisted.items() if table not in covered)]


def table_setup(graph: Graph, needed: Collection[Node]) -> list[Node]:
    """Return the ops that fill the tables that the needed nodes use, and the NoOps that group just those."""
    tables = {resource for resource in resources_used(graph, needed) if not resource.is_variable}
    setups = independent_setups(graph, all_initializers(graph)) if tables else []
    ops = {op: None for setup in setups if not tables.isdisjoint(setup.resources) for op in setup.ops}
    groups = (node for op in ops for node in graph.readers(op) if node.op == "NoOp")
    return [*ops, *(group for group in dict.fromkeys(groups) if ops.keys() >= set(group.control_inputs))]


def fill_tables_on_load(graph: Graph, needed: Collection[Node]) -> None:
    """Have the main op fill the tables of the needed nodes. It is all that a server runs before it takes calls."""
    assert graph.meta is not None
    main = _main_ops(graph)
    done = ancestors(main)
    missing = [op for op in table_setup(graph, needed) if op not in done]
    if missing and INIT_SIGNATURE not in graph.meta.signature_def:
        ops = [*(main or default_initializers(graph)), *missing]
        setup = graph.add_node(graph.unique_name(SETUP_OP), "NoOp", control_inputs=list(dict.fromkeys(ops)))
        graph.meta.collection_def[MAIN_OP_KEY].node_list.value[:] = [setup.name]


def asset_paths(graph: Graph) -> dict[Output, Path]:
    """Return the absolute path to feed to each of a SavedModel's asset tensors, whether the file is there or not.

    Raises GraphError with every asset whose path, or a link on it, leaves the model's folder.
    """
    if faults := list(asset_faults(graph)):
        raise GraphError.of(faults)
    return {
        graph.output(asset.tensor_info.name): path
        for asset, path, _ in _assets(graph)
        if split_name(asset.tensor_info.name)[0] in graph
    }


def asset_faults(graph: Graph) -> Iterator[Diagnostic]:
    for asset, path, folder in _assets(graph):
        # On Windows, resolving a path on another machine's share would already call that machine.
        if (
            "\0" in asset.filename
            or path.drive != folder.drive
            or not Path(os.path.realpath(path)).is_relative_to(folder)
        ):
            message = f"the asset path {asset.filename!r} leaves the model's folder"
            hint = "an asset must be a file in assets/; replace a link with what it points to, as `cp -rL` does"
            yield Diagnostic("unsafe-path", message, Location(file=str(folder)), hint)


def _assets(graph: Graph) -> Iterator[tuple[proto.AssetFileDef, Path, Path]]:
    origin = graph.origin
    if graph.meta is not None and origin is not None and origin.path is not None and origin.format == "savedmodel":
        folder = origin.path.parent.resolve()
        yield from ((asset, folder / "assets" / asset.filename, folder) for asset in asset_files(graph.meta))
