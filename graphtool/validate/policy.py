"""What a project accepts: the findings that it ignores, and the ops that it denies or vouches for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, Severity, UsageError, did_you_mean
from graphtool.diagnostics.catalog import catalog
from graphtool.opdefs.registry import find_op, op_names
from graphtool.validate.plugins import Check, codes_of


class Policy(NamedTuple):
    """Ops are given by name or by pattern, as in "Debug*"."""

    ignore: tuple[str, ...] = ()
    deny_ops: tuple[str, ...] = ()
    allow_ops: tuple[str, ...] = ()

    @classmethod
    def of(cls, *parts: Iterable[str]) -> Policy:
        return cls(*((names,) if isinstance(names, str) else tuple(names) for names in parts))

    def misspelt_ops(self) -> Iterator[Diagnostic]:
        """Yield a warning for each denied op that looks misspelt.

        A denial that names no op would pass everything in silence. It is no error: the op may be a custom one.
        """
        for op in self.deny_ops:
            if op.isidentifier() and find_op(op) is None and (hint := did_you_mean(op, op_names())):
                message = f"the denied op {op!r} is none of TensorFlow's"
                yield Diagnostic("unknown-op", message, hint=hint, severity=Severity.WARNING)

    def check(self, checks: Collection[Check] = ()) -> None:
        """Raise UsageError for a code that is neither ours nor one of these checks'."""
        for code in self.ignore:
            if code not in (codes := [*catalog(), *(code for each in checks for code in codes_of(each))]):
                hint = did_you_mean(code, codes) or "a finding shows its code in brackets, as in error[unknown-op]"
                raise UsageError("unknown-code", f"there is no code {code!r} to ignore", hint=hint)

    def allows(self, op: str) -> bool:
        return op not in self.deny_ops and _matches(op, self.allow_ops)

    def denies(self, op: str) -> bool:
        """Whether an op is denied. An op denied by name stays denied; one denied by a pattern can be allowed again."""
        return _matches(op, self.deny_ops) and not self.allows(op)


def _matches(op: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(op, pattern) for pattern in patterns)


def passes(findings: Iterable[Diagnostic], *, strict: bool = False) -> bool:
    """Whether there is no error and, if `strict`, no warning either."""
    return not any(strict or finding.severity is Severity.ERROR for finding in findings)
