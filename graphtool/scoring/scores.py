"""Scoring files of rows."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphtool.checkpoint.writer import require_prefix
from graphtool.diagnostics import Diagnostic, GraphError, Location, Severity, UsageError, listing, plural
from graphtool.formats.outputs import replacing_output
from graphtool.formats.reading import load
from graphtool.graph.graph import Graph
from graphtool.model.object_graph.callables import serving
from graphtool.parallel.cluster import Cluster
from graphtool.parallel.spreading import process_count
from graphtool.scoring.alignment import SAMPLE_ROWS, checked_layout
from graphtool.scoring.batches import Batcher
from graphtool.scoring.layout import Layout, plan_layout
from graphtool.scoring.parts import Part, bytes_of, part_type
from graphtool.scoring.reading.images import FILE_COLUMN, image_field
from graphtool.scoring.reading.rows import ReadingOptions
from graphtool.scoring.reading.sources import Source, find_sources
from graphtool.scoring.runner import Runner
from graphtool.scoring.step import Request, Step
from graphtool.scoring.work import Tally, Task, spread_task
from graphtool.system.progress import current_listener, on_progress
from graphtool.system.stamps import is_same_file
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType, as_dtype
from graphtool.tensors.shapes import Shape

PathLike = str | os.PathLike[str]


class Scores(NamedTuple):
    """What `score` did.

    `dtypes` and `shapes` describe each result, with the rows as its first axis; `results` holds them unless they were
    written. `step_values` has each step's value of the scalars that were fetched while training, such as a loss.
    """

    rows: int
    files: int
    steps: int
    dtypes: dict[str, DType]
    shapes: dict[str, Shape]
    results: dict[str, Array]
    step_values: dict[str, Array]
    warnings: list[Diagnostic]


def score(
    model: Graph | PathLike,
    records: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    signature: str | None = None,
    fetches: Sequence[str] = (),
    feeds: Mapping[str, Any] | None = None,
    setup: Sequence[str] = (),
    columns: Mapping[str, str | Sequence[str]] | None = None,
    keep: Sequence[str] = (),
    batch: int | None = None,
    drop_remainder: bool = False,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    image_range: tuple[float, float] | None = None,
    resize: bool = False,
    save_checkpoint: PathLike | None = None,
    tags: Sequence[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    wait_for_workers: float = 120,
    warn: Callable[[Diagnostic], None] | None = None,
    **session_options: Any,
) -> Scores:
    """Run a model on every row of some files, in batches, and write or return one result for each row, in order.

        score("saved_model", "rows/*.csv", "scores.csv", keep=["id"])

    `records` are TFRecord, CSV, TSV or JSON lines files, images, or folders or patterns of those. `out` is an .npz,
    .csv, .tsv or .jsonl file, which is written whole or not at all, in memory that does not grow with the rows.
    An input, or a feature of the Examples that the model parses, is read from the column of its key, or from those that
    `columns` names for it. `feeds` are the same for every batch, `setup` ops run first, and `keep` copies columns to
    the results as text. `batch=0` says that the model has no batch axis. With `save_checkpoint`, the variables are
    kept after the last step. `jobs` processes, or a Dask `scheduler`, share the files; `model` must then be a path.
    A cluster may be without workers for `wait_for_workers` seconds, of which `warn` is told at once.
    Other arguments, such as `checkpoint` and `timeout`, are the Session's. The page on scoring has the rules.

    Raises GraphError for a bad row, with its file, line and column, and for an output without a row for each row.
    """
    options = _checked(ReadingOptions(encoding, delimiter, decimal, image_range, resize), batch, jobs)
    out = None if out is None else os.fspath(out)
    parts, warnings = part_type(out), list[Diagnostic]()
    sources = find_sources([os.fspath(each) for each in _listed(records)], warnings.append)
    _require_destinations(sources, out, save_checkpoint, scheduler)
    named = {key: tuple(_listed(names)) for key, names in (columns or {}).items()}
    request = Request(signature, _listed(fetches), dict(feeds or {}), _listed(setup), named, _listed(keep))
    graph = model if isinstance(model, Graph) else load(model, tags=tags)
    graph = serving(graph, signature)
    step = Step(graph, request)
    if sources[0].kind == "image":
        request = _for_images(step, request, options, warnings.append)
        step = Step(graph, request)
    processes = process_count(jobs, len(sources))
    if is_spread := bool(scheduler) or processes > 1:
        session_options = _for_workers(model, step, save_checkpoint, session_options)
    with _destination(out) as (draft, folder), _progress(sources) as advance:
        layout = _layout(step, sources, options, batch, session_options)
        task = Task(request, options, layout, drop_remainder, session_options, parts)
        runner = None if is_spread else Runner(step, layout, session_options)
        if runner is not None:
            tallies = [task.run(runner, sources, folder / "0", advance)]
        else:
            assert not isinstance(model, Graph)
            shipped = str(Path(model).absolute()), tags
            cluster = Cluster(scheduler, wait_for_workers, warn) if scheduler else None
            tallies = spread_task(task, shipped, sources, folder, advance, processes=processes, scheduler=cluster)
        scores = _joined(tallies, draft, len(sources), [*warnings, *_cautions(layout, tallies)])
        if runner is not None and save_checkpoint is not None:
            runner.session.save_checkpoint(save_checkpoint)
    return scores


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _checked(options: ReadingOptions, batch: int | None, jobs: int) -> ReadingOptions:
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError:
        raise UsageError("bad-argument", f"{options.encoding!r} is no text encoding") from None
    try:
        low, high = map(float, options.image_range or (0, 255))
    except (TypeError, ValueError):
        raise UsageError("bad-argument", "`image_range=` needs two numbers, the lowest and the highest") from None
    for is_wrong, message in (
        (options.decimal not in (None, ".", ","), "the decimal mark is '.' or ','"),
        (options.delimiter is not None and len(options.delimiter.strip('"\r\n')) != 1, "a delimiter is one character"),
        (not -np.inf < low < high < np.inf, "the range of pixels goes from a lower number to a higher one"),
        (min(batch or 0, jobs) < 0, "neither the batch size nor the number of jobs can be negative"),
    ):
        if is_wrong:
            raise UsageError("bad-argument", message)
    return options


def _require_destinations(
    sources: list[Source], out: str | None, checkpoint: PathLike | None, scheduler: str | None
) -> None:
    if not sources:
        raise UsageError("bad-argument", "no file of records is given")
    if out is not None and Path(out).exists() and any(is_same_file(Path(out), Path(each.path)) for each in sources):
        hint = "write the results outside the folder or pattern of the records"
        raise UsageError("cannot-write", "the results would replace a file of the records", Location(file=out), hint)
    if checkpoint is not None:
        require_prefix(checkpoint)
    if scheduler and out is None:
        raise UsageError("bad-argument", "a cluster needs an output file, in a folder that its workers see")


def _for_images(step: Step, request: Request, options: ReadingOptions, warn: Callable[[Diagnostic], None]) -> Request:
    """Return the request with the files' names kept, since nothing else tells which result is whose."""
    if others := [name for name in request.keep if name != FILE_COLUMN]:
        raise UsageError("bad-argument", f"images have no column {others[0]!r} to keep, only {FILE_COLUMN!r}")
    field = image_field([field for each in step.inputs for field in each.features or [each.field]])
    if field.dtype is not None and field.dtype.is_floating and options.image_range is None:
        message = f"input {field.key!r} gets pixels from 0 to 255"
        hint = "if the model wants another range, give it, as in `image_range=(0, 1)` or `image_range=(-1, 1)`"
        warn(Diagnostic("pixel-range", message, hint=hint, severity=Severity.WARNING))
    return request if FILE_COLUMN in step.outputs or not step.outputs else request._replace(keep=[FILE_COLUMN])


def _for_workers(model: Any, step: Step, saved: PathLike | None, session_options: dict[str, Any]) -> dict[str, Any]:
    """Return the session's options as another process can use them. Raises UsageError if the work cannot be shared."""
    if step.changes_state or saved is not None or "resources" in session_options:
        message = "steps that change or keep variables must run in order, in one process"
        raise UsageError("bad-argument", message, hint="leave out `jobs=` and `scheduler=`")
    if isinstance(model, Graph) or os.fspath(model) == "-":
        raise UsageError("bad-argument", "each worker loads the model for itself, so it must be given by its path")
    if (checkpoint := session_options.get("checkpoint")) is None:
        return session_options
    return session_options | {"checkpoint": Path(getattr(checkpoint, "prefix", checkpoint)).absolute()}


@contextmanager
def _destination(out: str | None) -> Iterator[tuple[Path | None, Path]]:
    """Yield the output's draft, and a folder for parts. That lies beside the draft, and is cleared away with it."""
    if out is None:
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as name:
            yield None, Path(name)
        return
    with replacing_output(out, "results") as draft:
        (folder := draft.with_suffix(".parts")).mkdir()
        yield draft, folder


@contextmanager
def _progress(sources: list[Source]) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts bytes read. It is the only progress that is reported during the block."""
    listener, done, total = current_listener(), 0, sum(source.size for source in sources)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if listener is not None:
            listener("scoring records", done, total)

    with on_progress(lambda *_: None):
        yield advance


def _layout(
    step: Step, sources: list[Source], options: ReadingOptions, batch: int | None, session_options: dict[str, Any]
) -> Layout:
    """Look at the first rows, and try them in a session of their own, which leaves the real one's state alone."""
    if (first := next(Batcher(step, options).batches(sources, 1), None)) is None:
        where = Location(file=sources[0].path if len(sources) == 1 else None)
        raise GraphError("bad-row", "there are no rows to score", where)
    size = sum(map(bytes_of, first.feeds.values()))
    fields = [each.field for each in step.inputs]
    layout = plan_layout(fields, first.row_shapes, size, batch, is_image=sources[0].kind == "image")
    sample = next(Batcher(step, options, layout).batches(sources, layout.size if layout.is_fixed else SAMPLE_ROWS))
    runner = Runner(step, layout, session_options | {"log": lambda _text: None, "resources": None})
    with closing(runner.session):
        return checked_layout(runner, sample)


def _cautions(layout: Layout, tallies: list[Tally]) -> Iterator[Diagnostic]:
    by_message = {each.message: each for tally in reversed(tallies) for each in reversed(tally.warnings)}
    yield from by_message.values()
    if layout.mixing:
        message = f"a row's value of {listing(layout.mixing, 5)} depends on the other rows in its batch"
        hint = "a batch norm may be in training mode; `graphtool validate` tells"
        yield Diagnostic("batch-dependent", message, hint=hint, severity=Severity.WARNING)
    if dropped := sum(tally.dropped_rows for tally in tallies):
        yield Diagnostic("not-scored", f"left out {plural(dropped, 'row')} of short batches", severity=Severity.WARNING)


def _joined(tallies: list[Tally], draft: Path | None, files: int, warnings: list[Diagnostic]) -> Scores:
    """Join the parts, in the draft if there is one."""
    parts: list[Part] = [tally.part for tally in tallies if tally.part.rows]
    if not parts:
        raise GraphError("bad-row", "there are too few rows for one batch")
    for part in parts[1:]:
        assert part.first is not None
        parts[0].agree(part.forms, part.first)
    forms, rows = parts[0].forms, sum(part.rows for part in parts)
    if draft is not None:
        parts[0].join(parts, draft)
    return Scores(
        rows,
        files,
        sum(tally.steps for tally in tallies),
        {name: as_dtype(form.dtype) for name, form in forms.items()},
        {name: None if form.shape is None else (rows, *form.shape) for name, form in forms.items()},
        {name: np.concatenate([each for part in parts for each in part.arrays[name]]) for name in parts[0].arrays},
        {name: np.array(values) for name, values in tallies[0].step_values.items()},
        warnings,
    )
