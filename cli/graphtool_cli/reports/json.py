"""One JSON document, for scripts."""

import json
from typing import Any

from graphtool.diagnostics import Diagnostic, Severity
from graphtool_cli.reports.outcome import Outcome


def render(outcome: Outcome) -> str:
    files = [
        {
            "path": report.path,
            "ok": outcome.passes(report),
            "checked": report.was_checked,
            "findings": [_finding(finding) for finding in report.findings],
        }
        for report in outcome.reports
    ]
    totals = {"errors": outcome.total(Severity.ERROR), "warnings": outcome.total(Severity.WARNING)}
    known = outcome.baseline and {"known": outcome.baseline.known, "fixed": outcome.baseline.fixed}
    return json.dumps({"ok": outcome.exit_status == 0, **totals, "baseline": known, "files": files})


def _finding(finding: Diagnostic) -> dict[str, Any]:
    what = {"code": finding.code, "severity": finding.severity, "message": finding.message, "hint": finding.hint}
    return what | finding.location._asdict()
