"""What one step may spend: time, loop iterations, calls and nesting."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import count
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any

from graphtool.diagnostics import OpError
from graphtool.runtime.planning.steps import Step
from graphtool.system.progress import current_listener

if TYPE_CHECKING:
    from graphtool.runtime.profile import Profile

# Without a limit of its own, a step that is past both of these is taken for endless.
USUAL_ITERATIONS = 100_000
USUAL_SECONDS = 10
MAX_CALL_DEPTH = 128
MAX_LOOP_DEPTH = 64
_ITERATIONS_PER_REPORT = 64
_LIFT_LIMIT = "if it does end, raise `max_iterations=` (0 lifts the limit) or give `timeout=` instead"
_step_numbers = count()


class RunningStep:
    """One call of `Session.run`, shared by all the loops and functions in it."""

    def __init__(self, timeout: float | None, max_iterations: int | None, profile: "Profile | None") -> None:
        self.number = next(_step_numbers)
        self.timeout = timeout
        self.profile = profile
        self.is_watched = timeout is not None or profile is not None
        self.is_limited = timeout is not None or bool(max_iterations)
        self.is_in_region = False  # Of steps that may yet go to ONNX Runtime as a whole.
        self.depth = 0
        self.endings: list[Callable[[], None]] = []
        self._deadline = inf if timeout is None else monotonic() + timeout
        by_default = timeout is None and max_iterations is None
        self._limit = USUAL_ITERATIONS if by_default else max_iterations or inf
        self._grace = USUAL_SECONDS if by_default else 0
        self._start = monotonic()
        self.iterations = self._calls = 0
        self._listener = current_listener()

    def watch(self, step: Step, inputs: Sequence[Any]) -> Sequence[Any]:
        """Call a step under the profile and the timeout."""
        results = step.call(*inputs) if self.profile is None else self.profile.timed(step, inputs)
        self.check_time()
        return results

    def check_time(self) -> None:
        if monotonic() > self._deadline:
            raise OpError(f"the step timed out after {self.timeout:g} s", hint="raise `timeout=`", code="timeout")

    def count_iteration(self) -> None:
        self.iterations += 1
        if self.iterations > self._limit:
            self._stop_unless_quick("the loop may be endless", "iterations")
        if self.timeout is not None:
            self.check_time()
        if self._listener is not None and self.iterations % _ITERATIONS_PER_REPORT == 0:
            self._listener(f"Looping: {self.iterations:,} iterations", self.iterations, None)

    def enter_call(self, function: str) -> None:
        """Go one call deeper. The caller lowers `depth` when it returns."""
        self._calls += 1
        self.depth += 1
        if self.depth > MAX_CALL_DEPTH:
            message = f"calling function {function!r} passes the call depth limit of {MAX_CALL_DEPTH}"
            raise OpError(message, hint="look for a recursion that never ends", code="call-depth")
        if self._calls > self._limit:
            self._stop_unless_quick(f"the calls of function {function!r} may be endless", "calls")

    def _stop_unless_quick(self, suspicion: str, unit: str) -> None:
        if monotonic() - self._start >= self._grace:
            limit = f"{self._limit:,} {unit}" + (f" and {self._grace} s" if self._grace else "")
            message = f"{suspicion}: the step passed the limit of {limit}"
            raise OpError(message, hint=_LIFT_LIMIT, code="iteration-limit")


running_step: ContextVar[RunningStep] = ContextVar("running_step")
