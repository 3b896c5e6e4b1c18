"""Which values are replaced by a wrapper when they are stored in a trackable object."""

from collections import OrderedDict
from typing import Any

from graphtool.tracking.base import NoDependency, is_trackable

# The wrappers made so far in one assignment, by their originals' ids. With it, a container may hold itself.
Made = dict[int, Any]

_MUTABLE = (list, dict, OrderedDict)


def wrap(value: Any, made: Made | None = None) -> Any:
    """Return what to store for `value`: its wrapper, the content of a NoDependency, or the value itself."""
    if isinstance(value, NoDependency):
        return value.value
    if is_trackable(value) or not _needs_wrapper(value):
        return value
    # The wrappers wrap their elements in turn, so they import this module.
    from graphtool.tracking import dicts, lists, tuples

    made = {} if made is None else made
    if id(value) in made:
        return made[id(value)]
    if isinstance(value, tuple):
        return tuples.wrap_tuple(value, made)
    if isinstance(value, list):
        return lists.ListWrapper(value, made)
    return (dicts.OrderedDictWrapper if isinstance(value, OrderedDict) else dicts.DictWrapper)(value, made)


def _needs_wrapper(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(isinstance(item, NoDependency) or is_trackable(item) or _needs_wrapper(item) for item in value)
    return type(value) in _MUTABLE
