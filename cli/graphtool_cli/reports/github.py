"""Workflow commands, which GitHub Actions shows as annotations."""

from graphtool.diagnostics import Diagnostic, Location, printable
from graphtool_cli.reports.outcome import Outcome, described, in_repository

_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def render(outcome: Outcome) -> str:
    summary = _escaped(printable(outcome.summary()), _IN_MESSAGE)
    return "\n".join([*(_annotation(finding, outcome) for finding in outcome.findings), summary])


def _annotation(finding: Diagnostic, outcome: Outcome) -> str:
    """Return a finding as a workflow command. The log shows only the message, so that names the file too."""
    file, line = in_repository(finding.location.file or "").as_posix(), finding.location.line
    message = f"{printable(str(Location(file=file, line=line)))}: {described(finding)}"
    values = {"file": file, "line": line, "title": f"graphtool {finding.code}"}
    properties = (f"{key}={_escaped(printable(str(value)), _IN_PROPERTY)}" for key, value in values.items() if value)
    level = "error" if outcome.fails_on(finding) else "warning"
    return f"::{level} {','.join(properties)}::{_escaped(message, _IN_MESSAGE)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    """Escape text for a workflow command.

    The runner also obeys the older form of command, "##[name]", anywhere in a line.
    """
    return text.translate(str.maketrans(escapes)).replace("##[", "## [")
