"""Running two models on the same feeds, and finding where their values part."""

from collections.abc import Iterator, Mapping
from itertools import islice

from graphtool.compare.arrays import DEFAULT_ATOL, DEFAULT_RTOL, Mismatch, compare_arrays
from graphtool.compare.fresh_run import STEP_SECONDS, fresh_run
from graphtool.compare.workloads import Workload, always_computed, seeded_feeds, with_plain_names, workloads
from graphtool.diagnostics import GraphError, GraphToolError, Location
from graphtool.diff.changes import Change
from graphtool.diff.values import Tolerance
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.graph.traversal import ancestors
from graphtool.model.inlining import inline_calls
from graphtool.model.signatures import find_output
from graphtool.runtime.budget import small_model_budget
from graphtool.tensors.arrays import Array

# The search fetches tensors in at most this many steps, of no fewer than so many each, which bounds time and memory.
_SEARCH_STEPS = 16
_TENSORS_PER_STEP = 64


def diff_results(
    first: Graph,
    second: Graph,
    *,
    feeds: Mapping[str, Array] = {},
    seed: int = 0,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    timeout: float | None = STEP_SECONDS,
) -> list[Change]:
    """Run each signature, or the likely outputs, of both models on the same feeds, and return the results that differ.

    The first tensor that differs on the way comes before them. `feeds` are by signature key or tensor name, and the
    rest are seeded. Raises GraphError if either model does not run, or if they have no output in common.
    """
    changes: list[Change] = []
    theirs = {workload.signature: workload for workload in workloads(second)}
    feeds = with_plain_names(first, feeds)
    compared, unused = 0, set(feeds)
    pairs = []
    for workload in workloads(first):
        other = theirs.get(workload.signature, Workload(None, {}, {}))
        pairs.append(_Pair(_Side(first, workload, timeout), _Side(second, other, timeout), Tolerance(rtol, atol)))
    if None in theirs:  # A frozen graph stands for one signature, and owes the others nothing.
        pairs = [pair for pair in pairs if not pair.removed] or pairs
    with small_model_budget([first, second], feeds.values(), applies=timeout == STEP_SECONDS):
        for pair in pairs:
            changes += [Change("removed", "result", key) for key in pair.removed]
            if pair.outputs:
                compared += 1
                unused -= pair.feed(feeds, seed)
                changes += pair.changes()
    if not compared:
        hint = "outputs are matched by signature key, or else by name; `edited(rename=...)` can align them"
        raise GraphError("nothing-to-compare", "the two models have no output in common", hint=hint)
    if unused:
        raise GraphError("unknown-name", f"the first model has no input {min(unused)!r} to feed")
    return list(dict.fromkeys(changes))


class _Side:
    """One model with its workload and feeds."""

    def __init__(self, graph: Graph, workload: Workload, timeout: float | None) -> None:
        self.graph = graph
        self.workload = workload
        self.feeds: dict[str, Array] = {}
        self._timeout = timeout

    def open_calls(self) -> None:
        """Make the tensors inside functions fetchable: in a TensorFlow 2 model, all that matters is in one call."""
        if self.graph.library:
            self.graph = self.graph.clone()
            needed = ancestors(self.graph.node(name) for name in self.workload.outputs.values())
            own = set(self.graph)
            inline_calls(self.graph, keep=lambda call: call in own and call not in needed)

    def run(self, tensors: list[str]) -> list[Array]:
        """Compute these tensors.

        Each run starts from the saved state, so that the search sees the values of the first run.
        """
        try:
            return fresh_run(self.graph, tensors, self.feeds, timeout=self._timeout)
        except GraphToolError as error:
            origin = self.graph.origin
            raise error.at(Location(file=str(origin.path) if origin and origin.path else None)) from None


class _Pair:
    """One workload of the first model, and its counterpart in the second."""

    def __init__(self, old: _Side, new: _Side, tolerance: Tolerance) -> None:
        self._old, self._new = old, new
        self._tolerance = tolerance
        self.outputs: dict[str, tuple[str, str]] = {}  # By key, the tensor on each side.
        for key, name in old.workload.outputs.items():
            if counterpart := self._counterpart(key, name, self._new.workload.outputs):
                self.outputs[key] = name, counterpart
        self.removed = [key for key in old.workload.outputs if key not in self.outputs]

    def _counterpart(self, key: str, name: str, declared: Mapping[str, str]) -> str | None:
        """Return the new model's name for a tensor of the old one.

        A model without the signature, such as a frozen one, may have kept the tensor's name or taken the key.
        """
        if key in declared:
            return declared[key]
        if self._new.workload.signature is not None and key != name:
            return None
        found = find_output(self._new.graph, name) or find_output(self._new.graph, key)
        return found and found.name

    def feed(self, given: Mapping[str, Array], seed: int) -> set[str]:
        """Choose the feeds of both sides, and return the keys of `given` that were used."""
        workload, old, new = self._old.workload, self._old, self._new
        tensors = {key: find_output(old.graph, workload.inputs.get(key, key)) for key in given}
        old.feeds = {tensor.name: given[key] for key, tensor in tensors.items() if tensor}
        old.feeds |= seeded_feeds(old.graph, workload, seed=seed, fed=old.feeds)
        keys = {old.graph.output(name).name: key for key, name in workload.inputs.items()}
        for name, value in old.feeds.items():
            if counterpart := self._counterpart(keys.get(name, name), name, self._new.workload.inputs):
                new.feeds[counterpart] = value
        fetched = self._new.workload._replace(outputs={key: names[1] for key, names in self.outputs.items()})
        new.feeds |= seeded_feeds(new.graph, fetched, seed=seed, fed=new.feeds)
        return {key for key, tensor in tensors.items() if tensor}

    def changes(self) -> list[Change]:
        mismatches = dict(zip(self.outputs, self._compare(list(self.outputs.values()))))
        differing = {key: mismatch for key, mismatch in mismatches.items() if mismatch}
        where = f"in signature {self._old.workload.signature!r}, " if self._old.workload.signature else ""
        changes = [
            Change("changed", "result", key, where + mismatch.description, largest=mismatch.largest)
            for key, mismatch in differing.items()
        ]
        if not changes:
            return []
        return [*islice(self._inner_changes([self.outputs[key][0] for key in differing]), 1), *changes]

    def _compare(self, names: list[tuple[str, str]]) -> list[Mismatch | None]:
        old, new = self._old.run([name for name, _ in names]), self._new.run([name for _, name in names])
        return [compare_arrays(after, before, **self._tolerance._asdict()) for before, after in zip(old, new)]

    def _inner_changes(self, outputs: list[str]) -> Iterator[Change]:
        """Yield, in the order of computing, the tensors that both models have on the way to these and that differ."""
        self._old.open_calls()
        self._new.open_calls()
        theirs = {tensor.name for tensor in _on_the_way(self._new, [name for _, name in self.outputs.values()])}
        shared = [tensor for tensor in _on_the_way(self._old, outputs) if tensor.name in theirs]
        size = max(_TENSORS_PER_STEP, len(shared) // _SEARCH_STEPS + 1)
        for start in range(0, len(shared), size):
            tensors = shared[start : start + size]
            for tensor, mismatch in zip(tensors, self._compare([(tensor.name, tensor.name) for tensor in tensors])):
                if mismatch:
                    detail = f"the first that differs ({tensor.node.op}): {mismatch.description}"
                    yield Change("changed", "tensor", tensor.name, detail, largest=mismatch.largest)


def _on_the_way(side: _Side, outputs: list[str]) -> list[Output]:
    """Of a node with several outputs only those that are read count: the others may hold anything."""
    graph = side.graph
    ends = list(map(graph.output, outputs))
    order = ancestors((tensor.node for tensor in ends), done={graph.node(name) for name in side.feeds})
    used = {*ends, *(tensor for node in order for tensor in node.inputs)}
    whole = always_computed(ancestors(order))
    return [tensor for tensor in whole if tensor in used and tensor.node in order]
