"""Naming the argument of the wrong kind, where a public function would otherwise fail somewhere deep inside."""

from __future__ import annotations

import functools
import importlib
import inspect
import numbers
import sys
import types
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

from graphtool.diagnostics import GraphToolError, UsageError

P = ParamSpec("P")
R = TypeVar("R")

_NUMBERS = {int: numbers.Integral, float: numbers.Real}
_WORDS = {str: "a string", int: "a whole number", float: "a number", type(None): "None", Callable: "a function"}
_HINTS = {
    ("Graph", "str"): "read the file with graphtool.load first",
    ("Graph", "GraphDef"): "convert it with graphtool.Graph.from_graph_def",
}


class ArgumentError(UsageError, TypeError):
    """An argument is of the wrong kind."""


def explains_arguments(function: Callable[P, R]) -> Callable[P, R]:
    """Make a call that fails raise ArgumentError, if an argument does not fit its annotation.

    Arguments are looked at only after a failure, so a call that works costs nothing and is never refused.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except (AttributeError, TypeError) as error:
            if not isinstance(error, GraphToolError):
                for refusal in _refusals(function, args, kwargs):
                    raise refusal from error
            raise

    return call


def _refusals(function: Callable[..., Any], args: Any, kwargs: Any) -> Iterator[ArgumentError]:
    signature, title = inspect.signature(function), function.__qualname__.removesuffix(".__init__")
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:  # Python's own message says what is missing.
        return
    for name, value in given.items():
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        kind = _resolved(parameter.annotation, function)
        values = value if parameter.kind is parameter.VAR_POSITIONAL else [value]
        for misfit in (misfit for each in values for misfit in _misfits(each, kind)):
            found = type(misfit).__name__
            verb = "is" if misfit is value else "holds"
            message = f"{title}() needs {_in_words(kind)} for {name!r}, but that {verb} a value of type {found}"
            hint = next((_HINTS.get((getattr(one, "__name__", ""), found)) for one in _alternatives(kind)), None)
            yield ArgumentError("bad-argument", message, hint=hint)


def _resolved(annotation: Any, function: Callable[..., Any]) -> Any:
    """Evaluate an annotation.

    A name that a module imports only for the type checker is looked up among the public ones.
    """
    if not isinstance(annotation, str):
        return Any if annotation is inspect.Parameter.empty else annotation
    public, own = sys.modules["graphtool"], inspect.unwrap(function).__globals__
    names = {name: getattr(public, name) for name in public.__all__ if name in annotation and name not in own}
    if "networkx" in annotation:  # Its classes take parameters only for the type checker.
        names["networkx"] = importlib.import_module("networkx")
        annotation = annotation.replace("DiGraph[str]", "DiGraph")
    try:
        return eval(annotation, own, names)
    except NameError:
        return Any


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) in (types.UnionType, typing.Union) else (kind,)


def _misfits(value: Any, kind: Any) -> list[Any]:
    """Return the value, or its first part, that does not fit; or nothing."""
    verdicts = [_misfits_of_one(value, one) for one in _alternatives(kind)]
    return max(verdicts, key=lambda found: found[0] is not value) if all(verdicts) else []


def _misfits_of_one(value: Any, kind: Any) -> list[Any]:
    outer, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if outer in (Any, bool) or not isinstance(outer, type):
        return []
    if typing.Protocol in outer.__bases__:
        return [] if all(hasattr(value, name) for name in vars(outer) if name[0] != "_") else [value]
    if not (inner and issubclass(outer, Iterable)):
        return [] if isinstance(value, _NUMBERS.get(outer, outer)) else [value]
    if not isinstance(value, Mapping if issubclass(outer, Mapping) else Iterable):
        return [value]
    parts = [(value, inner[0])]
    if isinstance(value, Mapping) and issubclass(outer, Mapping):
        parts.append((value.values(), inner[1]))
    items = ((item, part) for items, part in parts if isinstance(items, Collection) for item in items)
    return next(filter(None, (_misfits(item, part) for item, part in items)), [])


def _in_words(kind: Any) -> str:
    words = []
    for one in _alternatives(kind):
        outer, inner = typing.get_origin(one) or one, typing.get_args(one)
        if outer in _WORDS:
            words.append(_WORDS[outer])
        elif inner and issubclass(outer, Mapping):
            words.append("a dict")
        elif inner and issubclass(outer, Iterable):
            words.append("a list" if inner[0] is Any else f"a list (each item {_in_words(inner[0])})")
        elif typing.Protocol not in outer.__bases__:
            words.append("a path" if outer.__name__ == "PathLike" else _with_article(outer.__name__))
    return " or ".join(dict.fromkeys(words))


def _with_article(noun: str) -> str:
    return f"an {noun}" if noun[0] in "AEIOaeio" else f"a {noun}"
