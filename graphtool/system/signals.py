"""Holding back Ctrl-C and requests to terminate while files are moved or cleaned up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

_ENDING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


class DeferredSignals:
    """A context in which those signals wait. Each then has the effect that the program gave it.

    Outside the main thread this does nothing: Python lets no other thread set a handler, and interrupts no other.
    """

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._pending: list[int] = []
        self._is_interruptible = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _ENDING:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in sorted(self._handlers.items(), reverse=True):  # SIGINT's may raise, so it comes late.
            signal.signal(number, handler)
        for number in sorted(set(self._pending), reverse=True):
            signal.raise_signal(number)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let signals through. One that would end the process raises SystemExit, and ends it after the cleaning up."""
        self._is_interruptible = True
        try:
            while self._pending:
                self._receive(self._pending.pop(), None)
            yield
        finally:
            self._is_interruptible = False

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if not self._is_interruptible:
            self._pending.append(number)
            return
        self._is_interruptible = False  # A second Ctrl-C must not cut the cleaning up short.
        if self._handlers[number] == signal.SIG_DFL:
            self._pending.append(number)
            raise SystemExit(128 + number)
        self._handlers[number](number, frame)
        self._is_interruptible = True
