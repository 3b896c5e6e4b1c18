"""An imported model's signatures, collections, state and files, following its nodes into the destination."""

from collections.abc import Mapping

from graphtool import proto
from graphtool.diagnostics import Diagnostic, loss
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import asset_files
from graphtool.graph.meta.mentions import merge_meta, rename_functions, rename_mentions, tensor_names
from graphtool.graph.node import Node
from graphtool.model.initializers import run_on_load
from graphtool.model.merging import ArrivingState
from graphtool.model.object_graph.reader import own_functions
from graphtool.model.object_graph.traces import EVERY_TRACE, remember
from graphtool.model.serving import input_keys, refit_inputs
from graphtool.model.signatures import all_signatures, callable_signatures, find_output, remove_input, served_nodes
from graphtool.splice.replacements import Replacements


def import_meta(
    state: ArrivingState,
    into: Graph,
    clones: Mapping[Node, Node],
    replacements: Replacements,
    *,
    functions: Mapping[str, str],
    frames: Mapping[str, str],
) -> list[Diagnostic]:
    """Merge what a model has besides its graph into `into`. Returns a warning for each thing that is left behind."""
    source = state.source
    if source.meta is None:
        return []
    meta = proto.MetaGraphDef()
    meta.CopyFrom(source.meta)
    warnings = []
    if not state.is_adopted and meta.HasField("object_graph_def"):
        # An object graph describes a whole model. The result's is written when it is saved.
        if own_functions(meta.object_graph_def):
            hint = "in Python, call `model.signatures[KEY]`"
            warnings.append(loss("the imported model's own functions, such as `model(x)`, are left out", hint))
        meta.ClearField("object_graph_def")
    mapped = _drop_mapped_inputs(source, meta, replacements)
    nodes = {node.name: clones[node].name if node in clones else None for node in source}
    pruned = rename_mentions(meta, nodes, {old.name: new.name for old, new in replacements.tensors.items()}, frames)
    rename_functions(meta, functions)
    if mapped:
        keys, assets = input_keys(into), [find_output(into, asset.tensor_info.name) for asset in asset_files(meta)]
        signatures = all_signatures(meta)
        for key in mapped.keys() & signatures.keys():
            signature = signatures[key]
            refit_inputs(into, signature, mapped[key].intersection(signature.inputs), keys, filter(None, assets))
    init_ops = state.take_init_ops(meta, clones)
    state.bring_values(clones)
    state.bring_assets(meta)
    warnings += [loss(f"{entry} is left out, as its nodes were pruned") for entry in pruned if not _is_rewritten(entry)]
    if into.meta is None:
        into.meta = meta
    else:
        warnings += [loss(f"the imported model's {entry} is left out") for entry in merge_meta(into.meta, meta)]
    if init_ops is not None:
        run_on_load(into, init_ops)
    if state.is_adopted:
        remember(into)
        if any(replacements):
            into.contents = into.contents._replace(stale=frozenset([EVERY_TRACE]), is_recomputed=True)
    return warnings


def _drop_mapped_inputs(source: Graph, meta: proto.MetaGraphDef, replacements: Replacements) -> dict[str, set[str]]:
    """Remove the mapped inputs. Return each signature that a map reaches, with the inputs that it may cut off."""
    mapped: dict[str, set[str]] = {}
    imported = all_signatures(meta)
    sources = {tensor.node for tensor in replacements.tensors} | replacements.controls.keys()
    for key, signature in callable_signatures(source).items() if sources else ():
        served = served_nodes(source, [key])
        read = {tensor for node in served for tensor in node.inputs}
        if sources.isdisjoint(served) and read.isdisjoint(replacements.tensors):
            continue
        mapped[key] = set()
        for name, info in signature.inputs.items():
            tensors = [find_output(source, each) for each in tensor_names(info)]
            if not replacements.tensors.keys().isdisjoint(tensors):
                remove_input(imported[key], name)
            elif not read.isdisjoint(tensors):
                mapped[key].add(name)
    return mapped


def _is_rewritten(entry: str) -> bool:
    """Nothing is lost with a saver or an init op that saving the model writes anew."""
    return entry == "saver" or any(word in entry for word in ("init_op'", "main_op'"))
