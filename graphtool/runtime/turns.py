"""Letting the steps that only read run together, and those that write alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from graphtool.system.forking import ForkSafeLock


class Turns:
    """A reader holds a lock of its own thread, which it takes while it has the `entrance`.

    A writer keeps the entrance shut, and waits for each reader's lock in turn. So a fork waits for readers too.
    """

    def __init__(self, entrance: ForkSafeLock) -> None:
        self._entrance = entrance
        self._own = threading.local()
        self._readers: WeakSet[ForkSafeLock] = WeakSet()

    def shared(self) -> ForkSafeLock:
        """Return the lock for a reader to take before it lets go of the entrance."""
        if not hasattr(self._own, "lock"):
            self._own.lock = ForkSafeLock(outermost=True)
            self._readers.add(self._own.lock)
        lock: ForkSafeLock = self._own.lock
        return lock

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._entrance:
            for reader in list(self._readers):
                with reader:
                    pass
            yield
