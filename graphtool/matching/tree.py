"""The kinds of pattern. `patterns` makes them in Python, and `syntax` from text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from graphtool.diagnostics import GraphToolError, UsageError, did_you_mean, plural
from graphtool.graph.node import Node
from graphtool.opdefs.registry import find_op
from graphtool.tensors.dtypes import as_dtype

MAX_PARTS = 200  # Matching recurses over a pattern.


def bad_pattern(message: str, hint: str | None = None) -> UsageError:
    return UsageError("bad-pattern", message, hint=hint)


class Pattern:
    """A description of a tensor by the nodes that compute it. `pattern`, `op`, `constant` and others make one."""

    def __post_init__(self) -> None:
        if self._size > MAX_PARTS:
            raise bad_pattern(f"the pattern has more than {MAX_PARTS} parts")

    @property
    def _parts(self) -> tuple[Pattern, ...]:
        return ()

    @cached_property
    def _size(self) -> int:
        return 1 + sum(part._size for part in self._parts)

    @cached_property
    def _heads(self) -> frozenset[str] | None:
        """The ops that the outermost node may have; None for any."""
        if isinstance(self, Op):
            every = [self.ops, self.operands[0]._heads] if self.optional else [self.ops]
        elif isinstance(self, Behind):
            every = [self.ops, self.inner._heads]
        else:
            every = [part._heads for part in self._parts] or [None]
        return None if None in every else frozenset().union(*filter(None, every))


def may_fit(pattern: Pattern, node: Node, *, by_inputs: bool) -> bool:
    """Whether a node's op and, with `by_inputs`, its inputs' ops allow a match. Most attempts end here."""
    if pattern._heads is not None and node.op not in pattern._heads:
        return False
    if isinstance(pattern, OneOf):
        return any(may_fit(choice, node, by_inputs=by_inputs) for choice in pattern.choices)
    if by_inputs and isinstance(pattern, Op) and not pattern.optional:
        ops = [tensor.node.op for tensor in node.inputs]
        for operand in pattern.operands:
            if operand._heads is not None and operand._heads.isdisjoint(ops):
                return False
    return True


def root_ops(pattern: Pattern) -> frozenset[str] | None:
    """Return the ops that the outermost node may have, or None for any."""
    return pattern._heads


def size_of(pattern: Pattern) -> int:
    return pattern._size


def ops_in(pattern: Pattern) -> Iterator[str]:
    yield from sorted(pattern.ops) if isinstance(pattern, Op) else ()
    for part in pattern._parts:
        yield from ops_in(part)


@dataclass(frozen=True, eq=False)
class Anything(Pattern):
    pass


@dataclass(frozen=True, eq=False)
class Constant(Pattern):
    value: float | None = None


@dataclass(frozen=True, eq=False)
class Capture(Pattern):
    name: str
    inner: Pattern

    @property
    def _parts(self) -> tuple[Pattern, ...]:
        return (self.inner,)


@dataclass(frozen=True, eq=False)
class Behind(Pattern):
    ops: frozenset[str]
    inner: Pattern

    @property
    def _parts(self) -> tuple[Pattern, ...]:
        return (self.inner,)


@dataclass(frozen=True, eq=False)
class OneOf(Pattern):
    choices: tuple[Pattern, ...]

    @property
    def _parts(self) -> tuple[Pattern, ...]:
        return self.choices


@dataclass(frozen=True, eq=False)
class Op(Pattern):
    """The fields are the arguments of `patterns.op`. With `is_open`, more inputs may follow the operands."""

    ops: frozenset[str]
    operands: tuple[Pattern, ...] = ()
    is_open: bool = True
    attrs: Mapping[str, Any] = field(default_factory=dict)
    port: int | None = None
    optional: bool = False
    where: Callable[[Node], object] | None = None
    shared: bool = False
    exclusive: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.optional and not self.operands:
            raise bad_pattern("an optional op needs an operand, which is matched in its place, as in Cast?(*)")
        for name in sorted(self.ops):
            self._require_possible(name)

    @property
    def _parts(self) -> tuple[Pattern, ...]:
        return self.operands

    def _require_possible(self, name: str) -> None:
        """Refuse a pattern that can never match this op: an empty result would hide the mistake."""
        if (spec := find_op(name)) is None:
            return
        count, given = len(spec.inputs), len(self.operands)
        if not any(arg.is_list for arg in spec.inputs) and (given > count or (given < count and not self.is_open)):
            hint = "write * for any input, and ... for all that follow" if given < count else None
            if len(self.ops) > 1:
                hint = "in A|B(...) both ops have those operands; for any A, write (A)|B(...)"
            raise bad_pattern(f"{name} has {plural(count, 'input')}, but the pattern gives it {given}", hint)
        outputs = len(spec.outputs)
        if len(self.ops) == 1 and self.port and self.port >= outputs and not any(arg.is_list for arg in spec.outputs):
            raise bad_pattern(f"{name} has {plural(outputs, 'output')}, so none has the number {self.port}")
        for attr, value in self.attrs.items():
            if attr not in spec.attr_kinds and not attr.startswith("_"):
                raise bad_pattern(f"{name} has no attr {attr!r}", did_you_mean(attr, spec.attr_kinds))
            _require_kind(f"attr {attr!r} of {name}", spec.attr_kinds.get(attr, ""), value)


def _require_kind(title: str, kind: str, value: object) -> None:
    if kind == "type":
        try:
            as_dtype(value)
        except GraphToolError as error:
            raise bad_pattern(f"{title} is a dtype, and {value!r} is none", error.diagnostics[0].hint) from None
    elif kind.startswith("list") != isinstance(value, list | tuple) and kind not in ("", "shape", "tensor"):
        raise bad_pattern(f"{title} is of kind {kind}, and {value!r} is not", "a list reads like [1,2,2,1]")
    elif kind in ("bool", "int", "float") and isinstance(value, str):
        raise bad_pattern(f"{title} is of kind {kind}, and {value!r} is not")
