"""Loading a model into a session as its steps need it: variables, saved tables, assets and init ops."""

import os
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from graphtool.diagnostics import FileError, GraphError, Location, UsageError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.model.assets import asset_paths
from graphtool.model.companions import checkpoint_prefix
from graphtool.model.initializers import Setup, independent_setups, init_ops
from graphtool.model.resources import Resource, resources_used
from graphtool.model.weights import CheckpointLike, Weights, may_have_checkpoint, opened, own_checkpoint
from graphtool.ops.families.state.variables import variable_cell
from graphtool.ops.registry import find_kernel
from graphtool.ops.traits import ASSIGNMENTS
from graphtool.runtime.planning.compiler import Request
from graphtool.runtime.planning.pruning import Pruned
from graphtool.system.forking import ForkSafeLock
from graphtool.system.stamps import stamp_of
from graphtool.tensors.arrays import Array


class Restorer:
    """Gives each step the state that it would find had the whole model been loaded first.

    `run` is the session's own. Raises GraphError for an asset that leaves the model's folder, and FileError for a
    `checkpoint` that is not there.
    """

    def __init__(
        self, graph: Graph, checkpoint: CheckpointLike | None, resources: dict[Hashable, Any], run: Callable[[Any], Any]
    ) -> None:
        self._graph = graph
        self._given = None if checkpoint is None else opened(checkpoint)
        self._resources = resources
        self._run = run
        self._assets = asset_paths(graph)
        prefix = checkpoint_prefix(graph) if checkpoint is None else None
        self._indexes = [] if prefix is None or graph.contents.checkpoint is not None else [Path(f"{prefix}.index")]
        self._stamps = {path: stamp_of(path) for path in (*self._indexes, *self._assets.values())}
        self._restored_tables: set[Resource] = set()
        self._served: set[Request] = set()
        self._loading = ForkSafeLock()
        self._revision = graph.edit_revision
        self._pending_setups = independent_setups(graph, init_ops(graph))
        self._has_nothing_to_load = not (checkpoint is not None or may_have_checkpoint(graph) or self._pending_setups)

    @property
    def asset_files(self) -> Collection[Path]:
        return self._assets.values()

    @property
    def assets(self) -> dict[Output, Any]:
        """The path to feed to each asset's tensor."""
        return {output: os.fsencode(path) for output, path in self._assets.items() if output.node in self._graph}

    def load_for(self, request: Request, graph: Graph) -> None:
        """Restore and initialize what this step uses, unless that has been done. `graph` may be a copy of the model."""
        if self._loading.is_abandoned:
            message = "the process was forked while another thread was loading this Session's variables or tables"
            raise UsageError("session-closed", message, hint="make a new Session, or run one step before forking")
        if self._revision != self._graph.edit_revision:
            self._revision, self._served = self._graph.edit_revision, set()
        if self._has_nothing_to_load or request in self._served:
            return
        step = Pruned(graph, *request)
        if used := resources_used(graph, step.nodes):
            with self._loading:
                self._run_setups([setup for setup in self._pending_setups if not setup.resources.isdisjoint(used)])
                self._restore(used, step)
        self._served.add(request)

    def _run_setups(self, setups: list[Setup]) -> None:
        """Run these pending setup ops.

        They are a step like any other, so what they read is restored before they run.
        """
        for setup in setups:
            self._require_unchanged(self._assets.values())
            self._pending_setups.remove(setup)
            try:
                self._run(list(setup.ops))
            except BaseException:
                self._pending_setups.append(setup)
                raise

    def _require_unchanged(self, paths: Collection[Path]) -> None:
        """Raise FileError if one of these files has changed.

        These files are first read when a step needs them, by when they may be another export's.
        """
        for path in paths:
            if self._stamps[path] not in (None, stamp_of(path)):
                message = "the file has been changed or replaced since the session began"
                raise FileError("changed-file", message, Location(file=str(path)), "load the model again")

    @cached_property
    def weights(self) -> Weights | None:
        """The checkpoint that values are restored from, paired with the graph."""
        self._require_unchanged(self._indexes)
        if self._indexes and self._graph.origin is not None:
            self._graph.origin.require_current()
        checkpoint = own_checkpoint(self._graph) if self._given is None else self._given
        return None if checkpoint is None else Weights(self._graph, checkpoint)

    def _restore(self, used: Mapping[Resource, list[Node]], step: Pruned) -> None:
        running, fetched = set(step.nodes), {output.node for output in step.fetches}
        unset = {resource: _Uses(nodes, running) for resource, nodes in used.items() if self._is_unset(resource)}
        read = [key for key, uses in unset.items() if not uses.only_assign or not fetched.isdisjoint(used[key])]
        if not read or (weights := self.weights) is None:
            return
        # A step that gives a variable its first value may also read it, and needs no key for that.
        wanted = [key for key in read if key in weights.state and (weights.has(key) or not unset[key].assign)]
        for resource, values in weights.read(wanted):
            if resource.is_variable:
                variable_cell(self._resources, resource.container, resource.name).value = values[0]
            else:
                self._fill_table(resource, weights.state[resource].node, values)

    def _is_unset(self, resource: Resource) -> bool:
        if resource.is_variable:
            return variable_cell(self._resources, resource.container, resource.name).value is None
        return resource not in self._restored_tables

    def _fill_table(self, resource: Resource, table: Node, contents: list[Array]) -> None:
        import_table = find_kernel("LookupTableImportV2")
        assert import_table is not None
        self._restored_tables.add(resource)  # First, because fetching the handle is a step that uses the table.
        try:
            import_table(self._run(Output(table)), *contents)
        except GraphError as error:
            self._restored_tables.remove(resource)
            raise error.at(table.location) from None


class _Uses:
    """How a step uses a resource's nodes."""

    def __init__(self, nodes: list[Node], running: Collection[Node]) -> None:
        edges = [
            edge
            for node in nodes
            for edge in node.graph.out_edges(node)
            if edge.target in running or node.graph.function_name is not None
        ]
        assigning = [edge.target.op in ASSIGNMENTS and edge.slot == 0 for edge in edges]
        self.assign = any(assigning)
        self.only_assign = self.assign and all(assigning)
