"""Switching a model from training to inference, before its variables become constants."""

import re
from collections.abc import Collection
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, listing
from graphtool.graph.calls import call_sites, functions_under
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.matching.constants import SMALL_BYTES
from graphtool.matching.dropout import MASKING, idle_feed
from graphtool.matching.matcher import recognize
from graphtool.model.inlining import inline_calls
from graphtool.model.names import label
from graphtool.model.signatures import signature_tensors
from graphtool.ops.traits import DRAWS, IDENTITIES, PLACEHOLDERS, VARIABLES
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.driver import apply_rules
from graphtool.rewrite.freezing.moving_statistics import (
    contributors,
    refuse_batch_norm,
    use_moving_statistics,
    variable_behind,
)
from graphtool.rewrite.freezing.training_flags import training_flags
from graphtool.rewrite.freezing.updates import silence, whole_update
from graphtool.rewrite.freezing.variable_uses import Uses
from graphtool.rewrite.interface import retire_input
from graphtool.rewrite.passes import branches
from graphtool.rewrite.passes.folding import fold_constants
from graphtool.rewrite.passes.training import drop_dropout
from graphtool.rewrite.rules import Proposal, Rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, as_array

_MAX_ROUNDS = 20  # Each resolves one level of nested conditionals.
_NOISY_LAYER = re.compile(
    r"dropout|drop_?(path|connect)|stochastic_?depth|gaussian_?noise"
    r"|random_?(flip|rotation|zoom|crop|translation|contrast|brightness)",
    re.I,
)


class Switched(NamedTuple):
    graph: Graph
    changes: dict[str, list[str]]
    warnings: list[Diagnostic]
    fixed: dict[str, Array]  # The inputs that are gone, with the values that have the original infer.
    always_trained: bool  # Whether no feed would have had it do so.


def statistics_updates(needed: Collection[Node]) -> list[Node]:
    """Return the nodes that may update moving statistics. In TensorFlow 1 the outputs do not need them."""
    later = descendants(node for node in needed if node.op not in VARIABLES and node.op != "Const" and not node.inputs)
    later |= descendants(node for node in needed if node.op in ("Mean", "Sum") or "BatchNorm" in node.op)
    takes_handle = (node for node in later if any(x.node.op == "VarHandleOp" for x in node.inputs) and call_sites(node))
    return [*filter(whole_update, later), *takes_handle]


def switch_to_inference(graph: Graph, results: Collection[str], kept: Collection[str]) -> Switched:
    """Return a copy that infers, of a graph with its calls inlined. The `results` and `kept` nodes keep their names.

    Raises GraphError for a batch norm whose moving statistics cannot be identified, and for dropout of an unknown form.
    """
    draft = Draft(graph)
    ends = [draft.graph[name] for name in results]
    draft.kept.update(ends, (draft.graph[name] for name in kept))
    draft.wanted.update(tensor for node in ends if node.find_signature() for tensor in node.outputs)
    draft.fed.update(tensor.node for tensor in signature_tensors(draft.graph, "inputs"))
    _fix_flags(draft, ends)
    always_trained = False
    for body in _running_bodies(draft.graph, ends):
        always_trained |= _convert_batch_norms(draft, body, _ends_of(body, ends))
    always_trained |= _drop_dropout(draft, ends)
    for body in _running_bodies(draft.graph, ends):
        _check_draws(draft, contributors(_ends_of(body, ends)))
    return Switched(draft.graph, draft.changes, draft.warnings, draft.fixed, always_trained)


def _running_bodies(graph: Graph, ends: list[Node]) -> list[Graph]:
    return [graph, *(graph.library[name].body for name in functions_under(ancestors(ends), graph))]


def _ends_of(body: Graph, ends: list[Node]) -> list[Node]:
    return ends if body.function_name is None else body.library[body.function_name].results


def _fix_flags(draft: Draft, ends: list[Node]) -> None:
    graph, folding = draft.graph, fold_constants(SMALL_BYTES)
    for flag, value in training_flags(draft, ancestors(ends)).items():
        reads = [flag] if flag.op in PLACEHOLDERS else _reads_of(flag)
        if flag.op in PLACEHOLDERS:
            retire_input(draft, flag, as_array(value))
        for node in reads:
            graph.update_node(node, op="Const", inputs=[], attrs=constant_attrs(as_array(value), dtypes.bool_))
        draft.note("switched training off", flag.name)

    def fold_condition(node: Node, walk: Walk) -> Proposal | None:
        is_condition = node.inputs and all(tensor.dtype is dtypes.bool_ for tensor in node.inputs)
        return folding.propose(node, walk) if is_condition else None

    rules = [Rule("resolved constant conditions", None, fold_condition), branches.resolve_routing]
    for _ in range(_MAX_ROUNDS):
        if not apply_rules(draft, [*rules, branches.call_chosen_branch], _running_bodies(graph, ends)):
            break
        inline_calls(graph)


def _reads_of(variable: Node) -> list[Node]:
    uses = Uses([Output(variable)])
    reads = [node for node in uses.takers if node.op in (*IDENTITIES, "ReadVariableOp") and len(node.inputs) == 1]
    for node in reads:  # A constant needs these to lie in the same v1 branch or loop.
        routes = [stage.node for stage in uses.routes[node.inputs[0]][-1:]]
        node.graph.update_node(node, control_inputs=[*node.control_inputs, *routes])
    return reads


def _convert_batch_norms(draft: Draft, body: Graph, ends: list[Node]) -> bool:
    converted, reductions = use_moving_statistics(body, contributors(ends))
    for node in filter(reductions.__contains__, contributors(ends) if reductions else ()):
        refuse_batch_norm(reductions[node], f"the outputs need {node.name!r} in some other way too")
    draft.note("used moving statistics", *map(label, converted))
    return bool(converted)


def _drop_dropout(draft: Draft, ends: list[Node]) -> bool:
    """Return whether there was any that a feed could not have switched off."""
    graph, feeds = draft.graph, list[tuple[Node, float] | None]()
    before = contributors(ends)
    draws = [node for node in before if node.op in DRAWS]
    seeds = [node for node in contributors(x.node for draw in draws for x in draw.inputs[1:]) if node.op in VARIABLES]

    def propose(node: Node, walk: Walk) -> Proposal | None:
        proposal = drop_dropout.propose(node, walk)
        feeds.extend([idle_feed(node)] if proposal and (node in before or node.graph is not graph) else [])
        return proposal

    apply_rules(draft, [drop_dropout._replace(propose=propose)], _running_bodies(graph, ends))
    after = contributors(ends)
    for rate, value in filter(None, feeds):
        if rate not in after and rate.graph is graph:
            retire_input(draft, rate, as_array(value, rate.attrs["dtype"]))
    idle = {node for node in seeds if node not in after}
    for body in _running_bodies(graph, ends):
        used = contributors(_ends_of(body, ends))
        for node in [node for node in body if node not in used]:
            if whole_update(node) and variable_behind(node.inputs[0]) in idle:
                silence(node)
            elif node.op == "RngReadAndSkip" and feeds:  # It advances the generator of a draw that has gone.
                state = as_array([0, 0, 0], dtypes.int64)
                body.update_node(node, op="Const", inputs=[], attrs=constant_attrs(state, dtypes.int64))
        unused = [node for node in body if node not in used and node.op in DRAWS and body is graph]
        body.redirect({}, {node: node.control_inputs for node in unused})  # An inlined call waits for its draws.
    return None in feeds


def _check_draws(draft: Draft, contributing: Collection[Node]) -> None:
    """Refuse a layer's noise or a mask on its values, which are part of training, and warn of any other randomness."""
    draws = [node for node in contributing if node.op in DRAWS]
    masked = (node for node in contributing if recognize(MASKING, node))
    for node in [*(node for node in draws if _NOISY_LAYER.search(node.name)), *masked] if draws else ():
        hint = "export the model with training off, or go around the layer with `edited(swap=...)`"
        raise GraphError("training-mode", "this random layer is no dropout of a known form", node.location, hint)
    if draws:
        draft.warn("training-mode", f"the outputs are still random, by {listing(map(label, draws), 3)}")
