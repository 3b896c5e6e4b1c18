"""One step from a model's saved state, which gives the same values each time."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.initializers import init_ops, table_setup
from graphtool.model.weights import CheckpointLike
from graphtool.runtime.session import Session
from graphtool.tensors.arrays import Array

STEP_SECONDS = 10


def fresh_run(
    graph: Graph,
    fetches: Iterable[str],
    feeds: Mapping[str, Any],
    *,
    timeout: float | None,
    checkpoint: CheckpointLike | None = None,
    fill_tables: bool = True,
    steps: int = 1,
    state: Mapping[str, str] = {},
) -> list[Array]:
    """Return the tensors' values. `fill_tables` does what the caller of a model without an init op must do first.

    Those of further `steps` follow. In them, each input in `state` that has no feed gets the last value of its output.
    """
    graph = _seeded(graph)
    elements = list(map(graph.element, fetches))
    tensors = [Output(each) if isinstance(each, Node) and each.outputs else each for each in elements]
    with Session(graph, timeout=timeout, checkpoint=checkpoint) as session:
        if fill_tables and not init_ops(graph):
            session.run(table_setup(graph, ancestors(map(graph.node, tensors))))
        values, carried = list[Array](), dict[str, Array]()
        for _ in range(steps):
            results, carried = session.run([tensors, state], {**carried, **feeds})
            values += results
    return values


def _seeded(graph: Graph) -> Graph:
    """Return the graph with one seed for all unseeded random ops, which a rewrite may have renamed or reordered."""
    if _unseeded(graph):
        graph = graph.clone()
        for node in _unseeded(graph):
            node.graph.update_node(node, attrs=node.attrs.updated({"seed2": 1}))
    return graph


def _unseeded(graph: Graph) -> list[Node]:
    random = (node for body in all_graphs(graph) for node in body if node.spec and "seed2" in node.spec.attr_kinds)
    return [node for node in random if not any(node.attrs.of_kind(seed, "int", 0) for seed in ("seed", "seed2"))]
