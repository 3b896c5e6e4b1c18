"""What makes an object part of a checkpoint: named children, and a way to give a late one its saved value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from graphtool.authoring.traced.concrete import ConcreteFunction
from graphtool.authoring.traced.functions import TracedFunction
from graphtool.authoring.variables import Variable

FUNCTIONS = (TracedFunction, ConcreteFunction)
Restore = Callable[[Any], None]


class NoDependency:
    """Marks a value to be stored as it is: neither wrapped nor saved.

    `module.cache = NoDependency([])` leaves the plain list in `module.cache`. It works in containers too.
    """

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Trackable:
    """An object whose children are saved with it."""

    # For each name that a checkpoint had but this object lacked: how to restore what is put there, oldest first.
    _awaited: Mapping[str, tuple[Restore, ...]] = MappingProxyType({})

    def __getstate__(self) -> Any:
        """Return the state for a copy, which does not wait for the original's checkpoints."""
        state: Any = object.__getstate__(self)
        attributes, slots = state if isinstance(state, tuple) else (state, None)
        attributes = {name: value for name, value in (attributes or {}).items() if name != "_awaited"}
        return attributes if slots is None else (attributes, slots)

    def _named_values(self) -> Iterator[tuple[str, Any]]:
        """Yield all that could be a child, in the order of saving."""
        return iter(())

    def _trackable_children(self) -> dict[str, Any]:
        return {name: value for name, value in self._named_values() if is_trackable(value)}

    def _why_unsaveable(self) -> str | None:
        return None

    def _await_child(self, name: str, restore: Restore) -> None:
        awaited = vars(self).setdefault("_awaited", {})
        awaited[name] = (*awaited.get(name, ()), restore)

    def _restore_child(self, name: str, value: Any) -> None:
        """Call this before storing a child, so that a value which does not fit its checkpoint is not stored."""
        if name in self._awaited and is_trackable(value):
            for restore in self._awaited[name]:
                restore(value)
            vars(self)["_awaited"].pop(name, None)


def is_trackable(value: Any) -> bool:
    return isinstance(value, (Trackable, Variable, *FUNCTIONS))


def children_of(item: Any) -> dict[str, Any]:
    return item._trackable_children() if isinstance(item, Trackable) else {}
