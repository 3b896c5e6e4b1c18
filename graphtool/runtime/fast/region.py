"""A run of pure steps that is rebuilt for the input shapes that it keeps meeting."""

from collections.abc import Sequence
from contextlib import suppress

from graphtool.diagnostics import GraphToolError
from graphtool.ops.binding import KERNEL_FAILURES
from graphtool.runtime.fast.replay import Replay
from graphtool.runtime.fast.trace import Trace
from graphtool.runtime.planning.program import Program
from graphtool.runtime.planning.steps import Step, Value
from graphtool.runtime.warming import Blocks
from graphtool.tensors.arrays import Array

Shapes = tuple[tuple[int, ...], ...]

_KEPT_REPLAYS = 4  # Each has its own copy of the weights.
_REMEMBERED_SHAPES = 16


class Region:
    """Runs its steps plainly until input shapes come a second time, and from then on replays them for those shapes.

    An input that is the same read-only array both times, such as a variable that is only read, is taken as a
    constant for as long as it stays that array. A feed never is, since it is a new, writable array in each step.
    """

    def __init__(
        self, inputs: Sequence[Value], steps: Sequence[Step], outputs: Sequence[Value], blocks: Blocks
    ) -> None:
        self._inputs, self._steps, self._outputs, self._blocks = inputs, steps, outputs, blocks
        self._plain = Program(inputs, steps, outputs)
        self._replays: dict[Shapes, Replay | None] = {}  # None where one would not pay.
        self._met: set[Shapes] = set()
        self._fixed: dict[int, Array] | None = None  # By position among the inputs.

    def run(self, *inputs: Array) -> Sequence[Array]:
        if not self._blocks.lock.acquire(blocking=False):  # Another thread's step has the memory.
            return self._plain.run(*inputs)
        try:
            return self._run(inputs)
        finally:
            self._blocks.lock.release()

    def _run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        if self._fixed != {}:
            self._check_fixed(inputs)
        shapes = tuple([array.shape for array in inputs])
        replay = self._replays.get(shapes)
        if replay is None:
            return self._learn(shapes, inputs) if self._should_learn(shapes) else self._plain.run(*inputs)
        try:
            return replay.run(inputs)
        except (GraphToolError, *KERNEL_FAILURES):
            return self._plain.run(*inputs)  # It fails too, and names the node.

    def _check_fixed(self, inputs: Sequence[Array]) -> None:
        """Forget the inputs that have changed, and all that was built on them."""
        if self._fixed is None:
            self._fixed = {at: array for at, array in enumerate(inputs) if not array.flags.writeable}
        elif any(inputs[at] is not array for at, array in self._fixed.items()):
            self._fixed = {at: array for at, array in self._fixed.items() if inputs[at] is array}
            self._replays.clear()
            self._met.clear()

    def _should_learn(self, shapes: Shapes) -> bool:
        if shapes in self._replays or len(self._replays) == _KEPT_REPLAYS:
            return False
        if shapes in self._met:
            return True
        if len(self._met) == _REMEMBERED_SHAPES:
            self._met.clear()
        self._met.add(shapes)
        return False

    def _learn(self, shapes: Shapes, inputs: Sequence[Array]) -> Sequence[Array]:
        fixed = [self._inputs[at] for at in self._fixed or ()]
        trace = Trace(dict(zip(self._inputs, inputs)), fixed, self._steps, self._outputs)
        self._replays[shapes] = None
        if trace.repays_copying:
            with suppress(MemoryError):
                self._replays[shapes] = Replay(self._inputs, trace, self._blocks)
        return trace.results
