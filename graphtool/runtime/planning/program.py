"""Straight-line code: a whole request, a function's body or one iteration of a loop."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from graphtool.runtime.failures import blame
from graphtool.runtime.limits import running_step
from graphtool.runtime.planning.steps import Step, Value, last_uses
from graphtool.system.progress import tracked

_Reader = Callable[[list[Any]], Sequence[Any]]


class _Instruction(NamedTuple):
    """A step with its values as positions in a list."""

    step: Step
    guard: int | None
    read: _Reader
    outputs: slice
    finished: list[int]


class _Slots(dict[Value, int]):
    def __missing__(self, value: Value) -> int:
        self[value] = slot = len(self)
        return slot

    def reader(self, values: Iterable[Value]) -> _Reader:
        slots = list(map(self.__getitem__, values))
        if len(slots) > 1:
            return itemgetter(*slots)
        return itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))  # A bare item would be no sequence.

    def define(self, values: Sequence[Value]) -> slice:
        start = len(self)
        self.update(zip(values, range(start, start + len(values))))
        return slice(start, len(self))


class Program:
    """Runs its steps in order, and lets go of each value after its last use."""

    def __init__(
        self, arguments: Sequence[Value], steps: Sequence[Step], results: Sequence[Value], activity: str = ""
    ) -> None:
        self._activity = activity
        slots = _Slots((value, slot) for slot, value in enumerate(arguments))
        self._instructions = [
            _Instruction(
                step,
                None if step.guard is None else slots[step.guard],
                slots.reader(step.inputs),
                slots.define(step.outputs),
                [slots[value] for value in finished],
            )
            for step, finished in zip(steps, last_uses(steps, results))
        ]
        self._read_results = slots.reader(results)
        self._locals = [value.constant for value in slots][len(arguments) :]

    def run(self, *arguments: Any) -> Sequence[Any]:
        running = running_step.get()
        is_watched = running.is_watched
        values = [*arguments, *self._locals]
        instructions = tracked(self._instructions, self._activity) if self._activity else self._instructions
        for step, guard, read, outputs, finished in instructions:
            if guard is None or values[guard]:
                try:
                    values[outputs] = running.watch(step, read(values)) if is_watched else step.call(*read(values))
                except Exception as error:
                    raise blame(error, step, read(values)) from None
            for slot in finished:
                values[slot] = None
        return self._read_results(values)
