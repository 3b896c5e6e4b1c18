"""Phrases that messages share."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from contextvars import ContextVar, Token
from itertools import islice

# difflib is quadratic in a name's length and slow per name, so it sees only a shortlist of trimmed names.
_SHORTLIST = 200
_COMPARED_LENGTH = 200
MOST_GUESSES = 10


def closest(name: str, candidates: Iterable[str], count: int = 3) -> list[str]:
    """Return the candidates that `name` most likely meant: the same name in another scope or case, then lookalikes."""
    import difflib

    wanted = name.lower()[-_COMPARED_LENGTH:]
    pieces = {wanted[start : start + 3] for start in range(0, max(len(wanted) - 2, 1), 1 + len(wanted) // 16)}

    def overlap(candidate: str) -> tuple[int, int]:
        lowered = candidate.lower()
        return sum(piece in lowered for piece in pieces), -abs(len(candidate) - len(name))

    def likeness(candidate: str) -> float:
        lowered = candidate.lower()[-_COMPARED_LENGTH:]
        rescoped = lowered == wanted or lowered.endswith(f"/{wanted}") or wanted.endswith(f"/{lowered}")
        return (
            rescoped + 0.3 * lowered.startswith(f"{wanted}/") + difflib.SequenceMatcher(None, wanted, lowered).ratio()
        )

    scores = {candidate: likeness(candidate) for candidate in heapq.nlargest(_SHORTLIST, candidates, key=overlap)}
    best = heapq.nlargest(count, scores, key=scores.__getitem__)
    return [candidate for candidate in best if scores[candidate] >= max(0.6, scores[best[0]] - 0.25)]


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    """Return a hint that offers the nearest candidates, or None when none is near or a `GuessLimit` is spent."""
    if (limit := _guess_limit.get()) is not None and not limit.take():
        return None
    guesses = closest(name, candidates)
    return f"did you mean {' or '.join(map(repr, guesses))}?" if guesses else None


class GuessLimit:
    """For code that gathers many errors: only the first few get a suggestion, since each one scans all names.

    It covers every `did_you_mean` within its `with` blocks, however deep, and keeps its count from one to the next.
    """

    def __init__(self) -> None:
        self._left = MOST_GUESSES
        self._tokens: list[Token[GuessLimit | None]] = []

    def __enter__(self) -> None:
        self._tokens.append(_guess_limit.set(self))

    def __exit__(self, *_exception: object) -> None:
        _guess_limit.reset(self._tokens.pop())

    def take(self) -> bool:
        self._left -= 1
        return self._left >= 0

    def did_you_mean(self, name: str, candidates: Iterable[str]) -> str | None:
        with self:
            return did_you_mean(name, candidates)


_guess_limit: ContextVar[GuessLimit | None] = ContextVar("guess_limit", default=None)


def listing(names: Iterable[str], most: int | None = None) -> str:
    """Return the names quoted and joined; past `most`, the rest are only counted."""
    remaining = iter(names)
    shown = ", ".join(map(repr, islice(remaining, most)))
    hidden = sum(1 for _ in remaining)
    return f"{shown} and {hidden:,} more" if hidden else shown


def plural(count: int, noun: str) -> str:
    """Return "1 node" or "1,200 nodes"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def byte_size(count: int) -> str:
    """Return "512 B" or "1.5 GiB"."""
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:,.1f} {' KMGT'[power]}iB" if power else f"{count} B"


def printable(text: str) -> str:
    """Return untrusted text as one harmless line: control characters and escape codes are spelt out."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
