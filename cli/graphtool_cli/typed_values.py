"""Values as people type them: JSON, a Python literal, or what NumPy prints."""

import ast
import json
import re
from collections.abc import Callable
from decimal import Decimal
from math import inf, nan
from typing import Any

_TOKEN = re.compile(r"""b?"(?:[^"\\]|\\.)*"|b?'(?:[^'\\]|\\.)*'|[^\s\[\](){},:"']+|\S""", re.DOTALL)
_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_WORDS = {"true": True, "false": False, "nan": nan, "inf": inf, "infinity": inf}
_MOST_DIGITS = 20  # Of a 64-bit integer.


def parse_value(source: str | bytes, on_object: Callable[[dict[str, Any]], Any], *, for_integers: bool) -> Any:
    """Return nested lists of numbers and strings. Raises ValueError or RecursionError. A file's bytes must be JSON.

    `for_integers` makes an exact integer of a whole number such as 1.0 or 1e18, which a float might round.
    """
    to_number = _whole_or_float if for_integers else float
    try:
        return json.loads(source, object_hook=on_object, parse_float=to_number)
    except json.JSONDecodeError:
        if isinstance(source, bytes):
            raise
    reader = _Reader(source, on_object, to_number)
    value = reader.value()
    if reader.tokens:
        raise ValueError("several values need brackets around them, and a number takes a point, not a comma")
    return value


def _whole_or_float(text: str) -> int | float:
    number = float(text)
    if number.is_integer() and abs(number) < 10**_MOST_DIGITS and number and (exact := Decimal(text)) == int(exact):
        return int(exact)
    return number


class _Reader:
    """Python's own parser would join ['a' 'b'] into one string, and subtract in [1 -2]."""

    def __init__(self, text: str, on_object: Callable[[dict[str, Any]], Any], to_number: Callable[[str], Any]) -> None:
        self.tokens: list[str] = _TOKEN.findall(text)[::-1]
        self._has_commas = "," in self.tokens
        self._on_object = on_object
        self._to_number = to_number

    def value(self) -> Any:
        token = self._next()
        if token not in _BRACKETS:
            return self._scalar(token)
        items, is_object = [], token == "{"
        while not self._skips(_BRACKETS[token]):
            items.append(self._member() if is_object else self.value())
            if self._has_commas and not self._skips(",") and self.tokens and self.tokens[-1] != _BRACKETS[token]:
                raise ValueError(f"a comma is missing before {self.tokens[-1]}")
        return self._on_object(dict(items)) if is_object else items

    def _member(self) -> tuple[str, Any]:
        key = self.value()
        if not isinstance(key, str) or not self._skips(":"):
            raise ValueError("an object's members are written 'name': value")
        return key, self.value()

    def _next(self) -> str:
        if not self.tokens:
            raise ValueError("it ends too early")
        return self.tokens.pop()

    def _skips(self, token: str) -> bool:
        return self.tokens[-1:] == [token] and bool(self.tokens.pop())

    def _scalar(self, token: str) -> Any:
        if token.lower() in _WORDS:
            return _WORDS[token.lower()]
        if re.match(r"[+-]?0\d", token):
            raise ValueError(f"{token} starts with a zero; write numbers without separators between thousands")
        try:
            if token[-1] in "'\"":
                return ast.literal_eval(token)
            if token[-1] == "j":
                return complex(token)
            return int(token) if token.lstrip("+-").isdecimal() else self._to_number(token)
        except (SyntaxError, ValueError):
            raise ValueError(f"{token} is no number, bool or quoted string") from None
