"""The strict `Mapping`, and the wrappers of a plain dict and an OrderedDict."""

from collections import OrderedDict, abc
from collections.abc import Iterator
from typing import Any, Self

from graphtool.diagnostics import UsageError
from graphtool.tracking.base import NoDependency, is_trackable
from graphtool.tracking.container import BYPASSED, StoringContainer, strictly_wrapped
from graphtool.tracking.wrapping import Made, wrap

_ABSENT = object()


class _Keyed(StoringContainer, abc.Mapping[Any, Any]):
    _storage: dict[Any, Any]

    def _store(self, key: Any, value: Any, stored: Any) -> None:
        if isinstance(value, NoDependency):
            self._untracked.add(key)
        else:
            self._restore_child(key, stored)
            self._untracked.discard(key)
        self._storage[key] = stored

    def _named_values(self) -> Iterator[tuple[str, Any]]:
        return (item for item in self._storage.items() if isinstance(item[0], str) and item[0] not in self._untracked)

    def _elements(self) -> list[Any]:
        return in_key_order(self._storage)


def in_key_order(mapping: abc.Mapping[Any, Any]) -> list[Any]:
    """Return the values by key. Keys that cannot be compared with one another keep their order."""
    try:
        return [mapping[key] for key in sorted(mapping)]
    except TypeError:
        return list(mapping.values())


class Mapping(_Keyed):
    """An append-only mapping of strings to trackable objects. It compares and hashes by identity.

    Raises TypeError for another key, and UsageError for a value that is not trackable or would replace one.
    """

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        self._storage, self._untracked = {}, set()
        self.update(*args, **kwargs)

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def update(self, /, *args: Any, **kwargs: Any) -> None:
        """Add entries, given as for `dict`. If one is refused, none is added."""
        entries = [(key, value, self._checked(key, value)) for key, value in dict(*args, **kwargs).items()]
        for entry in entries:
            self._store(*entry)

    def _checked(self, key: Any, value: Any) -> Any:
        if not isinstance(key, str):
            raise TypeError(f"a Mapping accepts only string keys, not {key!r}")
        stored = strictly_wrapped(value, self)
        if self._storage.get(key, stored) is not stored:
            raise UsageError("bad-argument", f"a Mapping is append-only, and it has the key {key!r} already")
        return stored


class DictWrapper(_Keyed, dict[Any, Any]):
    """Stands in for a plain dict, whose storage it shares. Entries may be added, replaced and deleted."""

    # The `dict` that this class inherits holds what the wrapper has seen, and so shows an edit that bypassed it.

    _plain_type: type[dict[Any, Any]] = dict

    def __init__(self, values: Any = (), made: Made | None = None) -> None:
        made = {} if made is None else made
        made[id(values)] = self
        self._storage = values if type(values) is self._plain_type else self._plain_type(values)
        self._untracked = set()
        self._was_bypassed = False
        for key, value in list(self._storage.items()):
            self._store(key, value, wrap(value, made))

    __hash__ = None

    def __eq__(self, other: object) -> bool:
        return self._storage == (other._storage if isinstance(other, DictWrapper) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __setitem__(self, key: Any, value: Any) -> None:
        # `d[key] += [x]` stores again what is there, which must not undo a NoDependency.
        if self._storage.get(key, _ABSENT) is not value:
            self._note_bypass(key)
            self._store(key, value, wrap(value))

    def __delitem__(self, key: Any) -> None:
        self._note_bypass(key)
        del self._storage[key]
        dict.pop(self, key, None)
        self._untracked.discard(key)

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(self._storage)

    def __or__(self, other: Any) -> Any:
        return self._storage | (other._storage if isinstance(other, DictWrapper) else other)

    def __ror__(self, other: Any) -> Any:
        return other | self._storage

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self

    def keys(self) -> Any:
        return self._storage.keys()

    def values(self) -> Any:
        return self._storage.values()

    def items(self) -> Any:
        return self._storage.items()

    def update(self, /, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def pop(self, key: Any, default: Any = _ABSENT) -> Any:
        if key not in self._storage and default is not _ABSENT:
            return default
        value = self._storage[key]
        del self[key]
        return value

    def clear(self) -> None:
        for key in list(self._storage):
            del self[key]

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self._storage:
            self[key] = default
        return self._storage[key]

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        for key in reversed(self._storage) if last else self._storage:
            return key, self.pop(key)
        raise KeyError("popitem(): dictionary is empty")

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_was_bypassed": self._is_bypassed()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        dict.update(self, self._storage)

    def _store(self, key: Any, value: Any, stored: Any) -> None:
        super()._store(key, value, stored)
        dict.__setitem__(self, key, stored)

    def _differs_at(self, key: Any) -> bool:
        return dict.get(self, key, _ABSENT) is not self._storage.get(key, _ABSENT)

    def _note_bypass(self, key: Any) -> None:
        self._was_bypassed |= self._differs_at(key)

    def _is_bypassed(self) -> bool:
        return self._was_bypassed or dict.__len__(self) != len(self) or any(map(self._differs_at, self._storage))

    def _why_unsaveable(self) -> str | None:
        for key, value in self._storage.items():
            if not isinstance(key, str) and is_trackable(value) and key not in self._untracked:
                return f"it has a trackable object or a container under the non-string key {key!r}"
        return BYPASSED.format("dict") if self._is_bypassed() else None


class OrderedDictWrapper(DictWrapper, OrderedDict[Any, Any]):
    """Stands in for an OrderedDict."""

    _plain_type = OrderedDict
    _storage: OrderedDict[Any, Any]

    def move_to_end(self, key: Any, last: bool = True) -> None:
        self._storage.move_to_end(key, last)
