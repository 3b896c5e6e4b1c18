"""Running graphs."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from graphtool.diagnostics import Diagnostic, GraphError, UsageError
from graphtool.graph.default import activated, active_session, get_default_graph
from graphtool.graph.graph import Element, Graph
from graphtool.graph.node import Node, Output
from graphtool.model.weights import CheckpointLike
from graphtool.runtime.compiler import Compiler, Request
from graphtool.runtime.context import Environment
from graphtool.runtime.failures import NodeFailure
from graphtool.runtime.feeds import StaticShapes, checked_feed
from graphtool.runtime.fetches import map_fetches
from graphtool.runtime.files import FileAccess
from graphtool.runtime.limits import RunningStep, running_step
from graphtool.runtime.profile import Profile
from graphtool.runtime.program import Program
from graphtool.runtime.restore import Restorer
from graphtool.system.forking import ForkSafeLock
from graphtool.tensors.arrays import Array


def _log_info(text: str) -> None:
    import logging

    logging.getLogger("graphtool").info("%s", text)


class Session:
    """Runs a graph with NumPy, and keeps its variables, tables and queues from one step to the next.

        with Session(graph) as session:
            session.run("init")
            scores = session.run("scores:0", {"images:0": batch})

    `graph` defaults to the default graph, and may grow or change between steps. Within `with session:` it is the
    default graph, and `tensor.eval()` uses the session.
    Variables are restored when a step first needs them, from `checkpoint`, or else from a SavedModel's own or the one
    beside a .meta file. A SavedModel's assets are fed and its init op is run in the same way.
    File ops fail unless `allow_io` is set or `allow_reading` covers the file. A step is stopped after `timeout`
    seconds, or after `max_iterations` loop iterations (0 is no limit). With neither, it is stopped once it is past
    both 100,000 iterations and 10 seconds.
    Repeated steps and long loops are fused and compiled, which can change how floats round; `fast_paths=False` runs
    every node on its own, every time.
    Sessions that are given one `resources` dict share their state. `log` gets what Print ops say, which otherwise
    goes to the "graphtool" logger at level INFO.
    """

    def __init__(
        self,
        graph: Graph | None = None,
        *,
        checkpoint: CheckpointLike | None = None,
        allow_io: bool = False,
        timeout: float | None = None,
        max_iterations: int | None = None,
        fast_paths: bool = True,
        resources: dict[Hashable, Any] | None = None,
        log: Callable[[str], None] | None = None,
    ) -> None:
        self.graph = graph = graph or get_default_graph()
        self._entered = ExitStack()
        self.timeout = timeout
        self.max_iterations = max_iterations
        self._fast_paths = fast_paths
        self._environment = Environment(
            {} if resources is None else resources, FileAccess(allow_all=allow_io), log or _log_info
        )
        self._lock = ForkSafeLock(outermost=True)
        self._is_closed = False
        self._restorer = Restorer(graph, checkpoint, self.resources, self.run)
        for path in self._restorer.asset_files:
            self.allow_reading(path)
        self._forget_plans()

    def __enter__(self) -> Self:
        self._entered.enter_context(activated(self.graph))
        self._entered.callback(active_session.reset, active_session.set(self))
        return self

    def __exit__(self, *_exception: object) -> None:
        self._entered.close()
        self.close()

    @property
    def resources(self) -> dict[Hashable, Any]:
        """The variables, tables and queues, by (kind, container, shared name)."""
        return self._environment.resources

    def allow_reading(self, path: str | os.PathLike[str]) -> None:
        """Let the graph read this file, or all that is in this folder."""
        self._environment.files.allow_reading(path)

    def close(self) -> None:
        """Let go of the plans. The session runs nothing more."""
        self._is_closed = True
        self._forget_plans()

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None, *, profile: Profile | None = None) -> Any:
        """Run one step, and return the fetches' values in the same nested lists, tuples and dicts.

        A tensor ("y:0", an Output) gives an array that is the caller's own; strings are `bytes` in an object array.
        A node ("train", a Node) is run, and gives None. Any tensor can be fed. Raises GraphError, before anything
        runs, with every bad or missing feed and op without a kernel; and later for the node that fails.
        """
        with self._lock:
            elements = map_fetches(self.graph.element, fetches)
            program, request, feeds = self._prepare(elements, feed_dict or {})
            self._restorer.load_for(request)
            values = dict(zip(request[1], self._execute(program, feeds, profile)))
            return map_fetches(lambda item: np.array(values[item], order="C") if item in values else None, elements)

    def prepare(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> None:
        """Check and compile a step as `run` does, but run nothing."""
        with self._lock:
            self._prepare(map_fetches(self.graph.element, fetches), feed_dict or {})

    def _forget_plans(self) -> None:
        self._compiler = Compiler(self.graph, self._environment, fast_paths=self._fast_paths)
        self._shapes = StaticShapes(self.graph)

    def _prepare(self, elements: Any, feed_dict: Mapping[Any, Any]) -> tuple[Program, Request, list[Array]]:
        if self._is_closed:
            raise UsageError("session-closed", "attempted to use a closed Session")
        if self._lock.is_abandoned or not self._compiler.is_current:
            self._lock.is_abandoned = False
            self._forget_plans()
        wanted: dict[Element, None] = {}
        map_fetches(wanted.setdefault, elements)
        fed = self._restorer.with_assets(self._fed_tensors(feed_dict))
        tensors = tuple(item for item in wanted if isinstance(item, Output))
        request = tuple(fed), tensors, tuple(item for item in wanted if isinstance(item, Node))
        faults: list[Diagnostic] = []
        arrays = []
        for output, value in fed.items():
            try:
                arrays.append(checked_feed(output, value, self._shapes.of(output)))
            except GraphError as error:
                faults += error.diagnostics
        try:
            program = self._compiler.plan(request)
        except GraphError as error:
            faults += error.diagnostics
        if faults:
            raise GraphError.of(faults)
        return program, request, arrays

    def _fed_tensors(self, feed_dict: Mapping[Any, Any]) -> dict[Output, Any]:
        fed: dict[Output, Any] = {}
        for key, value in feed_dict.items():
            output = self.graph.output(key)
            if output in fed:
                raise GraphError("bad-feed", f"tensor {output.name!r} is fed twice", output.node.location)
            fed[output] = value
        return fed

    def _execute(self, program: Program, feeds: Sequence[Array], profile: Profile | None) -> Sequence[Array]:
        running = RunningStep(self.timeout, self.max_iterations, profile)
        token = running_step.set(running)
        try:
            with np.errstate(all="ignore"):
                return program.run(*feeds)
        except NodeFailure as failure:
            raise failure.as_error() from failure.cause
        finally:
            running_step.reset(token)
            for ending in reversed(running.endings):
                ending()
