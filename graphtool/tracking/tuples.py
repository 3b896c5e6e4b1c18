"""The wrapper of a tuple, a named tuple or another subclass of tuple."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Self, SupportsIndex

from graphtool.tracking.base import NoDependency
from graphtool.tracking.container import Container, variables_last
from graphtool.tracking.wrapping import Made, wrap


class TupleWrapper(Container, Sequence[Any]):
    """Stands in for a tuple that holds something trackable. It is also an instance of that tuple's own class."""

    _plain_type: type[tuple[Any, ...]]
    _untracked: frozenset[int] = frozenset()

    def __new__(cls, values: Iterable[Any] = ()) -> Self:
        wrapper: Self = wrap_tuple(values if isinstance(values, tuple) else tuple(values), {})
        return wrapper

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _wrapper_of, (self._plain_type, tuple(self)), self.__getstate__()

    def _named_values(self) -> Iterator[tuple[str, Any]]:
        """Yield the elements under their names.

        A field is also a child under its index, so that a plain tuple can restore a named one's checkpoint.
        """
        for names in (getattr(self, "_fields", ()), map(str, range(len(self)))):
            yield from (item for index, item in enumerate(zip(names, self)) if index not in self._untracked)

    def _elements(self) -> list[Any]:
        return variables_last(self)


def wrap_tuple(values: tuple[Any, ...], made: Made) -> Any:
    if isinstance(values, TupleWrapper):
        return values
    wrapper = _wrapper_of(type(values), [wrap(value, made) for value in values])
    untracked = frozenset(index for index, value in enumerate(values) if isinstance(value, NoDependency))
    vars(wrapper).update(getattr(values, "__dict__", {}), _untracked=untracked)
    return wrapper


def _wrapper_of(plain_type: type[tuple[Any, ...]], elements: Iterable[Any]) -> TupleWrapper:
    """Wrap a tuple's elements.

    A subclass's own constructor is not called: it may take anything, and has done its work.
    """
    wrapper: TupleWrapper = tuple.__new__(_wrapper_type(plain_type), elements)
    return wrapper


@cache
def _wrapper_type(plain_type: Any) -> Any:
    """Return the wrapper class for a tuple's class.

    The tuple's class comes first, so that a field named `weights` wins. What a wrapper builds is plain.
    """
    members = {
        "_plain_type": plain_type,
        "__module__": plain_type.__module__,
        "__new__": lambda _cls, *args, **kwargs: plain_type(*args, **kwargs),
        "__reduce_ex__": TupleWrapper.__reduce_ex__,
        **({"_make": plain_type._make} if hasattr(plain_type, "_make") else {}),
    }
    return type(plain_type.__name__, (plain_type, TupleWrapper), members)
