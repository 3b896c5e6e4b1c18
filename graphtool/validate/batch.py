"""Validating many files: in turn, in several processes, or on a Dask cluster. No file stops another."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from graphtool import proto
from graphtool.diagnostics import Diagnostic, Location, UsageError
from graphtool.opdefs.registry import as_op_list
from graphtool.parallel.cluster import Cluster
from graphtool.parallel.spreading import NoAnswer, process_count, spread
from graphtool.system.progress import current_listener, on_progress
from graphtool.validate.files import STANDARD_INPUT, FileReport, Request, validate_file
from graphtool.validate.path_ignores import anchored
from graphtool.validate.plugins import Check, CheckLike, listed, load_checks
from graphtool.validate.policy import Policy


def validate_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    tags: Iterable[str] | None = None,
    consumer_ops: str | proto.OpList | None = None,
    run: bool = False,
    ignore: Iterable[str] = (),
    per_path_ignores: Mapping[str, Iterable[str]] = {},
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
    `wait_for_workers` seconds. `warn` gets the warnings that are about no file. `per_path_ignores` maps patterns
    such as "legacy/*.pb" to codes to leave out there.

        failed = [report.path for report in validate_files(find_models(["models/"]), jobs=4) if report.findings]
    """
    policy, own = Policy.of(ignore, deny_ops, allow_ops), listed(checks)
    path_ignores = anchored(per_path_ignores)
    every_code = (*policy.ignore, *(code for _, codes in path_ignores for code in codes))
    policy._replace(ignore=every_code).check(load_checks(own))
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
    return _reports(names, Request(policy, consumer, run, tags, own, path_ignores), jobs, cluster)


def _require_portable(checks: Iterable[Check | str]) -> None:
    import pickle

    for each in checks:
        try:
            pickle.dumps(each)
        except (pickle.PicklingError, AttributeError, TypeError):
            message = f"the check {getattr(each, '__name__', each)!r} cannot be sent to another process"
            raise UsageError("bad-plugin", message, hint="define it at the top level of a module") from None


def _reports(paths: Sequence[str], request: Request, jobs: int, scheduler: Cluster | None) -> list[FileReport]:
    jobs = process_count(jobs, len(paths))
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
        collect(_by_workers(shipped, request, jobs, scheduler))
        collect(validate_file(path, request) for path in paths if path not in reports)
    return [reports[path] for path in paths]


def _ignore(*_news: object) -> None:
    pass


def _by_workers(paths: list[str], request: Request, jobs: int, scheduler: Cluster | None) -> Iterator[FileReport]:
    consumer = None if request.consumer_ops is None else request.consumer_ops.SerializeToString()
    work = partial(_validate_shipped, request._replace(consumer_ops=None), consumer)  # Our messages do not pickle.
    names = [os.path.abspath(path) for path in paths] if scheduler else paths  # noqa: PTH100
    for index, report in spread(work, names, processes=jobs, scheduler=scheduler):
        if isinstance(report, NoAnswer):
            yield _worker_failed(paths[index], report.reason)
        else:
            yield report.renamed(paths[index]) if scheduler else report


def _validate_shipped(request: Request, consumer_ops: bytes | None, path: str) -> FileReport:
    consumer = None if consumer_ops is None else proto.OpList.FromString(consumer_ops)
    return validate_file(path, request._replace(consumer_ops=consumer))


def _worker_failed(path: str, reason: str) -> FileReport:
    hint = "it may have run out of memory; check this file by itself"
    finding = Diagnostic("not-checked", f"the worker gave no answer: {reason}", Location(file=path), hint)
    return FileReport(path, (finding,), was_checked=False)
