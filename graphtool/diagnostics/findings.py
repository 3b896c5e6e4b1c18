"""One finding about a model: what is wrong, where, and how to mend it."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from graphtool.diagnostics.aliases import aliased, has_aliases
from graphtool.diagnostics.wording import plural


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


class _Grouped(Diagnostic):
    """A finding that stands for the same one at several nodes. As a tuple it is like any other."""

    single_message: str
    places: tuple[Location, ...]

    def _replace(self, **changes: Any) -> "_Grouped":
        changed = _Grouped(*super()._replace(**changes))
        vars(changed).update(vars(self))
        return changed


def grouped_finding(finding: Diagnostic, places: Sequence[Location]) -> Diagnostic:
    """Return one finding for all these places: at the first, with a count of the others."""
    if len(places) == 1:
        return finding._replace(location=places[0])
    message = f"{finding.message} (also in {plural(len(places) - 1, 'other node')})"
    grouped = _Grouped(*finding._replace(message=message, location=places[0]))
    grouped.single_message, grouped.places = finding.message, tuple(places)
    return grouped


def occurrences(finding: Diagnostic) -> list[Diagnostic]:
    """Return the finding at each of the nodes that it stands for."""
    if not isinstance(finding, _Grouped):
        return [finding]
    single, file = Diagnostic(*finding)._replace(message=finding.single_message), finding.location.file
    return [single, *(single._replace(location=place._replace(file=file)) for place in finding.places[1:])]


def relocated(finding: Diagnostic, move: Callable[[Diagnostic], Diagnostic]) -> Diagnostic:
    """Return the finding with `move` applied at each of the nodes that it stands for."""
    moved = list(map(move, occurrences(finding)))
    return grouped_finding(moved[0], [each.location for each in moved])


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
