"""What a project accepts: the findings that it ignores, and the ops that it denies or vouches for."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, Severity, UsageError, did_you_mean
from graphtool.diagnostics.catalog import catalog


class Policy(NamedTuple):
    """Ops are given by name or by pattern, as in "Debug*"."""

    ignore: tuple[str, ...] = ()
    deny_ops: tuple[str, ...] = ()
    allow_ops: tuple[str, ...] = ()

    def check(self) -> None:
        """Raise UsageError for a code that does not exist."""
        for code in self.ignore:
            if code not in catalog():
                hint = did_you_mean(code, catalog()) or "a finding shows its code in brackets, as in error[unknown-op]"
                raise UsageError("unknown-code", f"there is no code {code!r} to ignore", hint=hint)

    def allows(self, op: str) -> bool:
        return op not in self.deny_ops and _matches(op, self.allow_ops)

    def denies(self, op: str) -> bool:
        """An op denied by name stays denied; one denied by a pattern can be allowed again."""
        return _matches(op, self.deny_ops) and not self.allows(op)


def _matches(op: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(op, pattern) for pattern in patterns)


def passes(findings: Iterable[Diagnostic], *, strict: bool = False) -> bool:
    """Whether there is no error and, if `strict`, no warning either."""
    return not any(strict or finding.severity is Severity.ERROR for finding in findings)
