"""Waiting on a Dask cluster, which by itself waits without end for a worker or a scheduler that is gone."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from graphtool.diagnostics import Diagnostic, Severity, UsageError
from graphtool.system.extras import needs_extra

_ANSWER_SECONDS = 10
_POLL_SECONDS = 0.5


class Cluster(NamedTuple):
    """A scheduler's address, how long it may be without workers, and whom to tell when it has none."""

    address: str
    worker_seconds: float = 120
    warn: Callable[[Diagnostic], None] | None = None

    @contextmanager
    def connected(self) -> Iterator[Any]:
        """Give a client. Raises UsageError if no scheduler answers."""
        with needs_extra("dask", "`scheduler=`"):
            from distributed import Client

        try:
            client = Client(self.address, timeout=_ANSWER_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            message = f"no Dask scheduler answers at {self.address!r}: {error}"
            hint = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
            raise UsageError("no-scheduler", message, hint=hint) from None
        try:
            yield client
        except UsageError:
            raise
        except Exception:  # What Dask raises for a closed connection depends on the moment.
            self.count_workers(client)
            raise
        finally:
            with suppress(TimeoutError):
                client.close(timeout=_ANSWER_SECONDS)  # type: ignore[no-untyped-call]

    def count_workers(self, client: Any) -> int:
        """Return how many workers the cluster has. Raises UsageError if the scheduler is lost."""
        with suppress(OSError, AttributeError):  # A client that has lost its scheduler sets it to None.
            if client.status == "running":
                return len(client.nthreads(callback_timeout=_ANSWER_SECONDS))
        message = f"the Dask scheduler at {self.address!r} stopped answering before all the work was done"
        raise UsageError("no-scheduler", message, hint="see its log and start it again, or use `jobs=`")

    def finished(self, client: Any, futures: Collection[Any]) -> Iterator[Any]:
        """Yield the futures as they end. They are submitted first, since a cluster may start workers on demand."""
        done: SimpleQueue[Any] = SimpleQueue()
        for future in futures:
            future.add_done_callback(done.put)
        for _ in futures:
            yield self._next(client, done)

    def _next(self, client: Any, done: SimpleQueue[Any]) -> Any:
        deadline = None
        while True:
            with suppress(Empty):
                return done.get(timeout=_POLL_SECONDS)
            message = f"the Dask scheduler at {self.address!r} has no workers"
            if self.count_workers(client):
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + self.worker_seconds
                if self.warn is not None:
                    note = f"{message}; waiting up to {self.worker_seconds:g} s for one"
                    self.warn(Diagnostic("no-workers", note, severity=Severity.WARNING))
            elif time.monotonic() > deadline:
                hint = "start one with `dask worker ADDRESS`, or allow more time with `wait_for_workers=`"
                raise UsageError("no-workers", f"{message}, and none came in {self.worker_seconds:g} s", hint=hint)
