"""Finding a table's header, its delimiter, and the columns that are wanted."""

import csv
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.names import short_name
from graphtool.scoring.reading.rows import Field, Place, expanded, hint_for_absent
from graphtool.scoring.reading.text import ENCODING_HINT, is_misdecoded

MOST_LINES_ABOVE = 30  # Titles and notes.
DELIMITERS = ",;\t|"


class Header(NamedTuple):
    """`columns` has the positions of each field's columns, and none for a field that the table lacks."""

    cells: list[str]
    line: int  # Its last.
    delimiter: str
    is_spaced: bool
    columns: list[list[int]]

    @property
    def names(self) -> list[str]:
        return [cell.strip() for cell in self.cells]


def find_header(path: str, lines: Sequence[str], fields: Sequence[Field], delimiters: str) -> Header | None:
    """Return the first row that names most of the fields, or None if the lines are blank.

    Raises GraphError if it lacks a required one, or has one twice. Of equally good delimiters the first is taken.
    """
    rows = [header for delimiter in delimiters for header in _candidates(lines, fields, delimiter)]
    if not rows:
        return None
    header = max(rows, key=lambda row: (sum(map(bool, row.columns)), -row.line, len(row.cells)))
    if not any(header.columns):  # Then a title is better passed over for the first full row.
        header = max(rows, key=lambda row: (sum(map(bool, row.names)), -row.line))
    place, names = Place(path, header.line), header.names
    for field, positions in zip(fields, header.columns):
        if not positions and (field.is_required or field.columns or not any(header.columns)):
            raise _absent(place, field, names, is_lost=not any(header.columns))
        for position in positions:
            if len(twins := _positions(names[position], names)) > 1:
                numbers = " and ".join(str(each + 1) for each in twins[:2])
                raise place.error(f"columns {numbers} are both named {names[position]!r}", "rename one")
    return header


def _candidates(lines: Sequence[str], fields: Sequence[Field], delimiter: str) -> Iterator[Header]:
    for number, line in enumerate(lines, 1):
        is_spaced = 0 < line.count(f"{delimiter} ") == line.rstrip().count(delimiter)
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=is_spaced))
        except csv.Error:
            continue
        if line.count('"') % 2:  # A name may hold a line break.
            reader = csv.reader(lines[number - 1 :], delimiter=delimiter, skipinitialspace=is_spaced)
            cells = next(reader)
            number += reader.line_num - 1
        if any(names := [cell.strip() for cell in cells]):
            yield Header(cells, number, delimiter, is_spaced, [_columns_of(field, names) for field in fields])


def _columns_of(field: Field, names: list[str]) -> list[int]:
    """Return the positions of a field's columns.

    Without a column of its name, a field takes those that spell out its elements: x[0], x[1] and so on.
    """
    first = {name: position for position, name in reversed(list(enumerate(names)))}
    wanted = expanded(field, dict.fromkeys(names))
    found = [[first[name]] if name in first else _positions(name, names) for name in wanted]
    if all(found):
        return [positions[0] for positions in found]
    elements = {_index(name[len(field.key) :]): first[name] for name in first if name.startswith(f"{field.key}[")}
    return [] if field.columns else [elements[index] for index in sorted(elements) if index]


def _index(brackets: str) -> tuple[int, ...]:
    numbers = brackets.removeprefix("[").removesuffix("]").split("][")
    return tuple(map(int, numbers)) if all(each.isdecimal() and len(each) < 10 for each in numbers) else ()


def _positions(wanted: str, names: list[str]) -> list[int]:
    """Return the columns of this name; failing that, of this name in another case, or as a tensor's."""
    if wanted in names:
        return [names.index(wanted)] if names.count(wanted) == 1 else [i for i, n in enumerate(names) if n == wanted]
    loose = [short_name(name.casefold()) for name in names]
    key = wanted.casefold()
    return [loose.index(key)] if loose.count(key) == 1 else []


def _absent(place: Place, field: Field, names: list[str], *, is_lost: bool) -> GraphError:
    if any(map(is_misdecoded, names)):
        return place.error("the header is no text in the encoding that it was read with", ENCODING_HINT)
    name = next((name for name in expanded(field, names) if not _positions(name, names)), field.key)
    if is_lost and any(each.lstrip("+-").replace(".", "", 1).isdecimal() for each in names):
        message = f"the file seems to have no header: its first row is {listing(names, 6)}"
        return place.error(message, f"put a line above it that names the columns, with {name!r} among them")
    return place.error(f"the header has no column {name!r}", hint_for_absent(field, name, [*filter(None, names)]))
