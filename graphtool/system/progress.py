"""How long work reports its progress. The library never prints: a caller that wants reports installs a listener."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int | None], None]
_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


@contextmanager
def on_progress(listener: Listener) -> Iterator[None]:
    """Have `listener(activity, done, total)` called during the block; `total` is None when it is unknown."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def current_listener() -> Listener | None:
    return _listener.get()


def tracked(items: Collection[T], activity: str) -> Iterable[T]:
    """Return the items, reporting how far their reader is. It costs nothing without a listener."""
    listener = _listener.get()
    return items if listener is None else _reporting(items, activity, listener)


def _reporting(items: Collection[T], activity: str, listener: Listener) -> Iterator[T]:
    total = len(items)
    stride = total // 200 + 1
    for done, item in enumerate(items):
        if done % stride == 0:
            listener(activity, done, total)
        yield item
    listener(activity, total, total)
