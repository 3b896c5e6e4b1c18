"""Every code that a finding can have, with its cause and its cure. `docs/codes.md` is made from it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    topic: str
    cause: str
    cure: str


@cache
def catalog() -> dict[str, Entry]:
    """Return the entries by code."""
    import tomllib

    topics = tomllib.loads(Path(__file__).with_name("codes.toml").read_text(encoding="utf-8"))
    return {code: Entry(topic, *texts) for topic, entries in topics.items() for code, texts in entries.items()}


def explain(code: str) -> tuple[str, str] | None:
    """Return the cause and the cure of the findings with this code, or None if it is none of graphtool's."""
    entry = catalog().get(code)
    return None if entry is None else (entry.cause, entry.cure)
