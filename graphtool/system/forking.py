"""A lock that never hangs the child of a fork."""

import os
import threading
from time import monotonic
from weakref import WeakValueDictionary

# A fork waits this long for other threads to let go, so that the child finds no work half done.
FORK_WAIT_SECONDS = 2.0
_LEAST_WAIT_SECONDS = 0.05

_locks: WeakValueDictionary[int, "ForkSafeLock"] = WeakValueDictionary()
_forking = threading.local()


class ForkSafeLock:
    """A reentrant lock. If a fork could not wait for its holder, the child finds it free, and `is_abandoned`.

    Others are taken while an `outermost` one is held, so a fork waits for that first.
    """

    def __init__(self, *, outermost: bool = False) -> None:
        self.is_outermost = outermost
        self.is_abandoned = False
        self.lock = threading.RLock()
        _locks[id(self)] = self

    def __enter__(self) -> None:
        self.lock.acquire()

    def __exit__(self, *_exception: object) -> None:
        self.lock.release()


def _before_fork() -> None:
    deadline = monotonic() + FORK_WAIT_SECONDS
    living = [each for reference in _locks.valuerefs() if (each := reference()) is not None]
    _forking.held = {}
    for each in sorted(living, key=lambda each: not each.is_outermost):
        _forking.held[each] = each.lock.acquire(timeout=max(deadline - monotonic(), _LEAST_WAIT_SECONDS))


def _after_fork_in_parent() -> None:
    for each, is_held in vars(_forking).pop("held", {}).items():
        if is_held:
            each.lock.release()


def _after_fork_in_child() -> None:
    _after_fork_in_parent()
    for each in _locks.values():
        if each.lock.acquire(blocking=False):
            each.lock.release()
        else:
            each.lock, each.is_abandoned = threading.RLock(), True


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
