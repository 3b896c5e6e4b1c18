"""The wanted cells of rows that each name their own values, as JSON objects and Examples do."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from graphtool.scoring.reading.rows import WHOLE_RECORD, Field, Place, Rows, expanded, hint_for_absent, joined
from graphtool.tensors import dtypes


def named_rows(rows: Iterator[tuple[Place, Mapping[str, Any]]], fields: Sequence[Field], count: int) -> Iterator[Rows]:
    """Yield `count` rows at a time. Patterns are matched against the names in the first row."""
    columns: list[list[str]] = []
    while some := list(islice(rows, count)):
        columns = columns or [expanded(field, some[0][1]) for field in fields]
        yield Rows([place for place, _ in some], [_cells(some, *each) for each in zip(fields, columns)])


def _cells(rows: list[tuple[Place, Mapping[str, Any]]], field: Field, names: list[str]) -> list[Any]:
    name = names[0]
    cells = [row.get(name) for _, row in rows] if len(names) == 1 else [joined(row, names, at) for at, row in rows]
    if field.is_required and None in cells:
        place, row = rows[cells.index(None)]
        if name not in row:
            hint = hint_for_absent(field, name, row)
            if place.record and field.dtype is dtypes.string:
                hint += f"; `columns={{'{field.key}': '{WHOLE_RECORD}'}}` gives it the record itself"
            raise place.error(f"it has no {'feature' if place.record else 'key'} {name!r}", hint)
    return cells
