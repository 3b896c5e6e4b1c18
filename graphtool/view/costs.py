"""What each drawn node costs, as `inspect --cost` counts it."""

from collections.abc import Iterable
from typing import NamedTuple

from graphtool.diagnostics import GraphToolError, plural
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.inspection.costs.estimate import node_costs
from graphtool.view.models import Model


class Cost(NamedTuple):
    """`is_partial` says that a size or the length of a loop is unknown, so that there are more `flops`."""

    flops: int = 0
    parameters: int = 0
    is_partial: bool = False

    def text(self, *, exact: bool = False) -> str:
        """Return "1.2M FLOPs, 864 parameters", less what is 0."""
        parts = [
            prefix + (plural(count, noun) if exact or count < 1000 else f"{_rounded(count)} {noun}s")
            for prefix, count, noun in (
                ("over " * self.is_partial, self.flops, "FLOP"),
                ("", self.parameters, "parameter"),
            )
            if count
        ]
        return ", ".join(parts)


def total(costs: Iterable[Cost]) -> Cost:
    flops, parameters, partial = zip(Cost(), *costs)
    return Cost(sum(flops), sum(parameters), any(partial))


def costs_of(stored: Graph, model: Model) -> dict[Node, Cost]:
    """A loop, a branch or a closed call bears the cost of all inside it. A graph that cannot be counted has none."""
    try:
        entries = node_costs(stored, signature=model.signature)
    except GraphToolError:
        return {}
    at_path = {model.places[node].path if model.places else node.name: node for node in model.graph}
    costs: dict[Node, Cost] = {}
    for entry in entries:
        path = entry.path
        while path and path not in at_path:
            path = path.rpartition("/")[0]
        if path:
            cost = Cost(entry.flops or 0, entry.parameters, entry.flops is None or not entry.is_counted)
            node = at_path[path]
            costs[node] = total((costs[node], cost)) if node in costs else cost
    return costs


def _rounded(count: int) -> str:
    """Three digits and a prefix, such as 1.25M."""
    mantissa, exponent = f"{min(count, 10**300):.2e}".split("e")
    thousands, shift = divmod(int(exponent), 3)
    if thousands > len("kMGTP"):
        return f"{mantissa}e{int(exponent)}"
    return f"{float(mantissa) * 10**shift:.{2 - shift}f}{'kMGTP'[thousands - 1]}"
