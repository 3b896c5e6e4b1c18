"""How often a counted loop goes round."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, floor, isfinite

from graphtool.graph.function import ARGUMENT, Function
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import origin_behind
from graphtool.ops.facts import Fact
from graphtool.ops.traits import ADDITIONS, ENTERS, IDENTITIES, MERGES, NEXT_ITERATIONS, ORDERINGS, SWITCHES

FactOf = Callable[[Output], Fact]
_Counter = tuple[float, float]  # Its start and its step.
_NO_BOUND = 2**31 - 1  # As a maximum of iterations, it stands for none.
_MOST_TERMS = 16


def v1_trips(loop_cond: Node, fact_of: FactOf) -> int | None:
    """Return the most iterations that a loop's counters allow, or None if none bounds it."""

    def variable_of(tensor: Output) -> Node:
        node = _source(tensor).node
        return _source(node.inputs[0]).node if node.op in SWITCHES and node.inputs else node

    def counter_of(tensor: Output) -> _Counter | None:
        merge = variable_of(tensor)
        sources = [each.node for each in merge.inputs if each.node.inputs] if merge.op in MERGES else []
        entries, nexts = ([n.inputs[0] for n in sources if n.op in ops] for ops in (ENTERS, NEXT_ITERATIONS))
        if not (entries and nexts):
            return None
        return _counter(fact_of(entries[0]), nexts[0], lambda each: variable_of(each) is merge, fact_of)

    return _trips(loop_cond.inputs[0], counter_of, fact_of) if loop_cond.inputs else None


def while_trips(
    condition: Function, in_condition: FactOf, body: Function, in_body: FactOf, starts: Sequence[Fact]
) -> int | None:
    """Return how often a While runs whose variables begin as `starts`, or None if that is unknown."""

    def counter_of(tensor: Output) -> _Counter | None:
        node = _source(tensor).node
        index = node.attrs["index"] if node.op == ARGUMENT else None
        if index is None or index >= min(len(starts), len(body.arguments), len(body.results)):
            return None
        argument, results = body.arguments[index], body.results[index].inputs
        if not results:
            return None
        return _counter(starts[index], results[0], lambda each: _source(each).node is argument, in_body)

    results = [tensor for result in condition.results for tensor in result.inputs]
    return _trips(results[0], counter_of, in_condition) if results else None


def for_trips(start: Fact, limit: Fact, delta: Fact) -> int | None:
    first, end, step = map(_number, (start, limit, delta))
    return None if first is None or end is None or not step else max(ceil((end - first) / step), 0)


def _counter(start: Fact, after: Output, is_itself: Callable[[Output], bool], fact_of: FactOf) -> _Counter | None:
    update, first = _source(after).node, _number(start)
    if first is None or len(update.inputs) != 2 or not (update.op in ADDITIONS or update.op == "Sub"):
        return None
    for itself, other in (update.inputs, update.inputs[::-1])[: 1 if update.op == "Sub" else 2]:
        if is_itself(itself) and (step := _number(fact_of(other))):
            return first, -step if update.op == "Sub" else step
    return None


def _trips(predicate: Output, counter_of: Callable[[Output], _Counter | None], fact_of: FactOf) -> int | None:
    bounds = []
    for test in _comparisons(predicate):
        low, high = test.inputs[:: 1 if test.op.startswith("Less") else -1]
        for moving, fixed, direction in ((low, high, 1), (high, low, -1)):
            counter, limit = counter_of(moving), _number(fact_of(fixed))
            if counter is not None and limit is not None and counter[1] * direction > 0:
                steps = (limit - counter[0]) / counter[1]
                bounds += [max(floor(steps) + 1 if test.op.endswith("Equal") else ceil(steps), 0)]
    return min((bound for bound in bounds if bound < _NO_BOUND), default=None)


def _comparisons(predicate: Output) -> Iterator[Node]:
    """Yield the comparisons that must all hold."""
    pending = [predicate]
    for _ in range(_MOST_TERMS):
        node = _source(pending.pop()).node if pending else None
        if node is not None and node.op == "LogicalAnd":
            pending += node.inputs
        elif node is not None and node.op in ORDERINGS and len(node.inputs) == 2:
            yield node


def _number(fact: Fact) -> float | None:
    value = fact.value
    if value is None or value.size != 1 or value.dtype.kind not in "iuf" or not isfinite(number := value.item()):
        return None
    return float(number)


def _source(tensor: Output) -> Output:
    return origin_behind(tensor, IDENTITIES)
