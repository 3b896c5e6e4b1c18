"""A v1 loop as one step, which runs its straight-line body until no variable goes round again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from graphtool.diagnostics import Location, OpError
from graphtool.runtime.limits import running_step
from graphtool.runtime.planning.guards import Block, Guard, Tensor, flag, index_constant
from graphtool.runtime.planning.program import Program
from graphtool.runtime.planning.steps import FALSE, Value, free_values

ProgramMaker = Callable[..., Program]


class _Variable(NamedTuple):
    initial: Tensor
    current: Value


class LoopBuilder:
    """The body sees all that lies outside it, guards included; what it uses becomes an input of the loop's step."""

    def __init__(self, location: Location) -> None:
        self.body = Block()
        self.first_iteration = Guard(Value(), self.body)
        self._location = location
        self._variables: list[_Variable] = []

    def add_variable(self, initial: Tensor) -> Tensor:
        """Return the variable as the body sees it. One that enters dead stays so."""
        self._variables.append(_Variable(initial, Value(is_ref=initial.value.is_ref)))
        return Tensor(self._variables[-1].current, initial.guard)

    def merge_index(self, at_first: int, later: int) -> Value:
        pick = partial(_by_iteration, index_constant(at_first), index_constant(later))
        return self.body.emit(pick, [self.first_iteration.value], 1, self._location)[0]

    def finish(
        self, outer: Block, nexts: Sequence[Tensor], exits: Sequence[Tensor], make_program: ProgramMaker
    ) -> list[Tensor]:
        """Add the loop to the outer block, given each variable's next value. Return the exits as seen from there."""
        goes_on = self._goes_on(nexts)
        carried = [tensor.value for tensor in nexts]
        results: list[Value] = []
        for tensor in exits:
            if self._is_last(tensor.guard, goes_on):
                results.append(tensor.value)
            else:
                kept = self._keep(tensor)
                carried += kept
                results += kept
        arguments = [self.first_iteration.value, *(variable.current for variable in self._variables)]
        returned = [flag(goes_on), *carried, *results]
        captured = free_values(self.body.steps, arguments, returned)
        run = partial(_iterate, make_program([*arguments, *captured], self.body.steps, returned), len(carried))
        inputs = [*(variable.initial.value for variable in self._variables), *captured]
        outputs = iter(outer.emit(run, inputs, len(results), self._location))
        left: list[Tensor] = []
        for tensor in exits:
            value = next(outputs)
            value.is_ref = tensor.value.is_ref
            is_last = self._is_last(tensor.guard, goes_on)
            left.append(Tensor(value, goes_on and goes_on.enclosing if is_last else Guard(next(outputs), outer)))
        return left

    def _goes_on(self, nexts: Sequence[Tensor]) -> Guard | None:
        pairs = dict.fromkeys((variable.initial.guard, after.guard) for variable, after in zip(self._variables, nexts))
        if len({after for _, after in pairs}) == 1:
            return nexts[0].guard
        flags = (flag(guard) for pair in pairs for guard in pair)
        return Guard(self.body.emit(_any_goes_on, flags, 1, self._location)[0], self.body)

    def _is_last(self, guard: Guard | None, goes_on: Guard | None) -> bool:
        """Whether this is the usual exit, which is live in the last iteration whenever the loop is live at all."""
        if guard is None or goes_on is None or guard is goes_on or guard.block is not self.body:
            return False
        is_decided_outside = guard.enclosing is None or guard.enclosing.block is not self.body
        return is_decided_outside and len(guard.siblings) == 2 and goes_on in guard.siblings

    def _keep(self, tensor: Tensor) -> tuple[Value, ...]:
        """Carry any other exit, and whether it has been live, from its iteration to the end."""
        before = [self.add_variable(Tensor(FALSE)).value for _ in range(2)]
        return self.body.emit(_latest_live, [*before, tensor.value, flag(tensor.guard)], 2, self._location)


def _iterate(body: Program, carried: int, *inputs: Any) -> Sequence[Any]:
    count_iteration = running_step.get().count_iteration
    captured = inputs[carried:]
    results = body.run(True, *inputs)
    while results[0]:
        count_iteration()
        results = body.run(False, *results[1 : carried + 1], *captured)
    return results[carried + 1 :]


def _by_iteration(at_first: Any, later: Any, is_first: bool) -> tuple[Any]:
    return (at_first if is_first else later,)


def _latest_live(kept: Any, was_live: bool, value: Any, is_live: bool) -> tuple[Any, bool]:
    return (value, True) if is_live else (kept, was_live)


def _any_goes_on(*flags: bool | None) -> tuple[bool]:
    """Whether the loop goes on.

    The flags say in turn whether a variable entered live, and whether its next value is live.
    """
    going = {bool(goes_on) for entered, goes_on in zip(flags[::2], flags[1::2]) if entered}
    if len(going) > 1:
        raise OpError("some variables of the loop go on to another iteration while others are dead")
    return (True in going,)
