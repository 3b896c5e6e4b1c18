"""What every reader is asked for, and what it gives."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, Location, Severity, did_you_mean, listing
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

WHOLE_RECORD = "@record"  # As a column: a TFRecord's record, unparsed.
_SHOWN_LENGTH = 40


class Field(NamedTuple):
    """A value that is wanted of each row: an input, a feature of an Example, or a column to keep, which has no dtype.

    `shape` is that of one row's value, and `declared` that of the whole input. `columns` are the names or patterns
    that it is read from, if they are not just its key.
    """

    key: str
    dtype: DType | None
    shape: Shape = None
    is_required: bool = True
    columns: tuple[str, ...] = ()
    declared: Shape = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns or (self.key,)


class ReadingOptions(NamedTuple):
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    image_range: tuple[float, float] | None = None
    resize: bool = False


class Place(NamedTuple):
    """Where a row is: at a line of a text file, at a record's number, or all of an image file."""

    file: str
    line: int | None = None
    record: int | None = None

    def error(self, message: str, hint: str | None = None, column: str | None = None) -> GraphError:
        parts = [f"record {self.record:,}"] if self.record else []
        if column is not None and (self.line or self.record):
            parts.append(f"{'feature' if self.record else 'column'} {column!r}")
        message = f"{', '.join(parts)}: {message}" if parts else message
        return GraphError("bad-row", message, Location(file=self.file, line=self.line), hint)

    def doubt(self, message: str, hint: str, column: str | None = None) -> Diagnostic:
        """Return a warning that the row is scored as it stands, which may not be meant."""
        return self.error(message, hint, column).diagnostics[0]._replace(code="odd-row", severity=Severity.WARNING)


class Rows(NamedTuple):
    """Some rows, with a list of cells for each field. A cell is a value, a nested list or an array; None is absent."""

    places: list[Place]
    cells: list[list[Any]]
    warnings: Sequence[Diagnostic] = ()


class BadCell(Exception):
    """A cell cannot be used. Whoever knows its place makes an error of it."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message, self.hint = message, hint

    def at(self, place: Place, column: str | None) -> GraphError:
        return place.error(self.message, self.hint, column)


def shown(value: Any) -> str:
    """Return the start of a cell, for a message."""
    text = repr(value[: _SHOWN_LENGTH + 1] if isinstance(value, str | bytes | list) else value)
    return text if len(text) <= _SHOWN_LENGTH + 2 else f"{text[:_SHOWN_LENGTH]}..."


def expanded(field: Field, present: Collection[str]) -> list[str]:
    """Return the field's columns, with each pattern replaced by the names that it matches, in their order."""
    names = []
    for name in field.names:
        is_pattern = field.columns and name not in present
        names += [each for each in present if is_pattern and fnmatchcase(each, name)] or [name]
    return names


def joined(row: Mapping[str, Any], names: Sequence[str], place: Place) -> Any:
    """Return the value of one column, or the list of the values of several."""
    values = [row.get(name) for name in names]
    if len(values) == 1 or all(value is None for value in values):
        return values[0]
    if None in values:
        raise place.error("it has no value", column=names[values.index(None)])
    return values


def hint_for_absent(field: Field, name: str, present: Collection[str]) -> str:
    """Return what to do about a column that is not among those `present`."""
    found = did_you_mean(name, present) or f"it has {listing(present, 12) or 'none'}."
    if field.dtype is None or field.columns:
        return found.removesuffix(".")
    return f"{found} Say where it is with `columns={{'{field.key}': 'COLUMN'}}`, or give it one value with `feeds=`"
