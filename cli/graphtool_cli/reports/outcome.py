"""What every format reports."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from graphtool.diagnostics import Diagnostic, Severity, plural, printable

if TYPE_CHECKING:
    from graphtool.validate import FileReport, NewFindings


class Outcome(NamedTuple):
    reports: Sequence["FileReport"]
    strict: bool = False
    baseline: "NewFindings | None" = None

    @property
    def findings(self) -> list[Diagnostic]:
        return [finding for report in self.reports for finding in report.findings]

    def total(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)

    def fails_on(self, finding: Diagnostic) -> bool:
        return self.strict or finding.severity is Severity.ERROR

    def passes(self, report: "FileReport") -> bool:
        return not any(map(self.fails_on, report.findings))

    @property
    def exit_status(self) -> int:
        if any(report.findings and not report.was_checked for report in self.reports):
            return 2
        return 0 if all(map(self.passes, self.reports)) else 1

    def summary(self) -> str:
        errors, warnings = self.total(Severity.ERROR), self.total(Severity.WARNING)
        counts = f"{plural(errors, 'error')}, {plural(warnings, 'warning')}"
        if self.strict and warnings:
            counts += "; with --strict, warnings fail"
        if self.baseline is not None:
            counts += f"; {self.baseline.known:,} known from the baseline"
            counts += f", and {self.baseline.fixed:,} fixed since" if self.baseline.fixed else ""
        failed = sum(not self.passes(report) for report in self.reports)
        if len(self.reports) == 1:
            return f"{'failed' if failed else 'passed'}: {self.reports[0].label} ({counts})"
        return f"{len(self.reports) - failed:,} of {plural(len(self.reports), 'model')} passed ({counts})"


def described(finding: Diagnostic) -> str:
    """Return a finding without its file, as one harmless line and another for the hint."""
    in_file = finding._replace(location=finding.location._replace(file=None), hint=None)
    return printable(str(in_file)) + (f"\nhint: {printable(finding.hint)}" if finding.hint else "")


def in_repository(file: str) -> Path:
    """Return a path as GitHub needs it: from the top of the checkout, or else from the current folder."""
    path = Path(os.path.abspath(file))  # noqa: PTH100 - Path.resolve would follow links out of the checkout.
    for top in (os.environ.get("GITHUB_WORKSPACE"), Path.cwd()):
        if top and path.is_relative_to(top):
            return path.relative_to(top)
    return path
