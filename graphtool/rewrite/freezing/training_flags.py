"""Finding a model's training flags by what they switch, whatever their names."""

from collections.abc import Collection, Iterable

from graphtool.graph.calls import call_sites, reachable_functions
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.matching.batch_norm import is_training
from graphtool.matching.matcher import recognize
from graphtool.matching.patterns import behind, capture, op
from graphtool.ops.traits import (
    ENTERS,
    IFS,
    MERGES,
    PLACEHOLDERS,
    SAME_ELEMENTS,
    SWITCHES,
    VARIABLES,
)
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.freezing.moving_statistics import is_moving_average
from graphtool.rewrite.passes.training import drop_dropout, is_flag_name
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes

_HANDING_ON = SWITCHES | ENTERS | SAME_ELEMENTS | {"ReadVariableOp", "LogicalNot"}


def training_flags(draft: Draft, needed: Collection[Node]) -> dict[Node, bool]:
    """Return the placeholders and variables that choose between training and inference, with their value for that.

    Such a flag has a batch norm in training mode, its update, or dropout in one of its branches and never in the
    other. Failing that, its name tells.
    """
    votes: dict[Node, set[bool]] = {}
    finder = _TrainingFinder(draft)
    for predicate, taken in finder.conditions_of_training():
        if found := _flag_behind(predicate):
            votes.setdefault(found[0], set()).add(taken == found[1])
    named = {node: False for node in needed if _may_be_flag(node) and is_flag_name(node.name)}
    flags = named | {node: values.pop() for node, values in votes.items() if len(values) == 1}
    return {node: value for node, value in flags.items() if not finder.walk.shape(Output(node))}


def _may_be_flag(node: Node) -> bool:
    return (
        node.op in PLACEHOLDERS | VARIABLES and node.attrs.get("dtype") is dtypes.bool_ and not node.attrs.get("shape")
    )


_FLAG = behind(_HANDING_ON, capture("flag", op(PLACEHOLDERS | VARIABLES, where=_may_be_flag)))


def _flag_behind(predicate: Output) -> tuple[Node, bool] | None:
    """Return the flag, and whether the predicate is its negation."""
    if (match := recognize(_FLAG, predicate)) is None:
        return None
    return match.captures["flag"].node, sum(node.op == "LogicalNot" for node in (match.root, *match.inner)) % 2 == 1


class _TrainingFinder:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._functions: dict[str, bool] = {}
        self.walk = Walk(draft, draft.graph)

    def conditions_of_training(self) -> Iterable[tuple[Output, bool]]:
        """Yield each predicate with the value under which something trains, of the innermost conditional around it."""
        around: dict[Node, tuple[tuple[Output, bool], ...]] = {}
        for node in ancestors(self._draft.graph):
            paths = [around.get(source, ()) for source in node.control_inputs]
            for source, port in node.inputs:
                opens = source.op in SWITCHES and len(source.inputs) == 2
                paths.append((*around.get(source, ()), *([(source.inputs[1], port == 1)] if opens else [])))
            deepest = max(paths, key=len, default=())
            around[node] = deepest[:-1] if node.op in MERGES else deepest
            if around[node] and _trains(node, self.walk):
                yield around[node][-1]
            for site in call_sites(node) if node.op in IFS else ():
                if any(map(self._function_trains, reachable_functions(node.graph, [site.function.name]))):
                    yield node.inputs[0], site.attr == "then_branch"

    def _function_trains(self, name: str) -> bool:
        if name not in self._functions:
            walk = Walk(self._draft, self._draft.graph.library[name].body)
            self._functions[name] = any(_trains(node, walk) for node in walk.body)
        return self._functions[name]


def _trains(node: Node, walk: Walk) -> bool:
    if node.find_signature() is None:
        return False
    return is_training(node) or is_moving_average(node) or drop_dropout.propose(node, walk) is not None
