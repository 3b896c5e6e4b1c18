"""Straight-line code: a whole request, a function's body or one iteration of a loop."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from graphtool.runtime.failures import blame
from graphtool.runtime.limits import running_step
from graphtool.runtime.steps import Step, Value, last_uses
from graphtool.system.progress import tracked


class _Instruction(NamedTuple):
    """A step with its values as positions in a list."""

    step: Step
    guard: int | None
    inputs: list[int]
    outputs: list[int]
    finished: list[int]


class _Slots(dict[Value, int]):
    def __missing__(self, value: Value) -> int:
        self[value] = slot = len(self)
        return slot


class Program:
    """Runs its steps in order, and lets go of each value after its last use."""

    def __init__(
        self, arguments: Sequence[Value], steps: Sequence[Step], results: Sequence[Value], activity: str = ""
    ) -> None:
        self._activity = activity
        slots = _Slots((value, slot) for slot, value in enumerate(arguments))
        slot_of = slots.__getitem__
        self._instructions = [
            _Instruction(
                step,
                None if step.guard is None else slots[step.guard],
                list(map(slot_of, step.inputs)),
                list(map(slot_of, step.outputs)),
                list(map(slot_of, finished)),
            )
            for step, finished in zip(steps, last_uses(steps, results))
        ]
        self._results = list(map(slot_of, results))
        self._locals = [value.constant for value in slots][len(arguments) :]

    def run(self, *arguments: Any) -> Sequence[Any]:
        running = running_step.get()
        values = [*arguments, *self._locals]
        instructions: Iterable[_Instruction] = self._instructions
        if self._activity:
            instructions = tracked(self._instructions, self._activity)
        for step, guard, input_slots, output_slots, finished in instructions:
            if guard is None or values[guard]:
                inputs = [values[slot] for slot in input_slots]
                try:
                    results = step.call(*inputs) if running.profile is None else running.profile.timed(step, inputs)
                    if running.timeout is not None:
                        running.check_time()
                except Exception as error:
                    raise blame(error, step, inputs) from None
                for port, slot in enumerate(output_slots):
                    values[slot] = results[port]
                del inputs, results
            for slot in finished:
                values[slot] = None
        return [values[slot] for slot in self._results]
