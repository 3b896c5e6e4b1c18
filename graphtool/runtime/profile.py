"""Where a run's time goes."""

from collections import Counter
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

from graphtool.diagnostics import Location
from graphtool.runtime.planning.steps import Step


class Cost(NamedTuple):
    """The time that one node, or all nodes of one op, took."""

    name: str
    op: str
    calls: int
    seconds: float


class Profile:
    """Collects each node's own time over the steps that it is passed to. A loop or call excludes what runs in it."""

    def __init__(self) -> None:
        self._seconds: dict[Location, float] = {}
        self._calls: Counter[Location] = Counter()
        self._attributed = 0.0

    def timed(self, step: Step, inputs: Sequence[Any]) -> Sequence[Any]:
        attributed_before, start = self._attributed, perf_counter()
        results = step.call(*inputs)
        own = perf_counter() - start - (self._attributed - attributed_before)
        self._attributed += own
        self._seconds[step.location] = self._seconds.get(step.location, 0.0) + own
        self._calls[step.location] += step.operation is not None
        return results

    def by_node(self) -> list[Cost]:
        """Return the nodes, slowest first. One in a function is named `node@function`."""
        return self._costs(lambda at: f"{at.node}@{at.function}" if at.function else str(at.node))

    def by_op(self) -> list[Cost]:
        """Return the op types, slowest first."""
        return self._costs(lambda at: str(at.op))

    def _costs(self, name_of: Callable[[Location], str]) -> list[Cost]:
        costs: dict[str, Cost] = {}
        for location, seconds in self._seconds.items():
            name = name_of(location)
            cost = costs.get(name) or Cost(name, str(location.op), 0, 0.0)
            costs[name] = cost._replace(calls=cost.calls + self._calls[location], seconds=cost.seconds + seconds)
        return sorted(costs.values(), key=lambda cost: -cost.seconds)
