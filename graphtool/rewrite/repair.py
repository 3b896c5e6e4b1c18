"""Mending the damage that old freezers and optimizers are known to leave."""

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.colocation import with_colocation_within
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mentions import mentioned_nodes, rename_mentions
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.inference.engine import Inference
from graphtool.inference.hints import HINTS
from graphtool.model.companions import saved_model_folder
from graphtool.model.names import label
from graphtool.model.results import results_of
from graphtool.model.signatures import SignatureTensors, find_output, signature_keys, signature_tensors
from graphtool.model.writing.loadable import loadable
from graphtool.ops.traits import ENTERS, EXITS, MERGES, SWITCHES
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.freezing.constant_readers import constants_used_as_variables, mend_readers
from graphtool.rewrite.keeping import keep_everything
from graphtool.rewrite.outcome import Rewritten
from graphtool.rewrite.recorded_shapes import refresh_shapes
from graphtool.rewrite.replacement_ops import replace_removed_ops
from graphtool.rewrite.walk import Walk
from graphtool.system.collector import collector_paused

# What is left over when a script turns AssignSub into Sub, or ReadVariableOp into Identity, by changing only the op.
_LEFTOVER_ATTRS = {"Add": ("use_locking",), "Sub": ("use_locking",), "Identity": ("use_locking", "validate_shape")}


def repair(graph: Graph, *, partial: bool = False) -> Graph:
    """Return a copy of the graph with its known kinds of damage mended. A sound graph comes back as it is.

    Those are readers that take a frozen variable for a ref or a resource, constants with data inputs or outside their
    loop, colocation with and control edges from missing nodes, stale recorded shapes, and removed ops; and in a
    SavedModel, an init op, saver or object graph that does not fit its signatures. Raises
    GraphError with the errors that remain, unless `partial` accepts them.

        save(repair(load("frozen.pb")), "mended.pb")
    """
    outcome = repair_with_report(graph)
    if outcome.faults and not partial:
        raise GraphError.of(outcome.faults)
    return outcome.graph


@collector_paused()
def repair_with_report(graph: Graph) -> Rewritten:
    """Do as `repair` does, and tell what was mended and what errors remain."""
    draft = Draft(graph)
    keep_everything(draft)
    for body in draft.bodies():
        _restore_pivots(draft, body)
        _mend_nodes(draft, body)
        _anchor_constants(draft, body)
    replace_removed_ops(draft)
    _mend_variable_readers(draft)
    _refresh_stale_shapes(draft)
    _drop_stale_mentions(draft)
    if unknown := sorted(
        {node.op for body in draft.bodies() for node in body if node.op not in BOUNDARY_OPS and not node.spec}
    ):
        hint = "if they are custom ops, give their signatures with `register_op`"
        draft.warn("unknown-op", f"nodes of unknown ops were left as they are: {listing(unknown, 10)}", hint)
    return _with_loading_mended(draft.finish())


def _with_loading_mended(outcome: Rewritten) -> Rewritten:
    """Give a SavedModel the init op, saver and object graph that its loaders need, as far as its files allow."""
    if saved_model_folder(outcome.graph) is None or outcome.faults:
        return outcome
    try:
        graph, changes, warnings = loadable(outcome.graph)
    except GraphError as error:
        return outcome._replace(faults=error.diagnostics)
    return outcome._replace(
        graph=graph, changes={**outcome.changes, **changes}, warnings=(*outcome.warnings, *warnings)
    )


def _restore_pivots(draft: Draft, body: Graph) -> None:
    """Removing "useless" identities takes those that mark a branch or a loop's body for its constants to wait for."""
    walk, pivots = Walk(draft, body), {}
    for missing in body.missing_nodes():
        if (taken := _marked_output(body, missing.name)) is not None:
            pivots[missing] = walk.anchor(taken)
            draft.note("restored the pivots of branches and loops", label(missing))
    if pivots:
        body.redirect(
            {Output(old): Output(new) for old, new in pivots.items()}, {old: [new] for old, new in pivots.items()}
        )


def _marked_output(body: Graph, missing: str) -> Output | None:
    """Return the tensor that a missing control input stood for.

    The name is either a tensor's, spliced into a control input, or that which TensorFlow gives a pivot.
    """
    name, port = split_name(missing)
    if port is not None:
        return find_output(body, missing)
    scope, _, pivot = name.rpartition("/")
    switch = body.get(f"{scope}/Switch")
    if switch is None or switch.op not in SWITCHES or len(switch.inputs) != 2:
        return None
    ports = {"Identity": 1} if switch.inputs[1].node.op == "LoopCond" else {"switch_f": 0, "switch_t": 1}
    return Output(switch, ports[pivot]) if pivot in ports else None


def _mend_nodes(draft: Draft, body: Graph) -> None:
    walk = Walk(draft, body)
    for node in list(body):
        if node.spelling and (kinds := [text.startswith("^") for text in node.spelling]) != sorted(kinds):
            body.update_node(node, inputs=node.inputs)
            draft.note("moved control inputs last", label(node))
        if node.op == "Const" and node.inputs:
            waits = [*map(walk.anchor, node.inputs), *node.control_inputs]
            body.update_node(node, inputs=[], control_inputs=waits)
            draft.note("made a constant's data inputs control inputs", label(node))
        if node.control_inputs and any(source.is_missing for source in node.control_inputs) and _is_unguarded(node):
            body.update_node(node, control_inputs=[source for source in node.control_inputs if not source.is_missing])
            draft.note("dropped control edges from missing nodes", label(node))
        if body is draft.graph and (attrs := with_colocation_within(node.attrs, body)) is not node.attrs:
            body.update_node(node, attrs=attrs)
            draft.note("dropped colocation with missing nodes", label(node))
        if node.op in _LEFTOVER_ATTRS and (attrs := node.attrs.without(*_LEFTOVER_ATTRS[node.op])) is not node.attrs:
            body.update_node(node, attrs=attrs)
            draft.note("dropped attrs of a former op", label(node))


def _is_unguarded(node: Node) -> bool:
    """Whether a node can do without its control edge.

    A constant that is a branch's result is in that branch by its control edge alone, so that edge cannot just go.
    """
    return bool(node.inputs) or not any(reader.op in MERGES for reader in node.graph.readers(node))


def _anchor_constants(draft: Draft, body: Graph) -> None:
    """Put stray constants back into their loops.

    A constant that has lost its control edge is outside its reader's loop. The reader gets a copy that is inside.
    """
    if not any(node.op in ENTERS for node in body):
        return
    walk, depths, originals = Walk(draft, body), dict[Node, int](), []
    for node in ancestors(body):
        depth = max((depths.get(source, 0) for source in node.sources()), default=0)
        depths[node] = depth + (node.op in ENTERS) - (node.op in EXITS)
        inside = [tensor for tensor in node.inputs if depth and depths.get(tensor.node) == depth]
        loose = [tensor for tensor in node.inputs if tensor.node.op == "Const" and not tensor.node.control_inputs]
        if inside and loose and node.op not in MERGES:
            waits = [walk.anchor(inside[0])]
            copies = {old: walk.add(old.node, "in_loop", "Const", (), old.node.attrs, waits) for old in loose}
            body.update_node(node, inputs=[copies.get(tensor, tensor) for tensor in node.inputs])
            draft.note("put constants back in their loop", *(label(old.node) for old in copies))
            originals += [old.node for old in copies]
    draft.sweep(body, originals)


def _mend_variable_readers(draft: Draft) -> None:
    graph = draft.graph
    if constants := [node for body in draft.bodies() for node in constants_used_as_variables(body)]:
        results = [tensor.node for tensor in signature_tensors(graph, "outputs")] or results_of(graph)
        mended = mend_readers(graph, constants, results, strict=False)
        draft.note("made users of frozen variables use their values", *map(label, mended.nodes))
        draft.is_unordered = True
        if mended.updated:
            hint = "that is as it should be for moving averages; every run starts from the frozen values"
            if mended.stale:
                hint = f"results that read {listing(mended.stale, 5)} after the update now get the frozen value"
            draft.warn("lost-update", f"the graph no longer updates {listing(mended.updated, 5)}", hint)


def _refresh_stale_shapes(draft: Draft) -> None:
    graph = draft.graph
    if not any(HINTS in node.attrs.entries for node in graph):
        return
    faults = Inference(graph, precise=False).cover(graph).faults
    stale = [node for node, fault in faults.items() if fault.code == "stale-shape"]
    refreshed = refresh_shapes(graph, descendants(stale))[1] if stale else []
    # A stale shape that its own node cannot contradict shows only in a fault further on.
    if faults and (faults := Inference(graph, precise=False).cover(graph).faults):
        unaided = Inference(graph, precise=False, use_hints=False).cover(faults).faults
        if misled := [node for node in faults if node not in unaided]:
            refreshed += refresh_shapes(graph, ancestors(misled) | descendants(misled))[1]
    draft.note("refreshed recorded shapes", *map(label, dict.fromkeys(refreshed)))


def _drop_stale_mentions(draft: Draft) -> None:
    """Drop the mentions of missing nodes, except in signatures.

    A signature that names a missing node is a fault to report, not one to hide.
    """
    graph, meta = draft.graph, draft.graph.meta
    if meta is not None:
        signatures = (SignatureTensors(graph, key) for key in signature_keys(graph))
        served = {
            split_name(name)[0] for each in signatures for name in (*each.inputs.values(), *each.outputs.values())
        }
        absent = [name for name in mentioned_nodes(meta) if name and name not in graph and name not in served]
        draft.note("dropped mentions of missing nodes", *rename_mentions(meta, dict.fromkeys(absent)))
