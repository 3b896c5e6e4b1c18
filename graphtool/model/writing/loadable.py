"""Making a model one that every loader serves alike.

Edits change the top-level graph and the signatures. The init op, the saver, the checkpoint's keys and the object graph
follow from those, and are brought up to date here. What still fits is left as it is.
"""

from collections.abc import Iterable
from typing import NamedTuple

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, Severity, listing, loss, plural
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import INIT_SIGNATURE
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model import assets, faults, initializers
from graphtool.model.companions import has_siblings
from graphtool.model.object_graph.traces import has_objects, lost_functions, remember, review
from graphtool.model.object_graph.updates import update_objects
from graphtool.model.resources import add_read, resources_used, used_aliases
from graphtool.model.saved_state import listed_variables
from graphtool.model.signature_ends import make_inputs_feedable, make_outputs_fetchable, order_variable_outputs
from graphtool.model.signatures import (
    changed_keys,
    served_nodes,
    signature_keys,
)
from graphtool.model.writing.checkpoint_plan import CheckpointPlan
from graphtool.model.writing.saver import saver_ops


class Loadable(NamedTuple):
    graph: Graph
    changes: dict[str, list[str]]  # What was done, and to what.
    warnings: list[Diagnostic]

    def note(self, change: str, names: Iterable[str]) -> None:
        if listed := list(names):
            self.changes.setdefault(change, []).extend(listed)


def loadable(original: Graph, *, as_saved_model: bool = True) -> Loadable:
    """Return a copy of the model that every loader serves alike. Raises GraphError if its files do not allow that.

    For a .meta file, which no server loads, only the saver and any object graph are brought up to date.
    """
    result = Loadable(graph := original.clone(), {}, [])
    graph.meta = graph.meta or proto.MetaGraphDef()
    review(graph)
    plan = CheckpointPlan(graph, is_required=as_saved_model and (bool(signature_keys(graph)) or has_objects(graph)))
    if as_saved_model:
        _refuse([*faults.dangling_names(graph, set()), *faults.unfed_inputs(graph)])
        result.note("put an Identity behind the outputs", make_outputs_fetchable(graph))
        order_variable_outputs(graph)
        make_inputs_feedable(graph)
        _complete_init_op(result, plan)
        _require_values(graph, plan)
        _bundle_files(result)
    # With several meta graphs, TensorFlow ignores any object graph.
    if not has_siblings(graph) and not _needs_its_original_objects(graph):
        update = update_objects(graph, plan, may_add=as_saved_model)
        result.note("rewrote", ["the object graph"] if update.is_changed else [])
        result.warnings.extend([lost_functions(update.lost_functions)] if update.lost_functions else [])
    if as_saved_model and not has_objects(graph):
        _suit_version_1(result, plan)
    # Where no checkpoint came with the model, whoever has one still needs the old saver.
    if (plan.weights is not None or plan.is_required) and not plan.saver_fits():
        plan.replace_saver()
        result.note("rewrote", ["the saver"])
    plan.adopt()
    graph.contents = graph.contents._replace(stale=frozenset(), loaded=None)
    remember(graph)
    if as_saved_model:
        _refuse([fault for fault in faults.loading_faults(graph) if fault.severity is Severity.ERROR])
    return result


def _refuse(found: list[Diagnostic]) -> None:
    if found:
        raise GraphError.of(found)


def _needs_its_original_objects(graph: Graph) -> bool:
    """Whether the model must keep its objects, for an anonymous table.

    No others keep an anonymous table between calls. Raises GraphError if they no longer serve the signatures.
    """
    found = list(faults.fleeting_tables(graph)) if has_objects(graph) else []
    if graph.contents.stale or changed_keys(graph):
        _refuse([fault._replace(severity=Severity.ERROR) for fault in found])
    return bool(found)


def _complete_init_op(result: Loadable, plan: CheckpointPlan) -> None:
    """Make the init op run all the setup that the signatures need.

    It is all that a server runs before it takes calls.
    """
    graph = result.graph
    (place, names), main = initializers.main_op_names(graph), initializers.main_ops(graph)
    if len(names) > 1:  # Nothing feeds the saver's file name then, and the loader has restored already.
        main = [op for op in main if op not in saver_ops(graph)]
    loading = ancestors(main)
    wanted = resources_used(graph, served_nodes(graph)).keys() - resources_used(graph, loading) - plan.saved.keys()
    setups = initializers.independent_setups(graph, initializers.all_initializers(graph)) if wanted else []
    missing = [op for setup in setups if setup.resources & wanted for op in setup.ops if op not in loading]
    if missing or (place is not None and len(names) != 1):
        initializers.run_on_load(graph, [*main, *missing])
        result.note("rewrote", ["the init op"])


def _require_values(graph: Graph, plan: CheckpointPlan) -> None:
    weights, served = plan.weights, served_nodes(graph)
    unset = faults.unset_state(graph, served, ancestors(initializers.main_ops(graph)))
    lacking = [resource for resource in unset if resource not in plan.saved]
    keyed = [resource for resource in lacking if weights is not None and resource in weights.state]
    found = weights.faults(keyed) if weights is not None else []
    lost = resources_used(graph, served).keys() & (
        key for key, each in graph.contents.saved.items() if not each.tensors
    )
    names = [unset[resource].name for resource in lacking if resource.is_variable and resource not in keyed]
    if names := [*names, *(resource.name for resource in lost)]:
        message = f"the signatures read {plural(len(names), 'variable')} without a value: {listing(names, 5)}"
        hint = "give their checkpoint to `use_checkpoint`, or keep it beside the model's .meta file"
        found.append(Diagnostic("missing-variables", message, hint=hint))
    _refuse(found)


def _bundle_files(result: Loadable) -> None:
    graph = result.graph
    assert graph.meta is not None
    try:
        names = assets.bundle_table_files(graph, [*ancestors(initializers.init_ops(graph)), *served_nodes(graph)])
    except GraphError as error:
        if signature_keys(graph):
            raise
        names = []
        result.warnings.extend(loss(fault.message, fault.hint) for fault in error.diagnostics)
    if names:
        message = f"tables are filled from files beside the model, which are now its assets: {listing(names, 10)}"
        result.warnings.append(Diagnostic("file-op", message, severity=Severity.WARNING))
    result.note("bundled as assets", names)
    result.note("kept the paths of assets for the signatures", assets.keep_paths_for_signatures(graph))
    if graph.meta.asset_file_def:
        assets.list_assets_once(graph.meta)


def _suit_version_1(result: Loadable, plan: CheckpointPlan) -> None:
    """Adapt a model without objects to the Python loader.

    Without an object graph, `tf.saved_model.load` imports the top-level graph in a way of its own.
    """
    graph = result.graph
    assert graph.meta is not None
    if INIT_SIGNATURE in graph.meta.signature_def:  # It would take that for a signature to offer.
        initializers.run_on_load(graph, initializers.main_ops(graph))
        result.note("rewrote", ["the init op"])
    # It makes a resource of each node, whatever their shared names say.
    moved = used_aliases(graph)
    graph.redirect({Output(old): Output(new) for old, new in moved.items()})
    result.note("merged aliases of variables and tables", (node.name for node in moved))
    listed = listed_variables(graph, "variables")
    for resource, state in plan.saved.items() if signature_keys(graph) else ():
        if state.node.op == "VarHandleOp" and resource not in listed:
            _list_variable(state.node, graph.meta, is_trainable=resource in plan.trainable)


def _list_variable(handle: Node, meta: proto.MetaGraphDef, *, is_trainable: bool) -> None:
    """Enter a variable in the collections. They demand an initializer, so it gets one that changes nothing."""
    graph, attrs = handle.graph, {"dtype": handle.attrs["dtype"]}
    read = add_read(Output(handle), f"{handle.name}/Read")
    keep = graph.add_node(graph.unique_name(f"{handle.name}/Keep"), "AssignVariableOp", [Output(handle), read], attrs)
    names = {"variable_name": Output(handle).name, "initializer_name": keep.name, "snapshot_name": read.name}
    entry = proto.VariableDef(**names, is_resource=True, trainable=is_trainable).SerializeToString()
    for key in ("variables", "trainable_variables") if is_trainable else ("variables",):
        meta.collection_def[key].bytes_list.value.append(entry)
