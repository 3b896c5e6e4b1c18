"""One finding about a model: what is wrong, where, and how to mend it."""

from enum import StrEnum
from typing import NamedTuple

from graphtool.diagnostics.aliases import aliased, has_aliases


class Severity(StrEnum):
    """Whether a finding is an "error" or a "warning"."""

    ERROR = "error"
    WARNING = "warning"


class Location(NamedTuple):
    """Where a finding applies. Parts that are unknown or beside the point are None."""

    node: str | None = None
    op: str | None = None
    function: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        file = f"{self.file}:{self.line}" if self.file and self.line else self.file
        function = None if self.function is None else f"function {self.function!r}"
        node = None if self.node is None else f"node {self.node!r}" + (f" ({self.op})" if self.op else "")
        return ": ".join(part for part in (file, function, node) if part)


class Diagnostic(NamedTuple):
    """A finding. Its `code` is stable across releases; its wording is not."""

    code: str
    message: str
    location: Location = Location()
    hint: str | None = None
    severity: Severity = Severity.ERROR

    def at(self, location: Location) -> "Diagnostic":
        """Return this finding with the unknown parts of its location taken from `location`."""
        parts = (own if own is not None else other for own, other in zip(self.location, location))
        return with_aliases(self._replace(location=Location._make(parts)))

    def __str__(self) -> str:
        where = str(self.location)
        text = f"{where}: {self.message}" if where else self.message
        return f"{text}\n  hint: {self.hint}" if self.hint else text


def with_aliases(finding: Diagnostic) -> Diagnostic:
    """Return a finding with an archive's name in place of the temporary folder that it was unpacked in."""
    if not has_aliases():
        return finding
    file, hint = finding.location.file, finding.hint
    location = finding.location._replace(file=file and aliased(file))
    return finding._replace(message=aliased(finding.message), location=location, hint=hint and aliased(hint))


def loss(message: str, hint: str | None = None) -> Diagnostic:
    """Return the warning that something was left out of a result."""
    return Diagnostic("not-saved", message, hint=hint, severity=Severity.WARNING)
