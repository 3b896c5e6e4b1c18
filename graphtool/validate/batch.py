"""Validating many files: in turn, in several processes, or on a Dask cluster. No file stops another."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from graphtool import proto
from graphtool.diagnostics import Diagnostic, Location, UsageError
from graphtool.opdefs.registry import as_op_list, custom_ops, extra_ops
from graphtool.system.progress import current_listener, on_progress
from graphtool.tensors.limits import current_tensor_limit, tensor_limit
from graphtool.validate.cluster import Cluster
from graphtool.validate.files import STANDARD_INPUT, FileReport, Request, validate_file
from graphtool.validate.plugins import Check, CheckLike, listed, load_checks
from graphtool.validate.policy import Policy

_registry_lock = threading.Lock()  # A Dask worker's threads share one op registry, and may serve different callers.


class _Job(NamedTuple):
    """A request with the state of this process that a worker must take over. Our messages do not pickle."""

    request: Request
    consumer_ops: bytes | None
    custom_ops: bytes
    tensor_limit: int

    @classmethod
    def of(cls, request: Request) -> _Job:
        consumer = None if request.consumer_ops is None else request.consumer_ops.SerializeToString()
        portable = request._replace(consumer_ops=None)
        return cls(portable, consumer, custom_ops().SerializeToString(), current_tensor_limit())

    def run(self, path: str) -> FileReport:
        consumer = None if self.consumer_ops is None else proto.OpList.FromString(self.consumer_ops)
        with _registry_lock, extra_ops(proto.OpList.FromString(self.custom_ops)), tensor_limit(self.tensor_limit):
            return validate_file(path, self.request._replace(consumer_ops=consumer))


def validate_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    tags: Iterable[str] | None = None,
    consumer_ops: str | proto.OpList | None = None,
    run: bool = False,
    ignore: Iterable[str] = (),
    deny_ops: Iterable[str] = (),
    allow_ops: Iterable[str] = (),
    checks: Iterable[CheckLike] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    wait_for_workers: float = 120,
    warn: Callable[[Diagnostic], None] | None = None,
) -> list[FileReport]:
    """Load and `validate` each model, and return a report for each path, in order. No file stops another.

    `jobs` is the number of processes, and 0 means one for each core. With the address of a Dask `scheduler`, its
    workers read the files and plugins, which they must see under the same paths; it may be without workers for
    `wait_for_workers` seconds. `warn` gets the warnings that are about no file.

        failed = [report.path for report in validate_files(find_models(["models/"]), jobs=4) if report.findings]
    """
    policy, own = Policy.of(ignore, deny_ops, allow_ops), listed(checks)
    policy.check(load_checks(own))
    for warning in policy.misspelt_ops():
        (warn or _ignore)(warning)
    if jobs < 0:
        raise UsageError("bad-argument", f"the number of processes cannot be {jobs}")
    if jobs != 1 and not scheduler:
        _require_portable(own)
    consumer = None if consumer_ops is None else as_op_list(consumer_ops)
    tags = None if tags is None else tuple(tags.split(",") if isinstance(tags, str) else tags)
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    cluster = Cluster(scheduler, wait_for_workers, warn) if scheduler else None
    return _reports(names, Request(policy, consumer, run, tags, own), jobs, cluster)


def _require_portable(checks: Iterable[Check | str]) -> None:
    import pickle

    for each in checks:
        try:
            pickle.dumps(each)
        except (pickle.PicklingError, AttributeError, TypeError):
            message = f"the check {getattr(each, '__name__', each)!r} cannot be sent to another process"
            raise UsageError("bad-plugin", message, hint="define it at the top level of a module") from None


def _reports(paths: Sequence[str], request: Request, jobs: int, scheduler: Cluster | None) -> list[FileReport]:
    jobs = min(jobs or os.cpu_count() or 1, len(paths))
    if scheduler is None and len(paths) == 1:
        return [validate_file(paths[0], request)]
    shipped = [path for path in paths if path != STANDARD_INPUT] if scheduler or jobs > 1 else []
    reports: dict[str, FileReport] = {}
    listener = current_listener() or _ignore

    def collect(finished: Iterator[FileReport]) -> None:
        for report in finished:
            reports[report.path] = report
            listener("validating models", len(reports), len(paths))

    with on_progress(_ignore):  # One bar, which counts files.
        job = _Job.of(request)
        collect(_on_cluster(shipped, job, scheduler) if scheduler else _in_processes(shipped, job, jobs))
        collect(validate_file(path, request) for path in paths if path not in reports)
    return [reports[path] for path in paths]


def _ignore(*_news: object) -> None:
    pass


def _in_processes(paths: list[str], job: _Job, processes: int) -> Iterator[FileReport]:
    """A process that dies takes its whole pool down, so the first file that was left is then tried alone."""
    while paths:
        paths = yield from _in_pool(paths, job, processes)
        if paths:
            suspect = paths.pop(0)
            if (yield from _in_pool([suspect], job, 1)):
                yield _worker_failed(suspect, "its process died")


def _in_pool(paths: list[str], job: _Job, processes: int) -> Generator[FileReport, None, list[str]]:
    """Yield reports as they come, and return the paths that a broken pool left undone."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    undone = dict.fromkeys(paths)
    pool = ProcessPoolExecutor(processes, get_context("spawn"))
    try:
        for future in as_completed([pool.submit(job.run, path) for path in paths]):
            if not isinstance(future.exception(), BrokenExecutor):
                del undone[future.result().path]
                yield future.result()
    except BrokenExecutor:
        pass
    finally:
        pool.shutdown(cancel_futures=True)
    return list(undone)


def _on_cluster(paths: list[str], job: _Job, cluster: Cluster) -> Iterator[FileReport]:
    with cluster.connected() as client:
        shared = client.submit(_Job, *job, pure=False)  # The op lists travel once, not with each file.
        absolute = [os.path.abspath(path) for path in paths]  # noqa: PTH100
        path_of = dict(zip(client.map(_Job.run, [shared] * len(paths), absolute, pure=False), paths))
        for future in cluster.finished(client, path_of):
            try:
                yield future.result().renamed(path_of[future])
            except Exception as error:  # Whatever a worker raises: it was killed, or it lacks graphtool.
                cluster.count_workers(client)  # Raises if it is the scheduler that failed.
                yield _worker_failed(path_of[future], f"{type(error).__name__}: {error}")


def _worker_failed(path: str, reason: str) -> FileReport:
    hint = "it may have run out of memory; check this file by itself"
    finding = Diagnostic("not-checked", f"the worker gave no answer: {reason}", Location(file=path), hint)
    return FileReport(path, (finding,), was_checked=False)
