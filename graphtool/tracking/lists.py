"""The strict `List`, and the wrapper of a plain list."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, Self, SupportsIndex

from graphtool.diagnostics import UsageError
from graphtool.tracking.base import NoDependency, is_trackable
from graphtool.tracking.container import BYPASSED, StoringContainer, strictly_wrapped, variables_last
from graphtool.tracking.wrapping import Made, wrap


class List(StoringContainer, Sequence[Any]):
    """An append-only list of trackable objects. It compares and hashes by identity.

    Raises UsageError for an element that is not trackable.
    """

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._storage: list[Any] = []
        self._untracked: set[int] = set()
        self.extend(values)

    def append(self, value: Any) -> None:
        """Add an element at the end."""
        self._store(value, self._wrapped(value))

    def extend(self, values: Iterable[Any]) -> None:
        """Add elements at the end. If one is not trackable, none is added."""
        for value, stored in [(value, self._wrapped(value)) for value in values]:
            self._store(value, stored)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        self.extend(values)
        return self

    def __imul__(self, times: SupportsIndex) -> Self:
        if operator.index(times) <= 0:
            raise UsageError("bad-argument", f"a List only supports append, and `*= {times}` would empty it")
        marked = [NoDependency(value) if index in self._untracked else value for index, value in enumerate(self)]
        return self.__iadd__(marked * (operator.index(times) - 1))

    def __add__(self, other: Iterable[Any]) -> Any:
        return self._storage + _plain(other)

    def __radd__(self, other: Any) -> Any:
        return other + self._storage

    def __mul__(self, times: SupportsIndex) -> list[Any]:
        return self._storage * times

    __rmul__ = __mul__

    def _wrapped(self, value: Any) -> Any:
        return strictly_wrapped(value, self)

    def _store(self, value: Any, stored: Any) -> None:
        self._admit(len(self._storage), value, stored)
        self._storage.append(stored)

    def _admit(self, index: int, value: Any, stored: Any) -> None:
        if not isinstance(value, NoDependency):
            self._restore_child(str(index), stored)
        elif is_trackable(stored):
            self._untracked.add(index)

    def _named_values(self) -> Iterator[tuple[str, Any]]:
        return ((str(index), value) for index, value in enumerate(self._storage) if index not in self._untracked)

    def _elements(self) -> list[Any]:
        return variables_last(self._storage)


def _plain(value: Any) -> Any:
    return value._storage if isinstance(value, List) else value


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[List, Any], Any]:
    return lambda self, other: compare(self._storage, _plain(other))


class ListWrapper(List, list[Any]):
    """Stands in for a plain list, whose storage it shares. Every edit works, but some make saving fail.

    A late element is restored by its index, so saving is refused once a trackable element may have changed places.
    """

    # The `list` that this class inherits holds what the wrapper has seen, and so shows an edit that bypassed it.

    def __init__(self, values: Iterable[Any] = (), made: Made | None = None) -> None:
        made = {} if made is None else made
        made[id(values)] = self
        self._storage = values if type(values) is list else list(values)
        self._untracked = set()
        self._refusal: str | None = None
        self._has_trackables = False
        for index, value in enumerate(self._storage):
            self._storage[index] = stored = wrap(value, made)
            self._admit(index, value, stored)
        self._mirror()

    __hash__ = None
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
    )

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            self._set_slice(index, list(value))
            return
        old, stored = self._storage[index], wrap(value)
        if stored is not old or isinstance(value, NoDependency):
            self._admit(range(len(self))[index], value, stored)
            self._edit(list.__setitem__, index, stored)
        if stored is not old and is_trackable(old):
            self._refuse("a trackable element was replaced (__setitem__)")

    def __delitem__(self, index: Any) -> None:
        length = len(self)
        self._edit(list.__delitem__, index)
        if len(self) < length:
            self._moved("an element was deleted (__delitem__)")

    def __imul__(self, times: SupportsIndex) -> Self:
        if operator.index(times) > 0:
            return super().__imul__(times)
        self.clear()
        return self

    def pop(self, index: SupportsIndex = -1) -> Any:
        value = self._edit(list.pop, index)
        self._moved("an element was deleted (pop)")
        return value

    def remove(self, value: Any) -> None:
        del self[self._storage.index(value)]

    def clear(self) -> None:
        del self[:]

    def insert(self, index: SupportsIndex, value: Any) -> None:
        position, stored = slice(index, None).indices(len(self))[0], wrap(value)
        if self._has_trackables or is_trackable(value):
            self._refuse("an element was inserted (insert)")
        self._admit(position, value, stored)
        self._edit(list.insert, position, stored)

    def reverse(self) -> None:
        self._edit(list.reverse)
        self._moved("its elements were moved (reverse)")

    def sort(self, *, key: Any = None, reverse: bool = False) -> None:
        self._replace_all(sorted(self._storage, key=key, reverse=reverse))
        self._moved("its elements were moved (sort)")

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_refusal": self._why_unsaveable()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._mirror()

    def _wrapped(self, value: Any) -> Any:
        return wrap(value)

    def _store(self, value: Any, stored: Any) -> None:
        super()._store(value, stored)
        list.append(self, stored)

    def _admit(self, index: int, value: Any, stored: Any) -> None:
        super()._admit(index, value, stored)
        self._has_trackables |= is_trackable(stored)

    def _set_slice(self, where: slice, values: list[Any]) -> None:
        before, given = self._storage, list(self._storage)
        given[where] = values
        wrappers = {id(value): wrap(value) for value in values}
        after = [wrappers.get(id(value), value) for value in given]
        changed = [index for index, (old, new) in enumerate(zip_longest(before, after)) if old is not new]
        for index in changed:
            if index < len(after):
                self._admit(index, given[index], after[index])
        if any(is_trackable(before[index]) for index in changed if index < len(before)):
            self._refuse("a trackable element was replaced (__setitem__ of a slice)")
        self._replace_all(after)

    def _edit(self, edit: Callable[..., Any], *arguments: Any) -> Any:
        """Apply one of `list`'s methods to the storage, and to the record of it."""
        if list.__len__(self) != len(self._storage):
            self._refuse(BYPASSED.format("list"))
            self._mirror()
        result = edit(self._storage, *arguments)
        edit(self, *arguments)
        return result

    def _replace_all(self, values: list[Any]) -> None:
        self._refusal = self._why_unsaveable()
        self._storage[:] = values
        self._mirror()

    def _mirror(self) -> None:
        list.__setitem__(self, slice(None), self._storage)

    def _moved(self, how: str) -> None:
        if self._has_trackables:
            self._refuse(how)

    def _refuse(self, reason: str) -> None:
        self._refusal = self._refusal or reason

    def _why_unsaveable(self) -> str | None:
        same = list.__len__(self) == len(self._storage) and all(map(operator.is_, list.__iter__(self), self._storage))
        return self._refusal or (None if same else BYPASSED.format("list"))
