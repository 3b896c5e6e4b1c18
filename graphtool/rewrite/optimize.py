"""Making a graph smaller and simpler, by named passes."""

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import takewhile
from typing import NamedTuple

from graphtool.diagnostics import UsageError, did_you_mean, listing
from graphtool.graph.graph import Graph
from graphtool.matching.constants import SMALL_BYTES
from graphtool.model.idle_functions import drop_functions
from graphtool.model.names import label, resolved
from graphtool.model.object_graph.traces import traces_kept_true
from graphtool.model.signatures import keep_only_signature, signature_tensors
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.driver import apply_rules
from graphtool.rewrite.interface import retire_input
from graphtool.rewrite.keeping import (
    Elements,
    keep_everything,
    keep_outputs,
    keep_setup,
    keep_table_setup,
    names_of,
)
from graphtool.rewrite.outcome import Rewritten
from graphtool.rewrite.passes import batch_norms, branches, calls, duplicates, identities, layout, storage, training
from graphtool.rewrite.passes.folding import fold_constants
from graphtool.rewrite.passes.precision import compute_in_float32
from graphtool.rewrite.passes.variables import drop_unused_variables
from graphtool.rewrite.raising.passes import raise_in_draft
from graphtool.rewrite.rules import Rule, listed
from graphtool.system.collector import collector_paused

# A walk follows its own changes to their end. Another round is for what one stage opens up for an earlier one.
_MAX_ROUNDS = 10
_EARLY, _LOCAL, _LAYERS, _LAYOUT, _LAST = range(5)


class Pass(NamedTuple):
    """A pass of `optimize`. One that `is_default` keeps the results."""

    summary: str
    rules: tuple[Rule, ...] = ()
    stage: int = _LOCAL  # The rules of one stage share a walk, in the order of `PASSES`.
    is_default: bool = True


PASSES = {
    "prune": Pass("Remove the nodes and functions that the outputs do not need."),
    "inline-calls": Pass("Replace calls with the bodies of their functions."),
    "drop-dead-branches": Pass(
        "Keep only the live branch of a constant condition.", (branches.resolve_routing, branches.call_chosen_branch)
    ),
    "drop-identities": Pass(
        "Drop identities, dropout at rate 0, and control edges that order nothing.",
        (identities.drop_identity, identities.drop_idle_waits, training.drop_idle_dropout),
    ),
    "fold-constants": Pass("Compute what depends on no feed, within the size limit."),
    "merge-duplicates": Pass("Share the nodes that compute the same.", (duplicates.merge_duplicate,)),
    "fold-batch-norms": Pass(
        "Move constant scales and shifts into the layer before them.",
        (batch_norms.fold_batch_norm, batch_norms.fold_scale_or_shift),
        _LAYERS,
    ),
    "drop-training-flags": Pass(
        "Fix flags such as is_training to false, in batch norms too.", (training.switch_training_off,), _EARLY, False
    ),
    "drop-dropout": Pass("Remove dropout.", (training.drop_dropout,), _EARLY, False),
    "drop-asserts": Pass("Remove asserts and checks for NaN.", (training.drop_assert,), _EARLY, False),
    "nchw-to-nhwc": Pass(
        "Make layers channels-last; inputs and outputs keep their layout.",
        (layout.convert_layer, layout.follow_layout),
        _LAYOUT,
        False,
    ),
    "float32-compute": Pass("Compute in float32 in place of float16 and bfloat16.", is_default=False),
    "raise-control-flow": Pass(
        "Turn v1 conds, loops and TensorArrays into If, Case, While and tensor lists.", is_default=False
    ),
    "drop-unused-variables": Pass(
        "Remove the variables that no signature reads from the saver and the checkpoint.", is_default=False
    ),
    "float16-weights": Pass(
        "Store float32 weights as float16, which halves the file.", (storage.store_as_float16,), _LAST, False
    ),
}
DEFAULT = "default"  # As a pass's name, it stands for all that keep the results.


def list_passes() -> dict[str, Pass]:
    """Return the built-in passes by name."""
    return dict(PASSES)


def optimize(
    graph: Graph,
    outputs: Elements = (),
    *,
    passes: Iterable[str | Rule] = (DEFAULT,),
    inputs: Elements = (),
    max_constant_bytes: int = SMALL_BYTES,
    signature: str | None = None,
) -> Graph:
    """Return a simpler graph in which the outputs, or else those of all signatures, keep their names and values.

    `passes` are names from `rewrite.list_passes`, where "default" stands for all that keep the results, and rules of
    your own. Those run once: before the built-in passes if they are listed first, and otherwise after them. `inputs`
    are tensors other than placeholders that you will feed. Folding makes no constant larger than both
    `max_constant_bytes` and what it is made of. With `signature`, the other signatures go. Raises GraphError for a
    wrong name, and if a valid graph would become invalid.

        small = optimize(load("frozen.pb"), ["probs"], passes=["default", "drop-dropout"])
    """
    return optimize_with_report(
        graph, outputs, passes=passes, inputs=inputs, max_constant_bytes=max_constant_bytes, signature=signature
    ).graph


@collector_paused()
def optimize_with_report(
    graph: Graph,
    outputs: Elements = (),
    *,
    passes: Iterable[str | Rule] = (DEFAULT,),
    inputs: Elements = (),
    max_constant_bytes: int = SMALL_BYTES,
    signature: str | None = None,
    bare: bool = False,
) -> Rewritten:
    """Do as `optimize` does, and also tell what each pass did. A `bare` result is for a GraphDef."""
    passes = listed(passes)
    named = [each.replace("_", "-") for each in passes if isinstance(each, str)]
    own = [each for each in passes if not isinstance(each, str)]
    first = len(list(takewhile(lambda each: not isinstance(each, str), passes)))
    chosen = _chosen(named)
    if "fold-constants" in chosen:
        chosen["fold-constants"] = chosen["fold-constants"]._replace(rules=(fold_constants(max_constant_bytes),))
    output_names, input_names = names_of(graph, outputs), names_of(graph, inputs)
    graph, output_names = resolved(graph, output_names, signature=signature, values=True)
    graph, input_names = resolved(graph, input_names, "inputs", signature=signature)
    draft = Draft(graph)
    if signature is not None:
        keep_only_signature(draft.graph, signature)
        output_names += [tensor.name for tensor in signature_tensors(draft.graph, "outputs")]
    if "drop-unused-variables" in chosen and (output_names or signature_tensors(graph, "outputs")):
        drop_unused_variables(draft, [draft.graph.node(name) for name in (*output_names, *input_names)])
    _protect(draft, output_names, input_names, prunes="prune" in chosen, bare=bare)
    _apply_own(draft, own[:first])
    if "float32-compute" in chosen:
        with traces_kept_true(draft.graph, changes_results=True):
            compute_in_float32(draft)
    _simplify(draft, chosen, named)
    if "raise-control-flow" in chosen and _raise(draft):
        _simplify(draft, chosen, named)
    if _apply_own(draft, own[first:]):
        _simplify(draft, chosen, named)
    _run_stage(draft, chosen, _LAST)
    if "float16-weights" in chosen:
        storage.warn_of_variables(draft)
    _drop_unread_inputs(draft)
    if not own:
        return draft.finish()
    from graphtool.rewrite.user_rules import rules_named

    with rules_named(draft, own):
        return draft.finish()


def _raise(draft: Draft) -> bool:
    with traces_kept_true(draft.graph):
        return raise_in_draft(draft)


def _apply_own(draft: Draft, rules: list[Rule]) -> bool:
    if not rules:
        return False
    from graphtool.rewrite.user_rules import apply_user_rules

    return apply_user_rules(draft, rules)


def _simplify(draft: Draft, chosen: dict[str, Pass], named: list[str]) -> None:
    is_exact = all(each.is_default or not each.rules or each.stage == _LAST for each in chosen.values())
    with traces_kept_true(draft.graph) if is_exact else nullcontext():
        for _ in range(_MAX_ROUNDS):
            changed = "inline-calls" in chosen and calls.inline_needed_calls(
                draft, opens_objects="inline-calls" in named
            )
            if "prune" in chosen:
                _prune(draft)
            if not sum([changed, *(_run_stage(draft, chosen, stage) for stage in (_EARLY, _LOCAL, _LAYERS, _LAYOUT))]):
                break


def _chosen(wanted: list[str]) -> dict[str, Pass]:
    for name in wanted:
        if name not in PASSES and name != DEFAULT:
            hint = did_you_mean(name, [*PASSES, DEFAULT]) or f"the passes are {listing(PASSES)}"
            raise UsageError("unknown-pass", f"there is no pass {name!r}", hint=hint)
    return {name: each for name, each in PASSES.items() if name in wanted or (each.is_default and DEFAULT in wanted)}


def _protect(draft: Draft, outputs: list[str], inputs: list[str], *, prunes: bool, bare: bool) -> None:
    fed = [draft.graph.output(name) for name in inputs]
    draft.fed.update(tensor.node for tensor in fed)
    draft.kept.update(draft.fed)
    draft.cuts = [tensor.name for tensor in fed]
    needed = keep_outputs(draft, outputs)
    if bare or (prunes and any(tensor.node not in needed for tensor in signature_tensors(draft.graph, "outputs"))):
        draft.drop_object_graph(bare=bare)
    keep_setup(draft, needed)
    keep_table_setup(draft, needed)
    if not prunes:
        keep_everything(draft)
        draft.setup.update(node for node in draft.graph if node not in needed)


def _run_stage(draft: Draft, chosen: dict[str, Pass], stage: int) -> bool:
    rules = [each for one in chosen.values() if one.stage == stage for each in one.rules]
    return bool(rules) and apply_rules(draft, rules, draft.bodies(in_use=True))


def _prune(draft: Draft) -> None:
    draft.note("pruned", *map(label, draft.sweep(draft.graph)))
    for body in draft.bodies(in_use=True)[1:]:
        draft.note("pruned", *map(label, draft.sweep(body)))
    if draft.graph.library:
        draft.note("removed unused functions", *drop_functions(draft.graph, draft.graph.library))


def _drop_unread_inputs(draft: Draft) -> None:
    unread = [node for node in draft.optional_inputs if node in draft.graph and not draft.graph.readers(node)]
    for node in unread:
        retire_input(draft, node)
    if unread:
        draft.note("removed inputs", *map(label, draft.sweep(draft.graph, unread)))
