"""Stopping work that takes too much time or memory, also in the middle of a kernel.

It needs a timer signal, so it acts only in the main thread, and not on Windows. Python handles a signal only between
calls of native code, so one such call that could take long must ask first, with `require_time`.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from time import thread_time
from typing import Literal

_TICK_SECONDS = 0.02
_deadline: ContextVar[float] = ContextVar("deadline", default=inf)


class Overspent(BaseException):
    """It is no Exception, so that code which recovers from failures lets it pass."""

    def __init__(self, resource: Literal["time", "memory"]) -> None:
        self.resource = resource


def is_watched() -> bool:
    return _deadline.get() < inf


def require_time(seconds: float) -> None:
    """Raise Overspent if a watchdog allows less than this."""
    if thread_time() + seconds > _deadline.get():
        raise Overspent("time")


@contextmanager
def watchdog(seconds: float, memory: float = inf) -> Iterator[None]:
    """Raise Overspent once the block has used this much processor time, or raised the peak memory by so many bytes."""
    token = _deadline.set(thread_time() + seconds)
    try:
        with _checking(_deadline.get(), memory):
            yield
    finally:
        _deadline.reset(token)


@contextmanager
def _checking(deadline: float, memory: float) -> Iterator[None]:
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    from resource import RUSAGE_SELF, getrusage

    def peak() -> int:
        return getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def check(_signal: int, _frame: object) -> None:
        if (is_late := thread_time() > deadline) or peak() > most:
            signal.setitimer(signal.ITIMER_PROF, 1, _TICK_SECONDS)  # Leave time to clean up.
            raise Overspent("time" if is_late else "memory")

    if signal.getsignal(signal.SIGPROF) is None:  # A native profiler has it, and could not be given it back.
        yield
        return
    most, timer = peak() + memory, signal.getitimer(signal.ITIMER_PROF)
    handler = signal.signal(signal.SIGPROF, check)
    try:
        signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS, _TICK_SECONDS)
        yield
    finally:
        deadline = most = inf
        signal.setitimer(signal.ITIMER_PROF, *timer)
        # By default, a last tick on its way to another thread would end the process.
        signal.signal(signal.SIGPROF, check if handler == signal.SIG_DFL else handler)
