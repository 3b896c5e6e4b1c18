"""A run of steps that goes to ONNX Runtime once it has proved to be worth that."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import Ref
from graphtool.runtime.fast.onnx.grouping import can_cross, groups, handle_users
from graphtool.runtime.limits import USUAL_SECONDS, running_step
from graphtool.runtime.planning.program import Program
from graphtool.runtime.planning.steps import Step, Value, free_values
from graphtool.system.collector import collector_paused
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import as_dtype
from graphtool.tensors.shapes import Shape, compatible, relax

if TYPE_CHECKING:
    from graphtool.export.engine import Engine

# Makes a program of arguments, steps and results that takes only NumPy's fast paths.
ProgramMaker = Callable[[Sequence[Value], Sequence[Step], Sequence[Value]], Program]

SECONDS_BEFORE_EXPORTING = 0.03  # Of NumPy's work. Small graphs would never earn back the runtime's start-up.
LEAST_SECONDS_PER_RUN = 5e-5  # About what a call into the runtime costs.
_MOST_ENGINES, _MOST_FAILURES = 6, 3

_log = logging.getLogger("graphtool")
_inherited: list[Engine] = []  # After a fork their threads are gone, and closing them would wait for ever.


def with_onnx_regions(
    steps: Sequence[Step], results: Sequence[Value], make: ProgramMaker, left_out: frozenset[Step] = frozenset()
) -> list[Step]:
    """Return steps with the same results and effects, in which each run that may export is one step."""
    while True:
        needed, regrouped, stuck = set(results), list[Step](), set[Step]()
        for item in reversed(list(groups(steps, results, left_out))):
            if isinstance(item, list):
                outputs = {value: None for step in item for value in step.outputs if value in needed}
                stuck |= handle_users(item, outputs)
                inner = [replace(step, guard=None) for step in item]
                inputs = tuple(free_values(inner, (), ()))
                region = Region(inputs, inner, tuple(outputs), make)
                item = Step(region.run, inputs, tuple(outputs), item[0].guard, item[0].location)
            regrouped.append(item)
            needed.update(item.reads())
        if not stuck:
            return regrouped[::-1]
        # Each round would free one more link of a chain of lists, so the second leaves them all out.
        left_out |= stuck | (_with_handles(steps) if left_out else set())


def _with_handles(steps: Sequence[Step]) -> set[Step]:
    return {step for step in steps if not all(can_cross(dtype) for _, dtype in step.typed_outputs())}


class _Built(NamedTuple):
    engine: Engine
    fixed: list[tuple[int, Array]]  # The inputs that it has as constants, by position.
    fed: list[tuple[int, Shape]]
    process: int


class Region:
    """Runs in NumPy until that has taken long enough, and whenever ONNX Runtime fails or might answer otherwise.

    An input that is always the same read-only array, such as a variable that is only read, becomes a constant. Sizes
    that have changed become symbolic. An engine is used only after it has once agreed with NumPy.
    """

    def __init__(
        self, inputs: Sequence[Value], steps: Sequence[Step], outputs: Sequence[Value], make: ProgramMaker
    ) -> None:
        self._inputs, self._steps, self._outputs, self._make = inputs, steps, outputs, make
        self._numpy: Program | None = None
        self._settled: Program | None = None  # What runs for good, once the region has been split or given up.
        self._built: _Built | None = None
        self._fixed: dict[int, Array] | None = None
        self._shapes: list[Shape] = []
        self._lock = Lock()
        self._seconds, self._runs, self._engines, self._failures = 0.0, 0, 0, 0

    def run(self, *inputs: Array) -> Sequence[Array]:
        if self._settled is not None:
            return self._settled.run(*inputs)
        running, arrays = running_step.get(), _values_of(inputs)
        if running.is_in_region:
            return self._in_numpy(inputs)
        if arrays is None:
            return self._split(self._readers_of_other_handles(inputs)).run(*inputs)
        if (built := self._built) is not None and _fits(built, arrays):
            try:
                results = self._in_runtime(built, arrays)
            except Exception as error:
                failure = error
            else:
                return self._in_numpy(inputs) if results is None else results
            return self._after_failure(inputs, failure)
        if not self._lock.acquire(blocking=False):
            return self._in_numpy(inputs)
        try:
            return self._warm(inputs, arrays)
        finally:
            self._lock.release()

    def _in_numpy(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """The functions and loops inside export nothing by themselves, while the whole still may."""
        self._numpy = program = self._numpy or self._make(self._inputs, self._steps, self._outputs)
        running = running_step.get()
        before, running.is_in_region = running.is_in_region, True
        try:
            return program.run(*inputs)
        finally:
            running.is_in_region = before

    def _in_runtime(self, built: _Built, arrays: Sequence[Array]) -> Sequence[Array] | None:
        running, feeds = running_step.get(), [arrays[at] for at, _ in built.fed]
        # The runtime cannot count a loop's iterations.
        if any(map(_is_unusual, feeds)) or (built.engine.has_loops and running.is_limited):
            return None
        if built.engine.picks_largest and any(x.dtype.kind == "f" and np.isinf(x).any() for x in feeds):
            return None  # The first product or sum may make a NaN of it.
        return built.engine.run(feeds, USUAL_SECONDS)

    def _after_failure(self, inputs: Sequence[Array], error: Exception) -> Sequence[Array]:
        """NumPy gives the result, or the error with its node. Feeds on which both fail do not count against either."""
        if isinstance(error, TimeoutError):
            self._give_up(error)
        results = self._in_numpy(inputs)
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            self._give_up(error)
        return results

    def _warm(self, inputs: Sequence[Array], arrays: Sequence[Array]) -> Sequence[Array]:
        self._observe(arrays)
        is_due = self._seconds >= SECONDS_BEFORE_EXPORTING and self._runs > 0
        start = perf_counter()
        results = self._in_numpy(inputs)
        self._seconds, self._runs = self._seconds + perf_counter() - start, self._runs + 1
        if is_due and (self._seconds < LEAST_SECONDS_PER_RUN * self._runs or self._engines == _MOST_ENGINES):
            self._give_up("it is too small, or keeps changing")
        elif is_due and not any(_is_unusual(x) for x in arrays if x.size or x.flags.writeable):
            try:
                with collector_paused():
                    self._build(arrays, results)
            except Exception as error:  # Whatever goes wrong there, NumPy has the answer.
                self._give_up(error)
        return results

    def _observe(self, arrays: Sequence[Array]) -> None:
        if (built := self._built) is not None:
            _inherited.extend([built.engine] if built.process != os.getpid() else [])
            self._built, self._seconds, self._runs = None, 0.0, 0
        if self._fixed is None:
            self._fixed = {at: array for at, array in enumerate(arrays) if not array.flags.writeable}
            self._shapes = [array.shape for array in arrays]
        self._fixed = {at: array for at, array in self._fixed.items() if arrays[at] is array}
        self._shapes = [relax(shape, array.shape) for shape, array in zip(self._shapes, arrays)]

    def _build(self, arrays: Sequence[Array], expected: Sequence[Array]) -> None:
        from graphtool.export.engine import Engine, NotExported, agrees
        from graphtool.runtime.fast.onnx.step_graph import StepGraph

        self._engines += 1
        fixed = self._fixed or {}
        known = {self._inputs[at]: array for at, array in fixed.items()}
        shapes = {value: (as_dtype(x.dtype), dims) for value, x, dims in zip(self._inputs, arrays, self._shapes)}
        made = StepGraph(self._steps, known, shapes)
        facts = {tensor: fact for tensor, (fact, _) in made.sources.items()}
        positions = {value: at for at, value in enumerate(self._inputs)}
        fed = [positions[value] for _, value in made.sources.values() if value is not None]
        try:
            engine = Engine(made.graph, facts, [made.tensors[x] for x in self._outputs], [arrays[at] for at in fed])
        except NotExported as refusal:
            loops = [step for step in self._steps if step.loop is not None or step in _with_handles([step])]
            found = ([made.step_of[name]] if name in made.step_of else loops or self._steps for name in refusal.names)
            self._split({step for steps in found for step in steps})
            return
        built = _Built(engine, list(fixed.items()), [(at, self._shapes[at]) for at in fed], os.getpid())
        if not all(map(agrees, engine.run([arrays[at] for at in fed], USUAL_SECONDS), expected)):
            raise OpError("ONNX Runtime gives other results than NumPy")
        self._built, self._numpy = built, None  # NumPy's fast paths hold a copy of the weights.

    def _readers_of_other_handles(self, inputs: Sequence[Array]) -> set[Step]:
        others = {value for value, array in zip(self._inputs, inputs) if _values_of([array]) is None}
        return {step for step in self._steps if not others.isdisjoint(step.inputs)}

    def _split(self, left_out: set[Step]) -> Program:
        steps = with_onnx_regions(self._steps, self._outputs, self._make, frozenset(left_out))
        self._settled, self._numpy = Program(self._inputs, steps, self._outputs), None
        return self._settled

    def _give_up(self, reason: object) -> None:
        _log.debug("the nodes from %s on stay with NumPy: %s", self._steps[0].location, reason)
        self._settled = self._numpy or self._make(self._inputs, self._steps, self._outputs)
        self._built, self._fixed = None, {}  # Another thread may still be reading them.


def _values_of(inputs: Sequence[Any]) -> list[Array] | None:
    """Return the inputs with each variable's value in place of its handle, or None if there is another handle."""
    arrays = list(inputs)
    for at, array in enumerate(inputs):
        if array.dtype.hasobject:
            cell = array.item(-1) if array.size else None
            if not isinstance(cell, Ref) or cell.value is None or cell.value.dtype.hasobject:
                return None
            arrays[at] = cell.value
    return arrays


def _fits(built: _Built, arrays: Sequence[Array]) -> bool:
    return (
        all(arrays[at] is array for at, array in built.fixed)
        and all(compatible(shape, arrays[at].shape) for at, shape in built.fed)
        and built.process == os.getpid()
    )


def _is_unusual(array: Array) -> bool:
    """Runtimes differ on empty tensors, and on what a maximum makes of a NaN."""
    return not array.size or (array.dtype.kind == "f" and bool(np.isnan(array.max())))
