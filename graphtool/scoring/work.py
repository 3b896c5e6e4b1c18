"""Scoring a run of files into one part, here or in a worker."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from graphtool.diagnostics import Diagnostic, GraphError, GraphToolError, Location
from graphtool.formats.reading import load
from graphtool.model.object_graph.callables import serving
from graphtool.parallel.cluster import Cluster
from graphtool.parallel.spreading import NoAnswer, spread
from graphtool.scoring.batches import Batcher
from graphtool.scoring.layout import Layout
from graphtool.scoring.parts import Part
from graphtool.scoring.reading.rows import ReadingOptions
from graphtool.scoring.reading.sources import Source
from graphtool.scoring.runner import Runner
from graphtool.scoring.step import Request, Step
from graphtool.system.atomic import writing_to

_SHARES_PER_PROCESS = 4  # Each share loads the model, and more of them even out the load.
_SHARES_ON_CLUSTER = 256


class Tally(NamedTuple):
    """A part, and what else came of its rows."""

    part: Part
    steps: int
    dropped_rows: int
    step_values: dict[str, array[float]]
    warnings: list[Diagnostic]


class Task(NamedTuple):
    """All that scoring needs but the model and the files."""

    request: Request
    options: ReadingOptions
    layout: Layout
    drop_remainder: bool
    session_options: dict[str, Any]
    part_type: type[Part]

    def run(self, runner: Runner, sources: Sequence[Source], path: Path, advance: Callable[[int], None]) -> Tally:
        """Batches end with their file, as they must when files are spread. Images and training steps run on."""
        part, warnings, steps, dropped = self.part_type(path), list[Diagnostic](), 0, 0
        values: dict[str, array[float]] = {}
        batcher = Batcher(runner.step, self.options, self.layout, advance, warnings.append)
        runs = [sources] if runner.step.changes_state or sources[0].kind == "image" else [[each] for each in sources]
        for batch in chain.from_iterable(batcher.batches(run, self.layout.size) for run in runs):
            if self.drop_remainder and len(batch.places) < self.layout.size:
                dropped += len(batch.places)
                continue
            for places, by_row, of_step in runner.score(batch):
                if not by_row and self.part_type is not Part:
                    hint = (
                        "fetch a tensor with a batch axis, or leave out `out=`; `save_checkpoint=` keeps the variables"
                    )
                    raise GraphError("not-by-row", "nothing that is fetched has a row for each input row", hint=hint)
                part.add(places, by_row)
                steps += 1
                for name, value in of_step.items():
                    if value.dtype.kind not in "Oc":
                        values.setdefault(name, array("d")).append(float(value))
        return Tally(part, steps, dropped, values, warnings)


class _Stopped(Exception):
    """Another share has failed, or the caller has gone."""


class _Shipment(NamedTuple):
    """A task for a worker, which loads the model for itself and stops when the file `go_on` is removed."""

    task: Task
    model: str
    tags: Sequence[str] | None
    go_on: Path

    def run(self, share: Sequence[Source]) -> Tally | GraphToolError | NoAnswer:
        try:
            self._require_wanted(0)
            step = Step(serving(load(self.model, tags=self.tags), self.task.request.signature), self.task.request)
            runner = Runner(step, self.task.layout, self.task.session_options)
            with writing_to(self.go_on.parent), closing(runner.session):
                path = self.go_on.with_name(uuid4().hex)  # A share is tried again if its worker dies midway.
                return self.task.run(runner, share, path, self._require_wanted)
        except GraphToolError as error:
            return error
        except _Stopped:
            return NoAnswer(f"it does not see the folder {str(self.go_on.parent)!r}")

    def _require_wanted(self, _bytes_read: int) -> None:
        if not self.go_on.exists():
            raise _Stopped


def spread_task(
    task: Task,
    model: tuple[str, Sequence[str] | None],
    sources: Sequence[Source],
    folder: Path,
    advance: Callable[[int], None],
    *,
    processes: int,
    scheduler: Cluster | None,
) -> list[Tally]:
    """Return the tallies of shares of the files, in order. `model` is a path with its tags; parts go in `folder`."""
    unit = task.layout.size if sources[0].kind == "image" else 1
    shares = list(_shares(sources, _SHARES_ON_CLUSTER if scheduler else processes * _SHARES_PER_PROCESS, unit))
    (go_on := folder / "go-on").touch()
    options = {key: value for key, value in task.session_options.items() if key != "log"}
    shipment = _Shipment(task._replace(session_options=options), *model, go_on)
    tallies = {}
    finished = spread(shipment.run, shares, processes=min(processes, len(shares)), scheduler=scheduler)
    try:
        for index, result in finished:
            if isinstance(result, GraphToolError):
                raise result
            if isinstance(result, NoAnswer):
                hint = "it may have run out of memory: try fewer `jobs=`, or a smaller `batch=`"
                location = Location(file=shares[index][0].path)
                raise GraphError("not-scored", f"the worker gave no answer: {result.reason}", location, hint)
            tallies[index] = result
            advance(sum(source.size for source in shares[index]))
    finally:
        go_on.unlink()  # First, since a pool waits for its workers.
        finished.close()
    return [tallies[index] for index in range(len(shares))]


def _shares(sources: Sequence[Source], most: int, unit: int) -> Iterator[Sequence[Source]]:
    """Yield runs of files, each a multiple of `unit` long."""
    length = -(-len(sources) // (most * unit)) * unit
    return (sources[start : start + length] for start in range(0, len(sources), length))
