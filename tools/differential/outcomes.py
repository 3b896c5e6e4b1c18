"""What came of one job."""

from typing import NamedTuple


class Outcome(NamedTuple):
    seed: int
    job: str
    number: int
    verdict: str
    detail: str | None = None  # Only an unexplained difference has one.
