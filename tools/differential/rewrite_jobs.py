"""Freeze, optimize and extract jobs: the rewritten graph must give what TensorFlow gets from the original."""

import graphtool
from graphtool.rewrite.extract import extract
from graphtool.rewrite.freezing.freeze import freeze_with_report
from graphtool.rewrite.optimize import PASSES, optimize
from tools.differential.bench import Bench
from tools.differential.choices import Choices, Unsuitable
from tools.differential.graphs import SETUP
from tools.differential.sides import Difference, Feeds, Refusal, both_accept, ours
from tools.differential.steps import Trait

_VARIABLE_OPS = {"VariableV2", "VarHandleOp", "ReadVariableOp", "ResourceGather"}
_SAFE_PASSES = [name for name, each in PASSES.items() if each.is_default]


def freeze_job(bench: Bench, choices: Choices) -> str:
    outputs = bench.outputs(choices, without=choices.among(Trait.UPDATES, Trait.UPDATES, Trait.NONE))
    frozen = ours(freeze_with_report, graphtool.load(bench.meta_file), outputs, keep_devices=choices.chance(0.3))
    if isinstance(frozen, Refusal):
        updates = any(Trait.UPDATES in tensor.traits for tensor in bench.tensors if tensor.name in outputs)
        if updates and frozen.message.startswith("[needs-variable]"):
            return "known: outputs that read an update are not frozen"
        return _checked("freeze", bench, choices, frozen, outputs, bench.feeds, [])
    if left := [node.name for node in frozen.graph if node.op in _VARIABLE_OPS]:
        raise Difference("freeze: variables are left", str(left))
    setup = [frozen.setup] if frozen.setup else []
    return _checked("freeze", bench, choices, frozen.graph, outputs, bench.feeds, setup)


def optimize_job(bench: Bench, choices: Choices) -> str:
    """Optimize the graph or its frozen form, with every pass that keeps the results or with a few."""
    freezes = choices.chance(0.35)
    outputs = bench.outputs(choices, without=Trait.UPDATES if freezes else Trait.NONE)
    passes = choices.among(_SAFE_PASSES, _SAFE_PASSES, choices.sample(_SAFE_PASSES, choices.randint(1, 4)))
    graph, setup = bench.graph, [SETUP]
    if freezes:
        frozen = ours(freeze_with_report, graphtool.load(bench.meta_file), outputs)
        if isinstance(frozen, Refusal):
            raise Unsuitable
        graph, setup = frozen.graph, [frozen.setup] if frozen.setup else []
    optimized = ours(optimize, graph, [*outputs, *setup], passes=passes)
    return _checked("optimize", bench, choices, optimized, outputs, bench.feeds, setup)


def extract_job(bench: Bench, choices: Choices) -> str:
    outputs = bench.outputs(choices, without=Trait.UPDATES)
    cuts = choices.some([t for t in bench.tensors if t.name.endswith(":0") and t.name not in outputs], 2)
    feeds = bench.feeds | {cut.name: choices.array(cut.dims, cut.dtype) for cut in cuts}
    part = ours(extract, bench.graph, [*outputs, SETUP], [cut.name for cut in cuts])
    return _checked("extract", bench, choices, part, outputs, feeds, [SETUP])


def _checked(
    what: str,
    bench: Bench,
    choices: Choices,
    result: graphtool.Graph | Refusal,
    outputs: list[str],
    feeds: Feeds,
    setup: list[str],
) -> str:
    expected = bench.expected(outputs, None if feeds is bench.feeds else feeds)
    if isinstance(expected, Refusal):  # A rewrite may well remove the node that fails.
        raise Unsuitable
    both_accept(what, expected, result)
    return bench.check_written(what, choices, result, outputs, feeds, setup, expected)
