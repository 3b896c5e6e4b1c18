"""Running a graph and its rewritten form on the same feeds."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from graphtool.compare.arrays import DEFAULT_ATOL, DEFAULT_RTOL, compare_arrays
from graphtool.compare.fresh_run import STEP_SECONDS, fresh_run
from graphtool.compare.workloads import Workload, seeded_feeds, with_plain_names, workloads
from graphtool.diagnostics import Diagnostic, GraphError, GraphToolError, did_you_mean
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.model.signatures import find_output
from graphtool.model.weights import CheckpointLike
from graphtool.rewrite.outcome import Rewritten
from graphtool.rewrite.paired_steps import PairedStep, followed
from graphtool.runtime.budget import small_model_budget
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import compatible, merge
from graphtool.validate.errors import errors_in


class Checked(NamedTuple):
    """How many results agreed. An invalid original may not run at all, and then the new graph has only `run`."""

    agreed: int
    run: int
    skipped: tuple[str, ...] = ()  # The signatures that reject the feeds in the original too.


def check_rewrite(
    outcome: Rewritten,
    *,
    feeds: Mapping[str, Array] = {},
    seed: int = 0,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    timeout: float | None = STEP_SECONDS,
    checkpoint: CheckpointLike | None = None,
) -> Checked:
    """Run a graph and its rewritten form, and compare the requested outputs, or else every signature's.

    Without either it compares the likely outputs. `feeds` are by signature key or tensor name, and the other inputs are
    seeded. `checkpoint` is the original's. Raises GraphError with each result that differs, if the new graph does not
    run, and if no signature of a valid original does.

        check_rewrite(optimize_with_report(load("frozen.pb"), ["probs"]))
    """
    is_usual = timeout == STEP_SECONDS and checkpoint is None
    with small_model_budget([outcome.original], feeds.values(), applies=is_usual):
        return _Check(with_plain_names(outcome.original, feeds), seed, rtol, atol, timeout, checkpoint).compare(outcome)


class _Check(NamedTuple):
    feeds: Mapping[str, Array]
    seed: int
    rtol: float
    atol: float
    timeout: float | None
    checkpoint: CheckpointLike | None

    def compare(self, outcome: Rewritten) -> Checked:
        agreed = run = 0
        faults: list[Diagnostic] = []
        skipped: dict[str | None, GraphError] = {}
        unused = set(self.feeds)
        run_new = partial(self._run, outcome.graph, "the new graph")
        for step in _steps(outcome):
            workload = step.workload._replace(outputs={key: step.workload.outputs[key] for key in step.outputs})
            given, names = self._given(outcome, workload, unused), list(workload.outputs.values())
            feeds, new_feeds = step.feeds(self._feeds(outcome, workload, given), given, self.seed, run_new)
            try:
                before = self._run(outcome.original, "the original", names, feeds, steps=outcome.steps)
            except GraphError as error:
                if not errors_in(outcome.original):
                    skipped[workload.signature] = error
                    continue
                before = []
            fetches = [*step.outputs.values(), *step.added]
            after = run_new(fetches, new_feeds, steps=outcome.steps, state=outcome.state)
            run += len(names)
            agreed += len(names) if before else 0
            for position, old in enumerate(before):
                number, index = divmod(position, len(names))
                if mismatch := compare_arrays(
                    after[number * len(fetches) + index], old, rtol=self.rtol, atol=self.atol
                ):
                    change = f"{names[index]!r} has changed{' in the second step' if number else ''}"
                    faults.append(Diagnostic("results-differ", f"{change}: {mismatch.description}"))
        if unused:
            hint = did_you_mean(min(unused), outcome.original.names)
            raise GraphError("unknown-name", f"the graph has no input {min(unused)!r} to feed", hint=hint)
        if faults:
            hint = "nothing was written; rounding may need a wider `rtol=` or `atol=`"
            raise GraphError.of([*faults[:-1], faults[-1]._replace(hint=hint)])
        if skipped and (not run or None in skipped):
            raise skipped.get(None) or next(iter(skipped.values()))
        if not run:
            raise GraphError("nothing-to-compare", "the two graphs have no output in common to check")
        return Checked(agreed, run, tuple(filter(None, skipped)))

    def _given(self, outcome: Rewritten, workload: Workload, unused: set[str]) -> dict[str, Array]:
        """Return the user's feeds, by the original's tensors."""
        old = outcome.original
        old_names = {name: before for before, name in outcome.renamed.items()}
        feeds = {}
        for key, value in self.feeds.items():
            name = workload.inputs.get(key, key)
            if tensor := find_output(old, name) or find_output(old, followed(name, old_names)):
                feeds[tensor.name] = value
                unused.discard(key)
        return feeds

    def _feeds(self, outcome: Rewritten, workload: Workload, given: dict[str, Array]) -> dict[str, Array]:
        """Return the original's feeds. A seeded one fits both graphs, where any can."""
        old, new, feeds = outcome.original, outcome.graph, {**given, **outcome.fixed}
        inputs = [name for name in (*workload.inputs.values(), *outcome.cuts) if find_output(old, name)]
        shapes, static = dict(workload.shapes), StaticShapes(new)
        for node in old:
            if node.op == "Placeholder" and (twin := find_output(new, followed(node.name, outcome.renamed))):
                stated, shape = shapes.get(Output(node)), static.of(twin)
                shapes[Output(node)] = merge(stated, shape) if compatible(stated, shape) else shape
        plan = workload._replace(inputs=dict(zip(inputs, inputs)), shapes=shapes)
        return feeds | seeded_feeds(old, plan, seed=self.seed, fed=feeds)

    def _run(self, graph: Graph, which: str, fetches: list[str], feeds: dict[str, Array], **steps: Any) -> list[Array]:
        try:
            return fresh_run(graph, fetches, feeds, timeout=self.timeout, checkpoint=self.checkpoint, **steps)
        except GraphToolError as error:
            refusal = Diagnostic("not-run", f"the results cannot be checked, since {which} does not run:")
            raise GraphError.of([refusal, *error.diagnostics]) from None


def _steps(outcome: Rewritten) -> list[PairedStep]:
    """Return the original's steps that have a result in both graphs."""
    old, found = outcome.original, workloads(outcome.original)
    if outcome.outputs:
        wanted = {name: name for name in outcome.outputs if find_output(old, name)}
        served = [each for each in found if each.signature and wanted.keys() >= _tensor_names(old, each)]
        rest = wanted.keys() - {name for each in served for name in _tensor_names(old, each)}
        keys = {key: name for each in found for key, name in each.inputs.items() if _is_placeholder(old, name)}
        found = [*served, Workload(None, keys, {name: name for name in wanted if name in rest})]
    return [step for workload in found if (step := PairedStep(outcome, workload)).outputs]


def _tensor_names(graph: Graph, workload: Workload) -> set[str]:
    return {tensor.name for name in workload.outputs.values() if (tensor := find_output(graph, name))}


def _is_placeholder(graph: Graph, name: str) -> bool:
    tensor = find_output(graph, name)
    return tensor is not None and tensor.node.op == "Placeholder"
