"""Nested lists, tuples, dicts and dataclasses, taken apart into leaves and put together again. None is a leaf."""

from __future__ import annotations

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

from graphtool.graph.node import Output


class Composite(ABC):
    """An object that passes into and out of functions, branches and loops as several tensors."""

    @abstractmethod
    def static_part(self) -> Hashable:
        """Return what its tensors do not say of it, and a trace may depend on."""

    @abstractmethod
    def components(self) -> list[Any]:
        """Return its tensors."""

    @abstractmethod
    def with_components(self, components: list[Any]) -> Self:
        """Return one like it that is made of these, which may also be descriptions of tensors."""


def _parts(value: Any) -> dict[Any, Any] | None:
    """Return a container's items by key, in the order of flattening; None for a leaf."""
    if isinstance(value, list | tuple) and not isinstance(value, Output):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        try:
            keys = sorted(value)
        except TypeError:
            keys = sorted(value, key=repr)
        return {key: value[key] for key in keys}
    if isinstance(value, Composite):
        return dict(enumerate(value.components()))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _rebuilt(like: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(like, list):
        return list(parts.values())
    if isinstance(like, tuple):
        return getattr(like, "_make", tuple)(parts.values())
    if isinstance(like, Mapping):
        return (OrderedDict if isinstance(like, OrderedDict) else dict)((key, parts[key]) for key in like)
    if isinstance(like, Composite):
        return like.with_components(list(parts.values()))
    record = copy.copy(like)
    for name, item in parts.items():
        object.__setattr__(record, name, item)  # It may be frozen.
    return record


def flatten(structure: Any, whole: type | None = None) -> list[Any]:
    """Return the leaves, among them any object of type `whole`. A dict's come in the order of its sorted keys."""
    parts = None if whole and isinstance(structure, whole) else _parts(structure)
    return [structure] if parts is None else [leaf for part in parts.values() for leaf in flatten(part, whole)]


def map_structure(convert: Callable[[Any], Any], structure: Any) -> Any:
    """Return new containers of the same form, with each leaf converted in the order of `flatten`."""
    parts = _parts(structure)
    if parts is None:
        return convert(structure)
    return _rebuilt(structure, {key: map_structure(convert, part) for key, part in parts.items()})


def pack_as(structure: Any, leaves: Iterable[Any]) -> Any:
    """Return the structure with these leaves in place of its own."""
    remaining = iter(leaves)
    return map_structure(lambda _leaf: next(remaining), structure)


def form_of(
    structure: Any, describe: Callable[[Any], Hashable] = lambda _leaf: None, *, exact: bool = False
) -> Hashable:
    """Return a key that is equal for structures that are nested alike, and whose leaves are described alike.

    Unless `exact`, a list is like a tuple.
    """
    parts = _parts(structure)
    if parts is None:
        return describe(structure)
    kind: Any = (structure.static_part() if isinstance(structure, Composite) else type(structure)) if exact else None
    return kind, tuple((key, form_of(part, describe, exact=exact)) for key, part in parts.items())


def values_for(pattern: Any, value: Any, whole: type | None = None) -> Iterator[Any]:
    """Yield the part of `value` at each leaf of `pattern`, where it may be a nested list. Raises LookupError."""
    wanted = None if whole and isinstance(pattern, whole) else _parts(pattern)
    if wanted is None:
        yield value
        return
    given = _parts(value)
    if given is None or list(given) != list(wanted):
        raise LookupError
    for key, part in wanted.items():
        yield from values_for(part, given[key], whole)
