"""Plain lines, for people."""

from graphtool.diagnostics import printable
from graphtool_cli.reports.outcome import Outcome
from graphtool_cli.terminal import print_diagnostics, print_line


def show(outcome: Outcome) -> None:
    """Print the findings, in colour on a terminal."""
    if outcome.findings:
        print_diagnostics(outcome.findings, stderr=False)
    print_line(outcome.summary())


def render(outcome: Outcome) -> str:
    lines = []
    for finding in outcome.findings:
        lines.append(f"{finding.severity}[{finding.code}]: {finding._replace(hint=None)}")
        lines += [f"  hint: {finding.hint}"] if finding.hint else []
    return "\n".join(map(printable, [*lines, outcome.summary()]))
