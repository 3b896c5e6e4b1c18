"""Rows as batches of feeds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import Diagnostic, GraphError, Location, Severity, listing
from graphtool.runtime.feeding.examples import serialized_examples
from graphtool.scoring.cells import Column, fitted, typed_column
from graphtool.scoring.layout import Layout
from graphtool.scoring.reading.images import image_field
from graphtool.scoring.reading.rows import WHOLE_RECORD, Field, Place, ReadingOptions, Rows
from graphtool.scoring.reading.sources import Source, read_rows
from graphtool.scoring.step import Input, Step
from graphtool.tensors.arrays import Array


class Batch(NamedTuple):
    """Every array has a row for each place. `feeds` are by the inputs' keys."""

    places: list[Place]
    feeds: dict[str, Array]
    kept: dict[str, Array]

    def rows(self, order: Sequence[int]) -> Batch:
        feeds, kept = ({key: array[list(order)] for key, array in arrays.items()} for arrays in (self.feeds, self.kept))
        return Batch([self.places[index] for index in order], feeds, kept)

    @property
    def row_shapes(self) -> dict[str, tuple[int, ...]]:
        return {key: array.shape[1:] for key, array in self.feeds.items()}


def _ignore(_: object) -> None:
    pass


class Batcher(NamedTuple):
    """Reads sources for a step. Without a layout, each value keeps the shape that it has in its file."""

    step: Step
    options: ReadingOptions
    layout: Layout | None = None
    advance: Callable[[int], None] = _ignore
    warn: Callable[[Diagnostic], None] = _ignore

    def batches(self, sources: Iterable[Source], size: int) -> Iterator[Batch]:
        """Yield up to `size` rows at a time. A batch ends early where the next row has another shape."""
        waiting: list[Batch] = []
        room = size
        for batch in (each for source in sources for each in self._read(source, size)):
            if waiting and batch.row_shapes != waiting[0].row_shapes:
                yield _joined(waiting)
                waiting, room = [], size
            while (count := len(batch.places)) > room:
                yield _joined([*waiting, batch.rows(range(room))])
                batch, waiting, room = batch.rows(range(room, count)), [], size
            waiting.append(batch)
            if not (room := room - count):
                yield _joined(waiting)
                waiting, room = [], size
        if waiting:
            yield _joined(waiting)

    def _read(self, source: Source, count: int) -> Iterator[Batch]:
        inputs = [self._for(source, each) for each in self.step.inputs]
        wanted = [field for each in inputs for field in each.features or [each.field]]
        fields, unseen, is_empty = [*wanted, *self.step.kept], set(wanted), True
        if source.kind == "image":
            unseen = {image_field(fields)}
        for rows in read_rows(source, fields, self.options, count, self.advance):
            is_empty = False
            for warning in rows.warnings:
                self.warn(warning)
            unseen -= {f for f, cells in zip(fields, rows.cells) if f in unseen and any(c is not None for c in cells)}
            yield from self._converted(inputs, rows)
        if unseen and not is_empty:
            keys, location = listing((each.key for each in wanted if each in unseen), 10), Location(file=source.path)
            if unseen.issuperset(wanted):
                raise GraphError("bad-row", f"no row has a value for any of {keys}", location)
            if features := [f.key for each in inputs for f in each.features or () if f in unseen]:
                message = f"no row has a value for {listing(features, 10)}, so the model takes that as absent"
                self.warn(Diagnostic("missing-column", message, location, severity=Severity.WARNING))

    def _for(self, source: Source, given: Input) -> Input:
        """Return how an input is read from this file.

        A TFRecord's Examples go to the model as they are, unless their features are to be renamed.
        """
        field = given.field if self.layout is None else self.layout.row_field(given.field)
        if given.takes_sequences and source.kind == "tfrecord" and not field.columns:
            field = field._replace(columns=(WHOLE_RECORD,))
        if given.features is None or (source.kind == "tfrecord" and not any(each.columns for each in given.features)):
            return Input(given.tensor, field)
        if not given.features:
            message = f"the graph does not show which features it parses from {field.key!r}"
            raise GraphError("bad-feed", message, hint="give the records as a TFRecord file")
        return given._replace(field=field)

    def _converted(self, inputs: list[Input], rows: Rows) -> Iterator[Batch]:
        places, cells = rows.places, iter(rows.cells)
        feeds: dict[str, Column] = {}
        for _, field, features, _ in inputs:
            if features is None:
                field = field._replace(shape=None) if self.layout is None else field
                feeds[field.key] = typed_column(field, next(cells), places)
            else:
                examples = _examples(features, [next(cells) for _ in features], places)
                shape = None if self.layout is None else fitted((), field.shape)
                feeds[field.key] = examples.reshape(len(places), *shape or ())
        kept = {field.key: np.asarray(typed_column(field, next(cells), places)) for field in self.step.kept}
        feeds = {key: each for key, each in feeds.items() if not isinstance(each, list) or _has_any(each)}
        if len(stacked := {key: each for key, each in feeds.items() if not isinstance(each, list)}) == len(feeds):
            yield Batch(places, stacked, kept)
            return
        for row, place in enumerate(places):
            values = {key: each[row] if isinstance(each, list) else each[row, ...] for key, each in feeds.items()}
            one = {key: value[None] for key, value in values.items() if value is not None}
            yield Batch([place], one, {key: texts[row : row + 1] for key, texts in kept.items()})


def _has_any(values: list[Array | None]) -> bool:
    return any(value is not None for value in values)


def _examples(features: Sequence[Field], cells: list[list[object]], places: list[Place]) -> Array:
    columns = []
    for field, given in zip(features, cells):
        assert field.dtype is not None
        column = typed_column(field, given, places)
        values: Sequence[list[object] | None]
        if isinstance(column, list):
            values = [None if each is None else each.ravel().tolist() for each in column]
        else:
            values = column.reshape(len(places), column[0, ...].size).tolist()
        columns.append((field.key, field.dtype, values))
    return np.array(serialized_examples(columns, len(places)), object)


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    feeds = {key: np.concatenate([each.feeds[key] for each in batches]) for key in batches[0].feeds}
    kept = {key: np.concatenate([each.kept[key] for each in batches]) for key in batches[0].kept}
    return Batch([place for each in batches for place in each.places], feeds, kept)
