"""Reading JSON lines: one object on each line."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from graphtool.diagnostics import GraphToolError
from graphtool.scoring.reading.named import named_rows
from graphtool.scoring.reading.rows import Field, Place, Rows, shown
from graphtool.scoring.reading.text import ENCODING_HINT, cut_short, is_misdecoded

_ONE_PER_LINE = "write one object on each line, as `jq -c .` does, or `jq -c '.[]'` for a list of them"


def read_json_lines(path: str, lines: Iterator[str], fields: Sequence[Field], count: int) -> Iterator[Rows]:
    """Yield `count` rows at a time."""
    return named_rows(_objects(path, lines), fields, count)


def _objects(path: str, lines: Iterator[str]) -> Iterator[tuple[Place, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = Place(path, number)
        try:
            row = json.loads(line)
        except json.JSONDecodeError as error:
            raise _not_json(place, line, error) from None
        except (ValueError, RecursionError):
            raise place.error("the line nests too deeply, or has a number that is too long") from None
        if not isinstance(row, dict):
            raise place.error(f"the line is no JSON object, but {shown(row)}", _ONE_PER_LINE)
        yield place, row


def _not_json(place: Place, line: str, error: json.JSONDecodeError) -> GraphToolError:
    if is_misdecoded(line[: error.pos + 2]):
        return place.error("the line is no text in the encoding that it was read with", ENCODING_HINT)
    is_unfinished = error.pos >= len(line.rstrip()) or error.msg.startswith("Unterminated")
    if is_unfinished and not line.endswith(("\n", "\r")):
        return cut_short(place.line or 0, "its last object has no end")
    problem = "its value does not end on it" if is_unfinished else f"{error.msg} at character {error.pos + 1}"
    hint = _ONE_PER_LINE if is_unfinished or error.msg == "Extra data" else None
    return place.error(f"the line is not JSON: {problem.replace(' at at ', ' at ')}", hint)
