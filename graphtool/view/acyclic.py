"""Keeping folded groups from forming a cycle that the graph does not have.

If the siblings in every group form no cycle, then no picture does, whichever groups are open.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphtool.view.scene import Item

if TYPE_CHECKING:
    import networkx

Parts = Sequence[Sequence[Item]]


def quotient(parts: Parts) -> networkx.DiGraph[int]:
    """Return the edges between the parts, by their positions. Those that close the graph's own loops are left out."""
    import networkx

    part_of = {item: index for index, part in enumerate(parts) for item in part}
    network: networkx.DiGraph[int] = networkx.DiGraph()
    network.add_nodes_from(range(len(parts)))
    network.add_edges_from(
        (tail, head)
        for item, head in part_of.items()
        for source in item.sources()
        if (tail := part_of.get(source, head)) != head
    )
    return network


def cycles(parts: Parts) -> list[list[int]]:
    """Return each set of parts that lead to one another."""
    import networkx

    if sum(map(len, parts)) == len(parts):
        return []
    return [sorted(found) for found in networkx.strongly_connected_components(quotient(parts)) if len(found) > 1]


def in_stages(parts: Parts) -> list[list[list[Item]]]:
    """Return each part as one or more pieces, such that the pieces form no cycle."""
    pieces = [[list(part)] for part in parts]
    for cycle in cycles(parts):
        stages = _stages([parts[index] for index in cycle])
        for index in cycle:
            by_stage: dict[int, list[Item]] = {}
            for item in parts[index]:
                by_stage.setdefault(stages[item], []).append(item)
            pieces[index] = [by_stage[stage] for stage in sorted(by_stage)]
    return pieces


def _stages(parts: Parts) -> dict[Item, int]:
    """Put the parts in a row, and start a new stage wherever an edge leads back in it."""
    import networkx

    part_of = {item: index for index, part in enumerate(parts) for item in part}
    items = sorted(part_of, key=lambda item: item.position)
    entered = (item for item in items if any(part_of.get(s, part_of[item]) != part_of[item] for s in item.sources()))
    # The row starts where the data does, and follows the edges as far as it can.
    start = next(part_of[source] for source in next(entered).sources() if source in part_of)
    row = reversed(list(networkx.dfs_postorder_nodes(quotient(parts), start)))
    ranks = {part: rank for rank, part in enumerate(row)}
    rank = {item: ranks[part_of[item]] for item in items}
    stages: dict[Item, int] = {}
    readers: dict[Item, list[Item]] = {item: [] for item in items}
    for item in items:
        sources = [source for source in item.sources() if source in rank]
        stages[item] = max((stages[source] + (rank[source] > rank[item]) for source in sources), default=0)
        for source in sources:
            readers[source].append(item)
    for item in reversed(items):  # A weight belongs with what reads it, however early it could be made.
        if readers[item] and all(rank[reader] == rank[item] for reader in readers[item]):
            stages[item] = min(stages[reader] for reader in readers[item])
    return stages
