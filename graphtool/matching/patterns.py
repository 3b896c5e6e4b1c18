"""Patterns in Python. Wherever one is taken, its text will do too."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from numbers import Real
from types import EllipsisType
from typing import Any

from graphtool.graph.node import Node
from graphtool.matching.syntax import parse
from graphtool.matching.tree import Behind, Capture, Constant, OneOf, Op, bad_pattern
from graphtool.matching.tree import Pattern as Pattern

_parsed = lru_cache(maxsize=256)(parse)


def pattern(text: Pattern | str | float) -> Pattern:
    """Return the pattern of a text such as "Relu(MatMul(*, Const))", or of a number. Raises UsageError."""
    if isinstance(text, Pattern):
        return text
    if isinstance(text, str):
        return _parsed(text)
    if not isinstance(text, Real):
        raise bad_pattern(f"a {type(text).__name__} is no pattern", "give a text, a number, or what `op` returns")
    return constant(float(text))


def op(
    ops: str | Iterable[str],
    /,
    *operands: Pattern | str | float | EllipsisType,
    attrs: Mapping[str, Any] | None = None,
    port: int | None = None,
    optional: bool = False,
    where: Callable[[Node], object] | None = None,
    shared: bool = False,
    exclusive: bool = False,
) -> Pattern:
    """Return the pattern of a node that has one of these ops, and these inputs. A last `...` stands for any more.

    Without operands, it may have any inputs. Those of a commutative op match in either order. The node must have the
    `attrs`, be read at `port`, and satisfy `where`. An `optional` one may be absent, with its first operand in its
    place. A `shared` one, with all below it, is only looked at, so it may be kept or awaited. An `exclusive` one must
    have no other reader.

        op("Relu", op("BiasAdd", capture("product", "MatMul"), "Const", optional=True))
    """
    names = frozenset([ops] if isinstance(ops, str) else ops)
    if not names or not all(isinstance(name, str) and name.replace(">", "").isidentifier() for name in names):
        raise bad_pattern(f"{ops!r} is not an op's name, or a list of them")
    if ... in operands[:-1]:
        raise bad_pattern("`...` can only be the last operand")
    given = tuple(pattern(operand) for operand in operands if not isinstance(operand, EllipsisType))
    is_open = not operands or len(given) < len(operands)
    return Op(names, given, is_open, {**(attrs or {})}, port, optional, where, shared, exclusive)


def constant(value: float | None = None) -> Pattern:
    """Return the pattern of a Const, also behind identities, and with `value` of one whose elements all equal that."""
    if value is not None and not isinstance(value, Real):
        raise bad_pattern(f"a constant's value must be a number, not {type(value).__name__}")
    return Constant(value)


def one_of(*choices: Pattern | str | float) -> Pattern:
    """Return the pattern that matches what any of these does. They are tried in order."""
    if not choices:
        raise bad_pattern("one_of needs at least one pattern")
    return OneOf(tuple(map(pattern, choices)))


def behind(ops: Iterable[str], inner: Pattern | str | float) -> Pattern:
    """Return the pattern of what lies behind a whole run, perhaps empty, of these ops, which hand on an input."""
    return Behind(frozenset(ops), pattern(inner))


def capture(name: str, inner: Pattern | str | float = "*") -> Pattern:
    """Return a pattern that records its tensor under a name. Where the name is used again, it is the same tensor."""
    return Capture(name, pattern(inner))
