"""The faults for which a loader refuses a SavedModel, or serves something other than the other loaders do."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from graphtool.diagnostics import Diagnostic, GuessLimit, Severity, listing, plural
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import INIT_SIGNATURE, asset_files
from graphtool.graph.meta.mentions import tensor_names
from graphtool.graph.names import split_name
from graphtool.graph.node import Node
from graphtool.graph.origin import SERVING_TAG
from graphtool.graph.traversal import ancestors
from graphtool.model.assets import asset_tensors, may_exist, written_paths
from graphtool.model.companions import has_siblings
from graphtool.model.initializers import init_ops, main_op_names, main_ops
from graphtool.model.object_graph.bindings import Bindings, keywords_of, python_name
from graphtool.model.object_graph.reader import signature_objects
from graphtool.model.object_graph.traces import has_objects
from graphtool.model.resources import (
    Resource,
    anonymous_tables,
    resource_of,
    resources_used,
    used_aliases,
    with_callees,
)
from graphtool.model.saved_state import listed_variables, restored_by_any_saver, saver_state
from graphtool.model.signatures import (
    SignatureTensors,
    find_output,
    keyword_inputs,
    served_nodes,
    signature_keys,
    unfed_placeholders,
    unfetchable_outputs,
)
from graphtool.model.weights import Weights
from graphtool.ops.traits import ASSIGNMENTS, MUTABLE_TABLES, STATIC_TABLES, TABLE_INITIALIZERS

_REPAIR = "`graphtool repair` mends it"
_REASONS_SHOWN = 10
# Each costs a pass over the graph, and a small file can have very many.
_SIGNATURES_TRACED = 32


def dangling_names(graph: Graph, reported: set[str]) -> Iterator[Diagnostic]:
    """Yield each name that a loader looks up in vain, unless its node is among those `reported`, which it joins."""
    guesses = GuessLimit()
    for purpose, name in _needed_names(graph):
        node_name = split_name(name)[0]
        if node_name in reported or find_output(graph, name) is not None:
            continue
        reported.add(node_name)
        guess = guesses.did_you_mean(node_name, graph.names) if node_name not in graph else None
        hint = guess or "export the model again, or give it a new signature with `graphtool convert`"
        yield Diagnostic("bad-signature", f"{purpose} is {name!r}, which is not in the graph", hint=hint)


def _needed_names(graph: Graph) -> Iterator[tuple[str, str]]:
    meta = graph.meta
    if meta is None:
        return
    for key, signature in sorted(meta.signature_def.items()):
        for role, infos in (("input", signature.inputs), ("output", signature.outputs)):
            for name, info in sorted(infos.items()):
                yield from ((f"{role} {name!r} of signature {key!r}", tensor) for tensor in tensor_names(info))
    yield from (("the init op", name) for name in main_op_names(graph)[1])
    yield from ((f"the asset {asset.filename!r}", asset.tensor_info.name) for asset in asset_files(meta))
    if meta.saver_def.restore_op_name:
        yield "the saver's restore op", meta.saver_def.restore_op_name
        yield "the saver's file name", meta.saver_def.filename_tensor_name


def unfed_inputs(graph: Graph) -> Iterator[Diagnostic]:
    """Yield each placeholder that a signature needs but has no input for."""
    assets = asset_tensors(graph)
    for key in islice(signature_keys(graph), _SIGNATURES_TRACED):
        signature = SignatureTensors(graph, key)
        fed = [find_output(graph, name) for name in signature.inputs.values()]
        if None in fed:
            continue  # The input that names nothing is the cause.
        outputs = filter(None, (find_output(graph, name) for name in signature.outputs.values()))
        for node in unfed_placeholders(outputs, [*filter(None, fed), *assets]):
            message = (
                f"signature {key!r} needs this placeholder but has no input for it, so `tf.saved_model.load` refuses "
                "the model and the C++ loader says 'You must feed a value'"
            )
            hint = "add it to the signature, or give it a value with `edited(fix=...)`"
            yield Diagnostic("unfed-placeholder", message, node.location, hint)


def loading_faults(graph: Graph) -> Iterator[Diagnostic]:
    """Yield what is wrong with the init op and the signatures' ends, and the state that loading leaves unset."""
    place, names = main_op_names(graph)
    refusal = "the C++ loader refuses" if has_objects(graph) else "both loaders refuse"
    if place == INIT_SIGNATURE and not names:
        message = f"the signature {place!r} has no output of that name, so {refusal} the model"
        yield Diagnostic("bad-init-op", message, hint=_REPAIR)
    elif place is not None and len(names) != 1:
        message = f"{place!r} lists {plural(len(names), 'op')}, and {refusal} the model unless it is one"
        yield Diagnostic("bad-init-op", message, hint=_REPAIR)
    served, loading = served_nodes(graph), ancestors(main_ops(graph))
    assets = asset_tensors(graph)
    if (
        place == INIT_SIGNATURE
        and not has_objects(graph)
        and any(t.node in loading and t.node.op != "Const" for t in assets)
    ):
        message = (
            f"without an object graph, `tf.saved_model.load` takes {place!r} for a signature, and refuses its assets"
        )
        yield Diagnostic("bad-init-op", message, hint=_REPAIR)
    for tensor, name in assets.items():
        if tensor.node in served:
            message = f"a signature reads the asset {name!r}, but loaders give its path only to the init op"
            severity = Severity.WARNING if tensor.node.op == "Const" else Severity.ERROR
            yield Diagnostic("bad-init-op", message, tensor.node.location, _REPAIR, severity)
    for key in () if has_objects(graph) else keyword_inputs(graph):
        message = f"the input key {key!r} is a keyword of Python, so `tf.saved_model.load` refuses the model"
        yield Diagnostic("bad-signature", message, hint="change it with `edited(rename_keys=...)`")
    yield from fleeting_tables(graph)
    for key in islice(signature_keys(graph), _SIGNATURES_TRACED):
        keywords = keywords_of(SignatureTensors(graph, key))
        for name, count in Counter(map(python_name, keywords)).items():
            if count > 1:
                keys = listing(each for each in keywords if python_name(each) == name)
                message = f"the input keys {keys} of signature {key!r} are both {name!r} to `tf.saved_model.load`"
                yield Diagnostic("bad-signature", message, hint="change one with `edited(rename_keys=...)`")
        for tensor in unfetchable_outputs(graph, key):
            loader = "a ref, which `tf.saved_model.load`" if tensor.dtype.is_ref else "an input, which the C++ loader"
            message = f"signature {key!r} returns {loader} refuses"
            yield Diagnostic("bad-signature", message, tensor.node.location, _REPAIR, Severity.WARNING)
    for node, path in written_paths(graph, loading).items():
        if not may_exist(path):
            message = (
                f"the init op fills a table from {path!r}, which is no asset and is not there, so both loaders fail"
            )
            yield Diagnostic("missing-asset", message, node.location, "bundle it with `edited(assets=...)`")
    restored = saver_state(graph) if graph.meta is not None and graph.meta.saver_def.restore_op_name else {}
    # Python runs the default initializers where there is no init op, which will do for what no server is to load.
    is_for_servers = graph.meta is not None and SERVING_TAG in graph.meta.meta_info_def.tags
    for resource, node in unset_state(graph, served, loading if is_for_servers else ancestors(init_ops(graph))).items():
        if resource not in restored:
            what = "variable, but the saver does not restore" if resource.is_variable else "table, but no init op fills"
            message = f"a signature reads this {what} it, so the C++ loader (TensorFlow Serving) cannot serve it"
            yield Diagnostic("uninitialized", message, node.location, f"{_REPAIR} if the model's files hold its value")
    used = resources_used(graph, served)
    if empty := [each for each in used if used[each][0].op in MUTABLE_TABLES and each not in restored]:
        stranded = restored_by_any_saver(graph) - resources_used(graph, loading).keys()
        for table in filter(stranded.__contains__, empty):
            message = "a signature reads this table, but only a saver that no loader runs restores it, so it is empty"
            yield Diagnostic("uninitialized", message, used[table][0].location, "import the model that has it again")


def fleeting_tables(graph: Graph) -> Iterator[Diagnostic]:
    for node in anonymous_tables(served_nodes(graph)):
        message = "a signature reads this anonymous table, which is empty at every call outside its original objects"
        hint = "export the model again without `experimental_is_anonymous`"
        yield Diagnostic("uninitialized", message, node.location, hint, Severity.WARNING)


def unset_state(graph: Graph, served: dict[Node, None], loading: dict[Node, None]) -> dict[Resource, Node]:
    """Return the variables and static tables that the served nodes use, and that neither they nor `loading` set."""
    used = resources_used(graph, served)
    if not used:
        return {}
    given = set(resources_used(graph, loading))
    for node in with_callees(graph, served):
        if (node.op in ASSIGNMENTS or node.op in TABLE_INITIALIZERS) and node.inputs:
            target = resource_of(node.inputs[0].node)
            is_passed = target is None and node.op in TABLE_INITIALIZERS
            given |= {each for each in used if not each.is_variable} if is_passed else set(filter(None, [target]))
    return {
        resource: nodes[0]
        for resource, nodes in used.items()
        if resource not in given and (resource.is_variable or nodes[0].op in STATIC_TABLES)
    }


def object_faults(graph: Graph, weights: Weights | None) -> Iterator[Diagnostic]:
    """Yield what makes `tf.saved_model.load` fail, or serve something other than the C++ loader does."""
    if graph.meta is None or has_siblings(graph):
        return
    if not has_objects(graph):
        served = served_nodes(graph)
        for node, first in used_aliases(graph).items():
            if node in served:
                message = f"it is an alias of {first.name!r}, but `tf.saved_model.load` may keep the two apart"
                yield Diagnostic("stale-objects", message, node.location, _REPAIR, Severity.WARNING)
        listed = listed_variables(graph, "variables")
        saved = (state.node for resource, state in saver_state(graph).items() if resource not in listed)
        if signature_keys(graph) and (unlisted := [node.name for node in saved if node.op == "VarHandleOp"]):
            message = (
                f"there is no object graph, so `tf.saved_model.load` does not give {listing(unlisted, 3)} as variables"
            )
            yield Diagnostic("stale-objects", message, hint=_REPAIR, severity=Severity.WARNING)
        return
    if weights is not None and weights.objects is None:
        if not any(item.HasField("variable") for item in graph.meta.object_graph_def.nodes):
            return
        message = "the checkpoint has no object graph, so `tf.saved_model.load` refuses the model"
        yield Diagnostic("stale-objects", message, hint=_REPAIR)
        return
    bindings = Bindings(graph, weights)
    unloadable = dict.fromkeys(reason for _, reason in bindings.unloadable())
    for reason in islice(unloadable, _REASONS_SHOWN):
        yield Diagnostic("stale-objects", f"`tf.saved_model.load` refuses an object: {reason}", hint=_REPAIR)
    for table in bindings.unfilled_tables():
        message = "the init op fills this table, but no object does, so it is empty in `tf.saved_model.load`"
        yield Diagnostic("stale-objects", message, table.location, _REPAIR)
    keys, offered = signature_keys(graph), signature_objects(bindings.objects)
    if set(keys) != offered.keys():
        sides = (listing(sorted(side), 10) or "none" for side in (offered, keys))
        message = "`tf.saved_model.load` serves the signatures {}, but the C++ loader {}".format(*sides)
        yield Diagnostic("stale-objects", message, hint=_REPAIR)
    for key in islice(keys, 0 if unloadable else _SIGNATURES_TRACED):
        if key in offered and bindings.serves_the_same(key) is False:
            message = f"signature {key!r} is not the same in the object graph, so `tf.saved_model.load` serves another"
            yield Diagnostic("stale-objects", f"{message} model than the C++ loader", hint=_REPAIR)
