"""Reading CSV and TSV."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from graphtool.diagnostics import Diagnostic, plural
from graphtool.scoring.reading.header import DELIMITERS, MOST_LINES_ABOVE, Header, find_header
from graphtool.scoring.reading.numerals import Numerals, json_list
from graphtool.scoring.reading.rows import BadCell, Field, Place, ReadingOptions, Rows
from graphtool.scoring.reading.text import MAX_LINE_LENGTH, cut_short, encoded
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import element_count


def read_table(
    path: str, lines: Iterator[str], fields: Sequence[Field], options: ReadingOptions, count: int
) -> Iterator[Rows]:
    """Yield `count` rows at a time."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    top = list(islice(lines, MOST_LINES_ABOVE))
    while top and not any(map(str.strip, top)) and (line := next(lines, None)) is not None:
        top.append(line)
    usual = "\t" if ".tsv" in path.lower() else ";" if options.decimal == "," else ","
    header = find_header(path, top, fields, options.delimiter or usual + DELIMITERS.replace(usual, ""))
    if header is None:
        return
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    numerals = Numerals(options.decimal, doubts_points=header.delimiter == ";")
    rows, names = _rows(path, chain(top[header.line :], lines), header), header.names
    following = list(islice(rows, 1))
    while some := [*following, *islice(rows, count - 1)]:
        places, texts = [place for place, _ in some], list(zip(*(cells for _, cells in some)))
        cells = []
        for field, positions in zip(fields, header.columns):
            wanted = field if len(positions) == 1 else field._replace(shape=())
            columns = {names[each]: _column(wanted, names[each], texts[each], places, numerals) for each in positions}
            cells.append(_side_by_side([(names[each], columns[names[each]]) for each in positions], places))
        following = list(islice(rows, 1))
        yield Rows(places, cells, [] if following else list(_totals(*some[-1])))
    numerals.finish()


def _totals(place: Place, cells: list[str]) -> Iterator[Diagnostic]:
    """Warn of a last row that looks like totals.

    A spreadsheet's last row may sum up the others. It may as well be data, so it is not left out.
    """
    label = next(filter(None, map(str.strip, cells)), "")
    if label.casefold().rstrip(":s") in ("total", "grand total", "sum", "average"):
        yield place.doubt(
            f"the last row starts with {label!r}, and is scored like the others", "delete it if it is no data"
        )


def _rows(path: str, lines: Iterator[str], header: Header) -> Iterator[tuple[Place, list[str]]]:
    """Yield the rows that hold something, each with as many cells as the header has names."""
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    reader = csv.reader(remembered(), delimiter=header.delimiter, skipinitialspace=header.is_spaced, strict=True)
    width = max(position for position, name in enumerate(header.names, 1) if name)
    start = header.line + 1
    try:
        for cells in reader:
            place, start = Place(path, start), header.line + reader.line_num + 1
            is_empty_string = width == 1 and last_line.startswith('"')
            if not (is_empty_string or "".join(cells).strip()) or (width > 1 and cells == header.cells):
                continue
            if len(cells) < width and not last_line.endswith(("\n", "\r")):
                raise cut_short(place.line or 0, f"its last row has {len(cells)} of {width} cells")
            if len(cells) < width or "".join(cells[len(header.cells) :]).strip():
                message = f"the row has {plural(len(cells), 'cell')}, but the header has {width}"
                hint = f"put quotes around a cell that holds {header.delimiter!r}, or name another `delimiter=`"
                raise place.error(message, hint if len(cells) > width else "every row needs all its delimiters")
            yield place, cells
    except csv.Error as error:
        if "end of data" in str(error):
            raise cut_short(start, "a quote that opens in this row is never closed") from None
        hint = 'a cell that starts with a quote must end with one, and a quote inside it is written twice: ""'
        raise Place(path, start).error(f"the row's quotes are not in order: {error}", hint) from None


def _column(field: Field, name: str, texts: Sequence[str], places: list[Place], numerals: Numerals) -> list[Any]:
    is_text = field.dtype in (None, dtypes.string)
    values: list[Any] | None = None
    if not is_text:
        values = numerals.plain(texts, are_floats=field.dtype is not None and field.dtype.is_floating)
    elif field.is_required and element_count(field.shape or ()) == 1:
        with suppress(UnicodeEncodeError):
            values = list(map(str.encode, texts))
    if values is not None:
        return values
    values = []
    for text, place in zip(texts, places):
        try:
            values.append(_strings(text, field) if is_text else numerals.cell(text, place, name))
        except BadCell as fault:
            raise fault.at(place, name) from None
    return values


def _strings(text: str, field: Field) -> Any:
    """Return the value of a cell for a string input.

    A string stays as it is written, unless several are wanted and it is a list of them.
    """
    data = encoded(text)
    if text.startswith(('["', "[[", "[]")) and element_count(field.shape or ()) != 1:
        with suppress(BadCell):
            return json_list(text)
    return data if data or field.is_required else None


def _side_by_side(columns: list[tuple[str, list[Any]]], places: list[Place]) -> list[Any]:
    if len(columns) < 2:
        return columns[0][1] if columns else [None] * len(places)
    for name, values in columns:
        if None in values:
            raise places[values.index(None)].error("it has no value", column=name)
    return list(zip(*(values for _, values in columns)))
