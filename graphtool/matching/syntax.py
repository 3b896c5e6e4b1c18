"""Patterns as text.

pattern = choice {"|" choice}
choice  = NAME "=" choice | "*" | NUMBER | "(" pattern ")" | ops
ops     = OP {"|" OP} [":" PORT] ["?"] ["[" NAME "=" value {"," NAME "=" value} "]"] ["(" operands ")"]
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from graphtool.diagnostics import UsageError
from graphtool.matching.tree import Anything, Capture, Constant, OneOf, Op, Pattern, bad_pattern

T = TypeVar("T")

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORD = re.compile(r"[A-Za-z_][\w>]*", re.ASCII)
_TOKEN = re.compile(rf"""\.\.\.|{_NUMBER.pattern}|{_WORD.pattern}|"[^"]*"|'[^']*'|\S""", re.ASCII)
_MAX_CHARACTERS, _MAX_DEPTH = 4000, 50
_EXAMPLE = "a pattern reads like Relu(MatMul(*, Const))"


def parse(text: str) -> Pattern:
    if len(text) > _MAX_CHARACTERS:
        raise bad_pattern(f"the pattern is longer than {_MAX_CHARACTERS:,} characters")
    parser = _Parser(text)
    result = parser.pattern()
    if parser.peek():
        raise parser.unexpected("the end")
    return result


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = list(_TOKEN.finditer(text))
        self._position = 0
        self._depth = 0

    def peek(self, ahead: int = 0) -> str:
        index = self._position + ahead
        return self._tokens[index][0] if index < len(self._tokens) else ""

    def unexpected(self, wanted: str) -> UsageError:
        if not self.peek():
            return bad_pattern(f"the pattern ends where {wanted} should follow", _EXAMPLE)
        column = self._tokens[self._position].start() + 1
        return bad_pattern(f"expected {wanted} at character {column} of the pattern, not {self.peek()!r}", _EXAMPLE)

    def pattern(self) -> Pattern:
        choices = [self._choice()]
        while self._skip("|"):
            choices.append(self._choice())
        return choices[0] if len(choices) == 1 else OneOf(tuple(choices))

    def _choice(self) -> Pattern:
        if self._skip("*"):
            return Anything()
        if _NUMBER.fullmatch(self.peek()):
            return Constant(float(self._take()))
        if self._skip("("):
            inner = self._nested(self.pattern)
            self._require(")")
            return inner
        if _WORD.fullmatch(self.peek()) and self.peek(1) == "=":
            name, _ = self._take(), self._take()
            return Capture(name, self._nested(self._choice))
        return self._ops()

    def _ops(self) -> Pattern:
        names = [self._word("an op, * or a number")]
        while self.peek() == "|" and _WORD.fullmatch(self.peek(1)) and self.peek(2) != "=":
            self._take()
            names.append(self._take())
        start = self._position
        port = self._port() if self._skip(":") else None
        optional = self._skip("?")
        attrs = dict(self._items(self._attr, "]")) if self._skip("[") else {}
        operands = list(self._items(self._operand, ")")) if self._skip("(") else [None]
        if self._position == start and "Const" in names:
            others = frozenset(names) - {"Const"}
            return OneOf((Constant(), Op(others))) if others else Constant()
        return Op(frozenset(names), tuple(filter(None, operands)), None in operands, attrs, port, optional)

    def _port(self) -> int:
        if not re.fullmatch("[0-9]{1,9}", self.peek()):
            raise self.unexpected("the number of an output")
        return int(self._take())

    def _operand(self) -> Pattern | None:
        if not self._skip("..."):
            return self.pattern()
        if self.peek() != ")":
            raise self.unexpected("')'")
        return None

    def _attr(self) -> tuple[str, Any]:
        name = self._word("an attr's name")
        self._require("=")
        return name, self._value()

    def _value(self) -> Any:
        if self._skip("["):
            return list(self._items(self._value, "]"))
        if _NUMBER.fullmatch(self.peek()):
            return float(self._take())
        if len(self.peek()) > 1 and self.peek()[0] in "'\"":
            return self._take()[1:-1]
        word = self._word("a value")
        return {"true": True, "false": False}.get(word.lower(), word)

    def _items(self, item: Callable[[], T], closing: str) -> Iterator[T]:
        if self._skip(closing):
            return
        yield self._nested(item)
        while not self._skip(closing):
            if not self._skip(","):
                raise self.unexpected(f"',' or {closing!r}")
            yield self._nested(item)

    def _nested(self, read: Callable[[], T]) -> T:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise bad_pattern(f"the pattern nests more than {_MAX_DEPTH} deep")
        result = read()
        self._depth -= 1
        return result

    def _word(self, wanted: str) -> str:
        if not _WORD.fullmatch(self.peek()):
            raise self.unexpected(wanted)
        return self._take()

    def _take(self) -> str:
        self._position += 1
        return self.peek(-1)

    def _skip(self, token: str) -> bool:
        return self.peek() == token and bool(self._take())

    def _require(self, token: str) -> None:
        if not self._skip(token):
            raise self.unexpected(repr(token))
