"""Deciding what becomes of a model's object graph: it stays, is amended, is written anew, or cannot be had."""

from collections.abc import Collection
from typing import NamedTuple

from graphtool.graph.graph import Graph
from graphtool.model import assets, initializers
from graphtool.model.idle_functions import drop_functions
from graphtool.model.object_graph.bindings import Bindings, keywords_of, python_name
from graphtool.model.object_graph.functions import Tracer
from graphtool.model.object_graph.reader import needs_of, own_functions, reachable_objects, signature_objects, traces_of
from graphtool.model.object_graph.traces import EVERY_TRACE, has_objects
from graphtool.model.object_graph.writer import ObjectWriter, forget_keras
from graphtool.model.resources import resources_used
from graphtool.model.signatures import SignatureTensors, find_output, keyword_inputs, signature_keys
from graphtool.model.state import present_weights
from graphtool.model.writing.checkpoint_plan import CheckpointPlan


class ObjectUpdate(NamedTuple):
    is_changed: bool = False
    lost_functions: Collection[str] = ()  # The names of the objects' own functions that had to go.


def update_objects(graph: Graph, plan: CheckpointPlan, *, may_add: bool) -> ObjectUpdate:
    """Make the object graph serve the signatures. With `may_add`, a model with resource variables always gets one.

    Where functions cannot hold the signatures, as with ref variables, the model is left without an object graph.
    """
    had_objects, bindings = has_objects(graph), Bindings(graph, plan.weights)
    functions = own_functions(bindings.objects)
    if had_objects and (gone := _stale_objects(bindings, plan)) is not None:
        offered = signature_objects(bindings.objects)
        keys = signature_keys(graph)
        missing = [key for key in keys if offered.get(key) in gone or not bindings.serves_the_same(key)]
        replaced = {number for key, number in offered.items() if key in missing or key not in keys}
        if not (gone or missing or replaced or bindings.unfilled_tables()) and (
            plan.objects is not None or not may_add
        ):
            if graph.contents.is_recomputed:
                forget_keras(bindings.objects)
            return ObjectUpdate()
        if not _was_loaded_stale(graph) and _write(bindings, plan, gone, replaced, missing):
            return ObjectUpdate(True, [name for number, name in functions.items() if number in gone])
    if had_objects:
        _drop_objects(graph)
    has_variables = any(state.node.op == "VarHandleOp" for state in plan.saved.values())
    is_wanted = may_add and (
        had_objects or bool(keyword_inputs(graph)) or (has_variables and bool(signature_keys(graph)))
    )
    is_written = is_wanted and _write(Bindings(graph, None), plan, set(), set(), signature_keys(graph))
    return ObjectUpdate(had_objects or is_written, list(functions.values()))


def _stale_objects(bindings: Bindings, plan: CheckpointPlan) -> set[int] | None:
    """Return the objects that must go, with those that need them; None if that is all."""
    objects, stale = bindings.objects, bindings.graph.contents.stale
    has_variables = any(item.HasField("variable") for item in objects.nodes)
    if EVERY_TRACE in stale or (plan.weights is not None and plan.objects is None and has_variables):
        return None
    gone = [number for number in own_functions(objects) if not stale.isdisjoint(traces_of(objects.nodes[number]))]
    gone += [number for number, _ in bindings.unloadable()]
    if plan.weights is None and plan.is_required:
        gone += [number for number, item in enumerate(objects.nodes) if item.HasField("variable")]
    if not gone:
        return set()
    import networkx

    needed_by: networkx.DiGraph[int] = networkx.DiGraph()
    needed_by.add_nodes_from(gone)
    needed_by.add_edges_from((need, each) for each in reachable_objects(objects) for need in needs_of(objects, each))
    dependents = {number for layer in networkx.bfs_layers(needed_by, gone) for number in layer}
    return None if 0 in dependents else dependents


def _was_loaded_stale(graph: Graph) -> bool:
    """Whether the file's objects served another model already, as when some other tool edited its top level."""
    loaded = graph.contents.loaded
    if loaded is None:
        return False
    is_current = loaded.origin is not None and graph.origin is not None and loaded.origin.stamps == graph.origin.stamps
    bindings = Bindings(loaded, present_weights(loaded) if is_current else None)  # It may have been saved in place.
    offered = signature_objects(bindings.objects)
    return any(key in offered and bindings.serves_the_same(key) is False for key in signature_keys(loaded))


def _write(bindings: Bindings, plan: CheckpointPlan, gone: set[int], replaced: set[int], keys: list[str]) -> bool:
    """Remove objects, and add these signatures with all that they need. Returns False, unchanged, if it cannot."""
    graph = bindings.graph
    assert graph.meta is not None
    known = {resource for number, resource in bindings.resources.items() if number not in gone}
    tracer = Tracer(graph, known)
    keepers = assets.path_keepers(graph)  # A function is given an asset's path itself.
    ops = [op for op in initializers.ungrouped(initializers.main_ops(graph)) if op not in keepers]
    setups = [each for each in initializers.independent_setups(graph, ops) if not bindings.initializes(each, gone)]
    nodes = tracer.body([], ops=[op for setup in setups for op in setup.ops])
    nodes += [state.node for resource, state in plan.saved.items() if resource not in known]
    for signature in (SignatureTensors(graph, key) for key in keys):
        inputs = [find_output(graph, name) for name in signature.inputs.values()]
        outputs = [find_output(graph, name) for name in signature.outputs.values()]
        is_typed = all(tensor is not None and tensor.dtype.enum for tensor in (*inputs, *outputs))
        if not is_typed or len(set(map(python_name, keywords_of(signature)))) < len(inputs):
            return False
        nodes += tracer.body(filter(None, outputs), filter(None, inputs))
    # The loader's variables are its own, so a handle by the same name inside a function would find none.
    in_functions = (key for key, aliases in resources_used(graph, nodes).items() if aliases[-1].graph is not graph)
    if not tracer.can_hold(nodes) or not plan.saved.keys().isdisjoint(in_functions):
        return False
    if gone - replaced:
        graph.contents = graph.contents._replace(is_recomputed=True)
    plan.separate_keys([resource for resource in plan.saved if resource not in known], for_objects=True)
    assets.list_assets_once(graph.meta)
    writer = ObjectWriter(bindings, tracer, plan.saved, plan.trainable)
    writer.remove(gone | replaced)
    writer.add_state(setups)
    writer.add_signatures(keys)
    writer.list_variables()
    if graph.contents.is_recomputed:
        forget_keras(graph.meta.object_graph_def)
    if plan.weights is not None or plan.is_required:
        plan.set_objects(writer.checkpoint_objects())
    return True


def _drop_objects(graph: Graph) -> None:
    assert graph.meta is not None
    graph.meta.ClearField("object_graph_def")
    graph.meta.meta_info_def.ClearField("function_aliases")
    drop_functions(graph, graph.library)
    graph.contents = graph.contents._replace(is_recomputed=True)
