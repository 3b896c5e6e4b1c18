"""Calling one function for many items, in several processes or on a Dask cluster. No item stops another."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from graphtool import proto
from graphtool.opdefs.registry import custom_ops, extra_ops
from graphtool.parallel.cluster import Cluster
from graphtool.tensors.limits import current_tensor_limit, tensor_limit

T = TypeVar("T")
R = TypeVar("R")

_registry_lock = threading.Lock()  # A Dask worker's threads share one op registry, and may serve different callers.


class NoAnswer(NamedTuple):
    """Stands for the result of a worker that died or failed."""

    reason: str


class _Job(NamedTuple):
    """A function, with the state of this process that a worker must take over. Our messages do not pickle."""

    work: Callable[[Any], Any]
    custom_ops: bytes
    tensor_limit: int

    def run(self, item: Any) -> Any:
        with _registry_lock, extra_ops(proto.OpList.FromString(self.custom_ops)), tensor_limit(self.tensor_limit):
            return self.work(item)


def process_count(jobs: int, items: int) -> int:
    """Return how many processes to start. `jobs` 0 means one for each core."""
    return min(jobs or os.cpu_count() or 1, items)


def spread(
    work: Callable[[T], R], items: Sequence[T], *, processes: int, scheduler: Cluster | None = None
) -> Generator[tuple[int, R | NoAnswer], None, None]:
    """Yield each item's index with its result, as they finish. The function, the items and the results must pickle.

    With a `scheduler`, that cluster does the work. Its workers have other working directories.
    """
    job = _Job(work, custom_ops().SerializeToString(), current_tensor_limit())
    if scheduler:
        yield from _on_cluster(job, items, scheduler)
    else:
        yield from _in_processes(job, dict(enumerate(items)), processes)


def _in_processes(job: _Job, items: dict[int, Any], processes: int) -> Iterator[tuple[int, Any]]:
    """Yield each item's result from a pool of processes.

    A process that dies takes its whole pool down, so the first item that was left is then tried alone.
    """
    while items:
        items = yield from _in_pool(job, items, processes)
        if items:
            suspect = min(items)
            if (yield from _in_pool(job, {suspect: items.pop(suspect)}, 1)):
                yield suspect, NoAnswer("its process died")


def _in_pool(job: _Job, items: dict[int, Any], processes: int) -> Generator[tuple[int, Any], None, dict[int, Any]]:
    """Yield results as they come, and return the items that a broken pool left undone."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    undone = dict(items)
    pool = ProcessPoolExecutor(processes, get_context("spawn"))
    try:
        index_of = {pool.submit(job.run, item): index for index, item in items.items()}
        for future in as_completed(index_of):
            if not isinstance(future.exception(), BrokenExecutor):
                del undone[index_of[future]]
                yield index_of[future], future.result()
    except BrokenExecutor:
        pass
    finally:
        pool.shutdown(cancel_futures=True)
    return undone


def _on_cluster(job: _Job, items: Sequence[Any], cluster: Cluster) -> Iterator[tuple[int, Any]]:
    with cluster.connected() as client:
        shared = client.submit(_Job, *job, pure=False)  # The op lists travel once, not with each item.
        futures = client.map(_Job.run, [shared] * len(items), items, pure=False)
        index_of = {future: index for index, future in enumerate(futures)}
        for future in cluster.finished(client, index_of):
            try:
                result = future.result()
            except Exception as error:  # Whatever a worker raises: it was killed, or it lacks graphtool.
                cluster.count_workers(client)  # Raises if it is the scheduler that failed.
                result = NoAnswer(f"{type(error).__name__}: {error}")
            yield index_of[future], result
