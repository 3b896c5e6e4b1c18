"""When a program is worth making faster."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Any

from graphtool.runtime.limits import running_step
from graphtool.runtime.planning.program import Program
from graphtool.runtime.planning.steps import Step, Value
from graphtool.system.collector import collector_paused
from graphtool.tensors.arrays import Array

HOT_RUNS = 32  # How often a loop body or function runs within one session step before it counts as repeated.
MAX_STEPS = 20_000  # A longer program would take many seconds to prepare, and stays plain.


class Blocks(dict[int, list[Array]]):
    """The memory that NumPy's fast paths share, by size. One thread at a time may use it."""

    def __init__(self) -> None:
        self.lock = Lock()


class WarmingProgram(Program):
    """Runs plainly at first, so that a single run pays for no preparation, and takes the fast paths once repeated.

    A profiled step always runs plainly, since fused nodes have no times of their own.
    """

    def __init__(
        self,
        arguments: Sequence[Value],
        steps: Sequence[Step],
        results: Sequence[Value],
        activity: str,
        blocks: Blocks,
        *,
        is_region: bool = False,
    ) -> None:
        super().__init__(arguments, steps, results, activity)
        self._parts = arguments, steps, results
        self._blocks = blocks
        self._fused: Program | None = None
        self._function: Callable[..., Sequence[Any]] | None = None
        self._first_step: int | None = -1 if is_region else None  # A region's steps have run before.
        self._may_export = not is_region
        self._runs = 0

    def run(self, *arguments: Any) -> Sequence[Any]:
        running = running_step.get()
        if self._may_export and self._first_step not in (None, running.number) and not running.is_in_region:
            self._hand_over()
        if self._function is not None and not running.is_watched:
            return self._function(*arguments)
        if running.profile is not None or not self._is_repeated(running.number):
            return super().run(*arguments)
        return (self._fused or self._prepare()).run(*arguments)

    def _is_repeated(self, step_number: int) -> bool:
        if self._first_step is None:
            self._first_step = step_number
        self._runs += 1
        return step_number != self._first_step or self._runs > HOT_RUNS

    def _hand_over(self) -> None:
        """However long a loop runs, the session step that first runs it exports nothing."""
        from graphtool.runtime.fast.onnx import grouping, region

        self._may_export = False
        if grouping.has_onnx_runtime():
            arguments, steps, results = self._parts
            make = partial(WarmingProgram, activity="", blocks=self._blocks, is_region=True)
            with collector_paused():
                self._parts = arguments, region.with_onnx_regions(steps, results, make), results
            self._fused = self._function = None

    def _prepare(self) -> Program:
        from graphtool.runtime.fast import grouping, source

        arguments, steps, results = self._parts
        with collector_paused():
            steps = grouping.with_regions(steps, results, self._blocks)
            self._fused = fused = Program(arguments, steps, results, self._activity)
            if not self._activity and len(steps) <= source.MAX_STEPS:
                self._function = source.as_function(arguments, steps, results)
        return fused
