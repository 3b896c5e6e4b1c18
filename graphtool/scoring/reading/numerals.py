"""Numbers as people and spreadsheets write them."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from math import isinf
from typing import Any

from graphtool.scoring.reading.rows import BadCell, Place, shown

_TRUTHS = {"true": True, "false": False}
_OTHER_MARK = {".": ",", ",": "."}
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)  # 1,234 is about one, or about a thousand.
_GROUP_MARKS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_NUMERALS = {
    mark: re.compile(
        rf"(?P<sign>[+-]?)(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{other}{_GROUP_MARKS}])\d{{3}}(?:(?P=group)\d{{3}})*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d{{1,4}})?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
_PLAIN = re.compile(r"[-+.0-9eE \n]*")
_CHOOSE_MARK = "say which is the decimal mark, with `decimal='.'` or `decimal=','`"


class Numerals:
    """Reads the numbers of one file, which has one decimal mark: the `stated` one, or else the one that it shows.

    A number such as 1,234 does not show it. It is read as a fraction, and `finish` refuses the file unless another
    number has borne that out. A number such as 1.234 needs the same only where `doubts_points`.
    """

    def __init__(self, stated: str | None = None, *, doubts_points: bool = False) -> None:
        self._mark = stated
        self._is_stated = stated is not None
        self._doubts_points = doubts_points
        self._doubts: dict[str, tuple[Place, str, str]] = {}

    def plain(self, cells: Sequence[str], *, are_floats: bool) -> list[Any] | None:
        """Return a column at once if all of it is in Python's own spelling, and otherwise None."""
        text = "\n".join(cells)
        if not _PLAIN.fullmatch(text) or ("." in text and self._mark != "."):
            return None
        with suppress(ValueError):
            values = list(map(float if are_floats else int, cells))
            return None if are_floats and (isinf(max(values)) or isinf(min(values))) else values
        return None

    def cell(self, text: str, place: Place, column: str) -> Any:
        """Return a number, a truth value, or a list that is written as JSON; None if the cell is empty."""
        text = text.strip().replace("\N{MINUS SIGN}", "-")
        if not text:
            return None
        if text.startswith("(") and text.endswith(")") and text[1].isdecimal():  # As accountants write it.
            text = f"-{text[1:-1]}"
        if text.startswith("["):
            return json_list(text)
        if text.lower() in _TRUTHS:
            return _TRUTHS[text.lower()]
        if _NOT_FINITE.fullmatch(text):
            return float(text)
        if not self._is_stated and (either := _EITHER.fullmatch(text)):
            mark = either[1]
            if mark == "," or self._doubts_points or self._mark == ",":
                self._doubts.setdefault(mark, (place, column, text))
                return _number(text, mark)
        readings = {mark: number for mark in _NUMERALS if (number := _number(text, mark)) is not None}
        if not readings:
            raise BadCell(f"{shown(text)} is not a number")
        if len(readings) == 1 or _EITHER.fullmatch(text):
            self._settle("." if len(readings) > 1 and not self._mark else self._shown_mark(readings), text)
        return readings[self._mark or "."]

    def finish(self) -> None:
        """Raise GraphError for a number whose decimal mark the file has left in doubt."""
        for mark, (place, column, text) in self._doubts.items():
            if mark != self._mark:
                message = f"{text!r} may be {_number(text, mark)} or {_number(text, _OTHER_MARK[mark])}"
                raise place.error(message, _CHOOSE_MARK, column)

    def _shown_mark(self, readings: dict[str, Any]) -> str:
        return self._mark if self._mark in readings else next(iter(readings))

    def _settle(self, mark: str, text: str) -> None:
        if self._mark not in (None, mark):
            source = "which was given as the decimal mark" if self._is_stated else "the decimal mark of earlier numbers"
            raise BadCell(f"{shown(text)} is not a number with {self._mark!r}, {source}")
        self._mark = mark


def _number(text: str, mark: str) -> int | float | None:
    """Return the number that a text spells, or None.

    A whole number is an integer, however it is spelt, so that none of its digits is lost.
    """
    match = _NUMERALS[mark].fullmatch(text)
    if match is None or not (match["whole"] or match["fraction"]):
        return None
    whole = match["whole"].replace(match["group"] or "_", "")
    number = Decimal(f"{match['sign']}{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
    if isinf(float(number)):
        raise BadCell(f"{shown(text)} is too large")
    return int(number) if number and number == number.to_integral_value() else float(number)


def json_list(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadCell(f"{shown(text)} is not a list", "write a list as JSON, as in [1, 2.5]") from None
