"""Dead tensors, worked out at compile time.

No dead marker travels with the data. Each tensor has a guard, a boolean value that says whether it is live, and a
Switch only hands its input on under a narrower guard. What can never be dead has no guard, and pays nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import Location, OpError
from graphtool.runtime.planning.steps import FALSE, TRUE, Step, Value
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import format_shape

# Looking further for an enclosing guard would be quadratic. Missing one only costs a needless test.
_ENCLOSING_SEARCHED = 16


@dataclass(slots=True, eq=False)
class Guard:
    value: Value
    block: Block | None = None  # Where its value is computed.
    enclosing: Guard | None = None  # A guard that holds whenever this one does.
    siblings: Sequence[Guard] = ()  # For a branch, all branches: exactly one holds whenever `enclosing` does.

    def implies(self, other: Guard) -> bool:
        guard: Guard | None = self
        for _ in range(_ENCLOSING_SEARCHED):
            if guard is None or guard is other:
                break
            guard = guard.enclosing
        return guard is other


NEVER = Guard(FALSE)


class Tensor(NamedTuple):
    value: Value
    guard: Guard | None = None


def flag(guard: Guard | None) -> Value:
    """Return the value that says whether a guard holds."""
    return TRUE if guard is None else guard.value


def condition(guard: Guard | None) -> Value | None:
    """Return what a step under this guard must test."""
    return None if guard is None else guard.value


def index_constant(index: int) -> Array:
    array = np.array(index, np.int32)
    array.setflags(write=False)
    return array


class Block:
    """The steps of one program while it is being written, and the guards that they compute."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._conjunctions: dict[frozenset[Guard], Guard] = {}
        self._decisions: dict[tuple[Guard | None, Value, int], Sequence[Guard]] = {}

    def emit(
        self, call: Any, inputs: Iterable[Value], count: int, location: Location, guard: Guard | None = None
    ) -> tuple[Value, ...]:
        """Add a step of bookkeeping, and return its `count` outputs."""
        outputs = tuple(Value() for _ in range(count))
        self.steps.append(Step(call, tuple(inputs), outputs, condition(guard), location))
        return outputs

    def all_of(self, guards: Iterable[Guard | None], location: Location) -> Guard | None:
        """Return the guard that holds when all of these do."""
        narrowest: Guard | None = None
        for guard in guards:
            if guard is None or guard is narrowest:
                continue
            if narrowest is None or guard is NEVER or guard.implies(narrowest):
                narrowest = guard
            elif narrowest is not NEVER and not narrowest.implies(guard):
                narrowest = self._both(narrowest, guard, location)
        return narrowest

    def _both(self, first: Guard, second: Guard, location: Location) -> Guard:
        pair = frozenset((first, second))
        if pair not in self._conjunctions:
            (value,) = self.emit(_pass_on, [second.value], 1, location, first)
            self._conjunctions[pair] = Guard(value, self, first)
        return self._conjunctions[pair]

    def branches(self, selector: Value, count: int, guard: Guard | None, location: Location) -> Sequence[Guard | None]:
        """Return the guards of a Switch's outputs. Switches on one predicate share them."""
        if guard is NEVER:
            return [NEVER] * count
        if selector.constant is not None and selector.constant.ndim == 0:
            return [guard if taken else NEVER for taken in _choose(count, selector.constant)]
        key = guard, selector, count
        if key not in self._decisions:
            values = self.emit(
                _choose_of_two if count == 2 else partial(_choose, count), [selector], count, location, guard
            )
            siblings: list[Guard] = []
            siblings.extend(Guard(value, self, guard, siblings) for value in values)
            self._decisions[key] = siblings
        return self._decisions[key]

    def merge(self, inputs: Sequence[Tensor], location: Location) -> tuple[Tensor, Tensor]:
        """Return a Merge's outputs: the first live input, and its index."""
        possible = {index: tensor for index, tensor in enumerate(inputs) if tensor.guard is not NEVER}
        first_index, first = next(iter(possible.items()), (0, inputs[0]))
        guards = {tensor.guard for tensor in possible.values()}
        if first.guard is None or len(guards) <= 1:
            return first, Tensor(Value(index_constant(first_index)), first.guard)
        pick = partial(_first_live, [index_constant(index) for index in possible])
        operands = (value for tensor in possible.values() for value in (tensor.value, flag(tensor.guard)))
        value, index, is_live = self.emit(pick, operands, 3, location)
        value.is_ref = first.value.is_ref
        guard: Guard | None = Guard(is_live, self)
        if None in guards:
            guard = None
        elif guards == set(first.guard.siblings):
            guard = first.guard.enclosing
        return Tensor(value, guard), Tensor(index, guard)


def _pass_on(value: Any) -> tuple[Any]:
    return (value,)


def _choose(count: int, selector: Array) -> list[bool]:
    """Return which branch is taken. An index out of range takes the last branch."""
    if selector.ndim:
        raise OpError(f"the second input must be a scalar, but it has shape {format_shape(selector.shape)}")
    taken = [False] * count
    taken[int(selector) if 0 <= int(selector) < count else -1] = True
    return taken


def _choose_of_two(selector: Array) -> Sequence[bool]:
    if selector.ndim:
        return _choose(2, selector)
    return (False, True) if selector else (True, False)


def _first_live(indices: Sequence[Array], *operands: Any) -> tuple[Any, Array | None, bool]:
    for index, value, is_live in zip(indices, operands[::2], operands[1::2]):
        if is_live:
            return value, index, True
    return None, None, False
