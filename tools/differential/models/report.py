"""What came of one sequence, or of one job on a given model."""

from typing import NamedTuple


class Report(NamedTuple):
    subject: str
    steps: list[str]
    kinds: list[str]  # Of the models.
    checks: list[str]
    commands: list[str]
    finding: str | None = None
    detail: str = ""
    cpu_seconds: float = 0
