"""Running a step on batches, so that each row gets its own results."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from graphtool.diagnostics import GraphError, listing, plural
from graphtool.runtime.session import Session
from graphtool.scoring.batches import Batch
from graphtool.scoring.layout import Layout
from graphtool.scoring.reading.rows import Place
from graphtool.scoring.step import Step
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import format_shape

_CAUSED_BY_ROWS = ("op-failed", "bad-feed", "not-finite")


class Scored(NamedTuple):
    """One step's results: `by_row` has a row for each place, and `of_step` the scalars of a training step."""

    places: list[Place]
    by_row: dict[str, Array]
    of_step: dict[str, Array]


class Runner:
    """Holds a session in which the setup ops have run."""

    def __init__(self, step: Step, layout: Layout, session_options: dict[str, Any]) -> None:
        self.step, self.layout = step, layout
        self.session = Session(step.graph, **session_options)
        self._tensors = {each.field.key: each.tensor for each in step.inputs}
        self._constants = step.defaults | step.feeds
        for op in step.setup:
            self.session.run(op, self._constants)

    def outputs(self, batch: Batch, *, with_ops: bool = True) -> dict[str, Array]:
        """Run one step, and return what it gives as it is."""
        lone = self.layout.lone_inputs
        feeds = {self._tensors[key]: array[0, ...] if key in lone else array for key, array in batch.feeds.items()}
        fetches = self.step.outputs, self.step.ops if with_ops else []
        results: dict[str, Array] = self.session.run(fetches, self._constants | feeds)[0]
        return results

    def score(self, batch: Batch) -> Iterator[Scored]:
        """Yield the batch's results: from one step, or from one for each row if an input has no batch axis."""
        count = len(batch.places)
        if count > 1 and not self.layout.lone_inputs.isdisjoint(batch.feeds):
            for row in range(count):
                yield from self.score(batch.rows([row]))
            return
        try:
            yield self._scored(batch, self.layout.size if self.layout.is_fixed else count)
        except GraphError as error:
            if error.code not in _CAUSED_BY_ROWS:
                raise
            raise self._blamed(batch, error) from None

    def _scored(self, batch: Batch, size: int) -> Scored:
        count, layout = len(batch.places), self.layout
        if count < size and (self.step.changes_state or layout.mixing):
            effect = "train on them" if self.step.changes_state else f"mix them into {listing(layout.mixing, 3)}"
            message = f"the batch that starts here has {count} of {size} rows, and the model would {effect} if others"
            raise batch.places[0].error(f"{message} were added", "`drop_remainder=True` leaves such a batch out")
        results = self.outputs(_filled(batch, size))
        by_row, of_step = dict(batch.kept), {}
        for name, array in results.items():
            if array.ndim == 0 and self.step.changes_state and name not in layout.lone_outputs:
                of_step[name] = array
            elif name in layout.lone_outputs:
                by_row[name] = array[None]
            elif size == 1 < layout.size and array.ndim != layout.ranks.get(name, array.ndim):
                return self._scored(batch, 2)  # A Squeeze without axes drops a batch axis of 1 too.
            elif array.shape[:1] == (size,):
                by_row[name] = array[:count]
            else:
                raise not_by_row(name, f"it has the shape {format_shape(array.shape)} for {plural(size, 'row')}")
        return Scored(batch.places, by_row, of_step)

    def _blamed(self, batch: Batch, error: GraphError) -> GraphError:
        """Return the model's failure with the row that causes it, found by halving where steps can be repeated."""
        while len(batch.places) > 1 and not self.step.changes_state:
            count = len(batch.places)
            halves = (batch.rows(range(count // 2)), batch.rows(range(count // 2, count)))
            failures = ((half, failure) for half in halves if (failure := self._failure(half)))
            if (found := next(failures, None)) is None:
                break
            batch, error = found
        count = len(batch.places)
        rows = "this row" if count == 1 else f"the batch of {count:,} rows that starts here"
        return GraphError.of([*batch.places[0].error(f"the model fails on {rows}").diagnostics, *error.diagnostics])

    def _failure(self, batch: Batch) -> GraphError | None:
        try:
            self.outputs(_filled(batch, self.layout.size if self.layout.is_fixed else 0), with_ops=False)
        except GraphError as error:
            return error
        return None


def _filled(batch: Batch, size: int) -> Batch:
    """Return the batch with its last row repeated up to this size."""
    count = len(batch.places)
    return batch if count >= size else batch.rows([min(row, count - 1) for row in range(size)])


def not_by_row(name: str, sign: str) -> GraphError:
    hint = "choose other outputs with `fetches=`, or use `batch=1`, so that each whole output belongs to one row"
    return GraphError("not-by-row", f"output {name!r} has no row for each input row: {sign}", hint=hint)
