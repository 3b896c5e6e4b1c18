"""Scopes, collections and the seed of whichever graph is at hand. Graph's methods of the same names say more."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from graphtool.authoring import eager
from graphtool.authoring.emitting import graph_for
from graphtool.graph.default import get_default_graph
from graphtool.graph.scopes import active_graph, current_scope, merged_device, named, scoped


def executing_eagerly() -> bool:
    """Whether an op would run at once: outside `graph.as_default()`, `with Session()` and traced functions."""
    return active_graph() is None


def name_scope(name: str | None) -> AbstractContextManager[str]:
    """Put new ops and variables under a scope, and yield it."""
    return named(active_graph(), name)


def device(device_name: str | None) -> AbstractContextManager[None]:
    """Pin new nodes to a device. Whatever runs here runs on the CPU."""
    graph = active_graph()
    return scoped(graph, device=merged_device(current_scope(graph).device, device_name))


def container(container_name: str) -> AbstractContextManager[None]:
    """Put new variables, tables and queues in this container."""
    return scoped(active_graph(), container=container_name)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """Colocate new nodes with an op, tensor or variable."""
    graph = graph_for([op])
    return nullcontext() if graph is None else graph.colocate_with(op, ignore_existing)


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Make new nodes wait for these ops or tensors. Eager ops run in order anyway."""
    waited_for = None if control_inputs is None else list(control_inputs)
    graph = graph_for(waited_for or ())
    return nullcontext() if graph is None else graph.control_dependencies(waited_for)


def add_to_collection(name: str, value: Any) -> None:
    """Append a value to one of the default graph's collections."""
    get_default_graph().add_to_collection(name, value)


def get_collection(key: str, scope: str | None = None) -> list[Any]:
    """Return the values in one of the default graph's collections."""
    return get_default_graph().get_collection(key, scope)


def set_random_seed(seed: int | None) -> None:
    """Make random ops repeatable from here on: the active graph's, or else eager ones and functions traced later."""
    if (graph := active_graph()) is not None:
        graph.seed = seed
    else:
        eager.STATE.seed, eager.STATE.seeded_ops = seed, 0
        eager.STATE.sessions.clear()
