"""Objects that track whatever is assigned to their attributes."""

from __future__ import annotations

import functools
import re
from collections import abc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

from graphtool.authoring.scoping import name_scope
from graphtool.authoring.variables import Variable
from graphtool.diagnostics import UsageError
from graphtool.tracking.base import NoDependency, Trackable
from graphtool.tracking.dicts import Mapping, in_key_order
from graphtool.tracking.lists import List
from graphtool.tracking.wrapping import wrap

T = TypeVar("T")

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


class AutoTrackable(Trackable):
    """An object whose trackable attributes are its children. Lists, dicts and tuples are wrapped on assignment."""

    _untracked: frozenset[str] = frozenset()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and vars(self)[name] is value:  # As after `self.items += [x]`.
            return
        stored, is_marked = wrap(value), isinstance(value, NoDependency)
        if not is_marked:
            self._restore_child(name, stored)
        super().__setattr__(name, stored)
        if is_marked != (name in self._untracked):
            vars(self)["_untracked"] = self._untracked ^ {name}

    def _attributes(self) -> dict[str, Any]:
        state = Trackable.__getstate__(self)
        return {**state[0], **state[1]} if isinstance(state, tuple) else state

    def _named_values(self) -> Iterator[tuple[str, Any]]:
        return (item for item in self._attributes().items() if item[0] not in self._untracked)


class _UnlessAssigned(Generic[T]):
    """A property that gives way to an attribute, since modules often have a variable called `weights`."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        return self if instance is None else self._compute(instance)  # type: ignore[return-value]


class Module(AutoTrackable):
    """A named holder of variables, functions and other modules, which checkpoints and SavedModels keep together.

    >>> import graphtool
    >>> class Scale(graphtool.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factors = [graphtool.Variable(2.0), graphtool.Variable(3.0)]
    >>> Scale().name, len(Scale().variables)
    ('scale', 2)
    """

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = _WORD_START.sub("_", type(self).__name__).lower()
        elif not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise UsageError("illegal-name", f"{name!r} is not a valid module name: it must be a Python identifier")
        self._name = name
        with name_scope(name) as scope:
            self._scope_name = scope

    @property
    def name(self) -> str:
        """The name that was given, or that of the class in snake case."""
        return self._name

    @property
    def name_scope(self) -> AbstractContextManager[str]:
        """The scope that puts this module's name before those of new ops and variables."""
        return name_scope(self._scope_name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., T]) -> Callable[..., T]:
        """Decorate a method to run in the module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> T:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Each variable once: this module's by attribute name, then those of its submodules."""
        return tuple(item for item in self._reachable() if isinstance(item, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        """Those of `variables` that are trainable."""
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        """Those of `variables` that are not trainable."""
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """Each module below this one, once."""
        return tuple(item for item in self._reachable() if isinstance(item, Module))

    @_UnlessAssigned
    def trainable_weights(self) -> list[Variable]:
        """The trainable variables, but for those in a container or module whose `trainable` is False."""
        return self._split_by_freezing()[0]

    @_UnlessAssigned
    def non_trainable_weights(self) -> list[Variable]:
        """The variables that are not in `trainable_weights`."""
        return [*self._split_by_freezing()[1], *self.non_trainable_variables]

    @_UnlessAssigned
    def weights(self) -> list[Variable]:
        """All variables, the trainable ones first."""
        free, frozen = self._split_by_freezing()
        return [*free, *frozen, *self.non_trainable_variables]

    def _split_by_freezing(self) -> tuple[list[Variable], list[Variable]]:
        free = set(map(id, self._reachable(lambda item: getattr(item, "trainable", True) is not False)))
        variables = self.trainable_variables
        return [item for item in variables if id(item) in free], [item for item in variables if id(item) not in free]

    def _reachable(self, enters: Callable[[Any], bool] = lambda _: True) -> list[Any]:
        """Return the variables and modules below this one, in TensorFlow's order; NoDependency hides none."""
        found: list[Any] = []
        seen: dict[int, Any] = {id(self): self}
        modules = [self] if enters(self) else []
        while modules:
            start, pending = len(found), in_key_order(modules.pop()._attributes())[::-1]
            while pending:
                item = pending.pop()
                if id(item) not in seen and isinstance(item, _SEARCHED) and enters(item):
                    seen[id(item)] = item
                    if isinstance(item, Variable | Module):
                        found.append(item)
                    else:
                        pending += reversed(in_key_order(item) if isinstance(item, abc.Mapping) else item)
            modules += [item for item in reversed(found[start:]) if isinstance(item, Module)]
        return found


_SEARCHED = (Variable, Module, list, tuple, dict, List, Mapping)
