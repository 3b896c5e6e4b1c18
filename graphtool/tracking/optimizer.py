"""State that one object keeps for each of another's variables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphtool.authoring.variables import Variable
from graphtool.tracking.module import Module
from graphtool.tracking.values import plain_name


class Optimizer(Module):
    """A base for objects with slots: a variable, such as a momentum, for each variable that they update.

    A slot is saved only if both its optimizer and its variable are. Reading a checkpoint makes the slots that it has.
    """

    def add_slot(self, variable: Variable, slot_name: str, initial_value: Any = None) -> Variable:
        """Return the variable's slot of this name. A new one starts at `initial_value`, or as zeros."""
        slots = vars(self).setdefault("_slots", _Slots())
        slot: Variable | None = slots.find(variable, slot_name)
        if slot is None:
            sizes: Any = variable.shape.dims
            value = np.zeros(sizes, variable.dtype.numpy) if initial_value is None else initial_value
            slot = Variable(value, trainable=False, name=f"{plain_name(variable)}/slot")
            slots.add(variable, slot_name, slot)
        return slot

    def get_slot(self, variable: Variable, slot_name: str) -> Variable:
        """Return the variable's slot of this name. Raises KeyError if there is none."""
        slot = self._find_slot(variable, slot_name)
        if slot is None:
            raise KeyError(f"{variable.name!r} has no slot {slot_name!r}")
        return slot

    def get_slot_names(self) -> list[str]:
        """Return the names of the slots, each once."""
        return list(dict.fromkeys(name for _, name, _ in self._all_slots()))

    def _find_slot(self, variable: Variable, slot_name: str) -> Variable | None:
        slots: _Slots | None = vars(self).get("_slots")
        return None if slots is None else slots.find(variable, slot_name)

    def _all_slots(self) -> Iterator[tuple[Variable, str, Variable]]:
        yield from vars(self).get("_slots", ())


class _Slots:
    """Slots by their variable's identity. It is no container, so that the optimizer does not own those variables."""

    def __init__(self) -> None:
        self._entries: dict[tuple[int, str], tuple[Variable, str, Variable]] = {}

    def __iter__(self) -> Iterator[tuple[Variable, str, Variable]]:
        return iter(self._entries.values())

    def __getstate__(self) -> tuple[Any, ...]:
        return (list(self),)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._entries = {(id(entry[0]), entry[1]): entry for entry in state[0]}

    def find(self, variable: Variable, name: str) -> Variable | None:
        entry = self._entries.get((id(variable), name))
        return None if entry is None else entry[2]

    def add(self, variable: Variable, name: str, slot: Variable) -> None:
        self._entries[id(variable), name] = variable, name, slot
