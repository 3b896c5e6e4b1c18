"""Running graphs."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from threading import active_count
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from graphtool.diagnostics import Diagnostic, GraphError, UsageError
from graphtool.graph.default import get_default_graph
from graphtool.graph.graph import Element, Graph, as_graph
from graphtool.graph.node import Node, Output
from graphtool.graph.scopes import activated, active_session
from graphtool.model.resources import resource_of
from graphtool.model.weights import CheckpointLike, declared_shape
from graphtool.ops.families.state.variables import Variable, store, variable_cell
from graphtool.runtime.context import Environment
from graphtool.runtime.failures import NodeFailure
from graphtool.runtime.feeding.feeds import StaticShapes, borrowed_feed, checked_feed
from graphtool.runtime.fetches import map_fetches
from graphtool.runtime.files import FileAccess
from graphtool.runtime.limits import RunningStep, running_step
from graphtool.runtime.naming import Hidden, Meanings, OpenedCopy
from graphtool.runtime.planning.compiler import Compiler, Request
from graphtool.runtime.planning.program import Program
from graphtool.runtime.profile import Profile
from graphtool.runtime.restore import Restorer
from graphtool.runtime.turns import Turns
from graphtool.system.forking import ForkSafeLock
from graphtool.tensors.arrays import Array

if TYPE_CHECKING:
    import networkx

    from graphtool.runtime.numerics import NumericsCheck


def _log_info(text: str) -> None:
    import logging

    logging.getLogger("graphtool").info("%s", text)


def _numerics_check() -> "NumericsCheck":
    from graphtool.runtime.numerics import NumericsCheck

    return NumericsCheck()


_LARGE_FEED_BYTES = 2**16


class _Stage:
    """A graph that steps run on, with its plans."""

    def __init__(self, graph: Graph, environment: Environment, *, fast_paths: bool) -> None:
        self.graph = graph
        self.compiler = Compiler(graph, environment, fast_paths=fast_paths)
        self.shapes = StaticShapes(graph)


class _Step(NamedTuple):
    graph: Graph
    elements: Any  # The fetches, in their structure.
    compiler: Compiler
    program: Program
    request: Request
    feeds: list[Array]
    variables: dict[Variable, Array]  # The resource variables that are fed.


class Session:
    """Runs a graph with NumPy, and keeps its variables, tables and queues from one step to the next.

        with Session(graph) as session:
            session.run("init")
            scores = session.run("scores:0", {"images:0": batch})

    `graph` defaults to the default graph, and may grow or change between steps. Within `with session:` it is the
    default graph, and `tensor.eval()` uses the session. A network is converted once, by `Graph.from_networkx`.
    Variables are restored when a step first needs them, from `checkpoint`, or else from a SavedModel's own or the one
    beside a .meta file. A SavedModel's assets are fed and its init op is run in the same way.
    File ops fail unless `allow_io` is set or `allow_reading` covers the file. A step is stopped after `timeout`
    seconds, or after `max_iterations` loop iterations (0 is no limit). With neither, it is stopped once it is past
    both 100,000 iterations and 10 seconds.
    Repeated steps and long loops are fused or, with the `fast` extra, handed to ONNX Runtime, which can change how
    floats round; `fast_paths=False` runs every node on its own, every time. Steps from several threads run at the
    same time, unless they write state. With `check_numerics`, a step fails at the first node that makes a NaN or an
    infinity, and the error gives the ranges of that node's inputs.
    Sessions that are given one `resources` dict share their state. `log` gets what Print ops say, which otherwise
    goes to the "graphtool" logger at level INFO.
    """

    def __init__(
        self,
        graph: "Graph | networkx.DiGraph[str] | None" = None,
        *,
        checkpoint: CheckpointLike | None = None,
        allow_io: bool = False,
        timeout: float | None = None,
        max_iterations: int | None = None,
        fast_paths: bool = True,
        check_numerics: bool = False,
        resources: dict[Hashable, Any] | None = None,
        log: Callable[[str], None] | None = None,
    ) -> None:
        self.graph = graph = get_default_graph() if graph is None else as_graph(graph)
        self._entered = ExitStack()
        self.timeout = timeout
        self.max_iterations = max_iterations
        self._fast_paths = fast_paths and not check_numerics  # Fused nodes have no results of their own.
        self._numerics = _numerics_check() if check_numerics else None
        self._environment = Environment(
            {} if resources is None else resources, FileAccess(allow_all=allow_io), log or _log_info
        )
        self._environment.wrap_kernel = None if self._numerics is None else self._numerics.checked
        self._lock = ForkSafeLock(outermost=True)
        self._turns = Turns(self._lock)
        self._is_closed = self._has_run = False
        self._restorer = Restorer(graph, checkpoint, self.resources, self.run)
        for path in self._restorer.asset_files:
            self.allow_reading(path)
        self._meanings = Meanings(graph)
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
        A node ("train", a Node) is run, and gives None. A key of the default signature, a variable's name and a name
        inside a function each give a value. Any of these tensors can be fed, a variable for this step only. Raises
        GraphError, before anything runs, with every bad or missing feed and op without a kernel; and later for the
        node that fails.
        """
        with ExitStack() as held:
            with self._lock:
                step = self._prepare(fetches, feed_dict or {})
                held.enter_context(self._turns.shared() if self._can_share(step) else self._turns.alone())
                self._restorer.load_for(step.request, step.graph)
                self._has_run = True
            own = {cell: cell.value for cell in step.variables}
            try:
                for cell, value in step.variables.items():
                    store(cell, value)
                values = dict(zip(step.request[1], self._execute(step.program, step.feeds, profile)))
                if self._numerics is not None:
                    self._numerics.require_no_nan(step.graph, step.request, step.feeds, values)
            finally:
                for cell, before in own.items():
                    cell.value = before
            return map_fetches(lambda x: np.array(values[x], order="C") if x in values else None, step.elements)

    def prepare(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> None:
        """Check and compile a step as `run` does, but run nothing."""
        with self._lock:
            self._prepare(fetches, feed_dict or {})

    def save_checkpoint(self, prefix: str | os.PathLike[str]) -> Path:
        """Write the variables and saved tables as they are now, under the model's own keys, and return the prefix.

        What no step has touched keeps its value from the checkpoint that the session began with, so the model's saver
        can restore the result. Raises GraphError, and writes nothing, if that saver would miss a variable.
        """
        from graphtool.runtime.saving import save_state

        with self._turns.alone():
            self.prepare([])  # It refuses a closed session.
            return save_state(self.graph, self._restorer.weights, self.resources, self.run, prefix)

    def _can_share(self, step: _Step) -> bool:
        """Whether a step may run at the same time as others. A program with one thread never pays for finding out."""
        if active_count() == 1 or step.variables or self._numerics is not None:
            return False
        return not step.compiler.writes_state(step.request)

    def _forget_plans(self) -> None:
        self._stage = _Stage(self.graph, self._environment, fast_paths=self._fast_paths)
        self._copy: OpenedCopy | None = None
        self._copy_stage: _Stage | None = None

    def _prepare(self, fetches: Any, feed_dict: Mapping[Any, Any]) -> _Step:
        if self._is_closed:
            raise UsageError("session-closed", "attempted to use a closed Session")
        if self._lock.is_abandoned or not self._stage.compiler.is_current:
            self._lock.is_abandoned = False
            self._forget_plans()
        stage, elements, fed = self._resolve(fetches, feed_dict)
        faults: list[Diagnostic] = []
        arrays, variables = {}, {}
        for output, value in fed.items():
            node = output.node
            try:
                if node.op == "VarHandleOp" and not _is_handle(value) and (resource := resource_of(node)):
                    cell = variable_cell(self.resources, resource.container, resource.name)
                    variables[cell] = checked_feed(output, value, declared_shape(node), node.signature.attrs["dtype"])
                else:
                    arrays[output] = borrowed_feed(output, value, stage.shapes.of(output))
            except GraphError as error:
                faults += error.diagnostics
                arrays[output] = value
        wanted: dict[Element, None] = {}
        map_fetches(wanted.setdefault, elements)
        tensors = tuple(item for item in wanted if isinstance(item, Output))
        request = tuple(arrays), tensors, tuple(item for item in wanted if isinstance(item, Node))
        try:
            program = stage.compiler.plan(request)
        except GraphError as error:
            faults += error.diagnostics
        if faults:
            raise GraphError.of(faults)
        feeds = [self._own(array, stage.compiler, request) for array in arrays.values()]
        return _Step(stage.graph, elements, stage.compiler, program, request, feeds, variables)

    def _own(self, feed: Array, compiler: Compiler, request: Request) -> Array:
        """Copy a feed, which state might keep. A first step, or a small feed, is not worth asking whether any does."""
        is_large = feed.nbytes >= _LARGE_FEED_BYTES and feed.flags.carray and not feed.dtype.hasobject
        if is_large and self._has_run and not compiler.writes_state(request):
            return feed.view(np.ndarray)
        return np.array(feed, order="C")

    def _resolve(self, fetches: Any, feed_dict: Mapping[Any, Any]) -> tuple[_Stage, Any, dict[Output, Any]]:
        """Return where the step runs, and its fetches and feeds there: on a copy, if any is not at the top level."""
        meanings: list[Element | Hidden] = []

        def fetched(wanted: Any) -> Element | Hidden:
            meanings.append(self._meanings.fetched(wanted))
            return meanings[-1]

        elements = map_fetches(fetched, fetches)
        fed = [(self._meanings.fed(key), value) for key, value in feed_dict.items()]
        if Hidden not in map(type, (*meanings, *(key for key, _ in fed))):
            return self._stage, elements, self._restorer.assets | _by_tensor(fed)
        if self._copy is None or not self._copy.is_current:
            self._copy, self._copy_stage = OpenedCopy(self.graph), None
        copy = self._copy
        elements = map_fetches(copy.element, elements)
        assets, given = (
            _by_tensor([(copy.graph.output(copy.element(key, values=False)), value) for key, value in pairs])
            for pairs in (self._restorer.assets.items(), fed)
        )
        if self._copy_stage is None or not self._copy_stage.compiler.is_current:
            environment = replace(self._environment, original_of=copy.original_of)
            self._copy_stage = _Stage(copy.graph, environment, fast_paths=self._fast_paths)
        return self._copy_stage, elements, assets | given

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


def _by_tensor(feeds: list[tuple[Any, Any]]) -> dict[Output, Any]:
    fed: dict[Output, Any] = {}
    for output, value in feeds:
        if output in fed:
            raise GraphError("bad-feed", f"tensor {output.name!r} is fed twice", output.node.location)
        fed[output] = value
    return fed


def _is_handle(value: Any) -> bool:
    return isinstance(value.item() if isinstance(value, np.ndarray) and value.size == 1 else value, Variable)
