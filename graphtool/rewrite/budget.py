"""What one rewrite may spend on computing new constants. It grows with what the model really holds."""

from collections.abc import Callable
from contextlib import suppress
from time import thread_time
from typing import TypeVar

from graphtool.graph.graph import Graph
from graphtool.graph.size import stored_bytes
from graphtool.rewrite.draft import Draft
from graphtool.system.watchdog import Overspent, watchdog

T = TypeVar("T")
SECONDS, _SECONDS_PER_BYTE = 3.0, 1e-5
BYTES, _BYTES_PER_BYTE = 2**28, 256  # Intermediate values are held until a walk ends.
_UNBUDGETED_BYTES = 2**22  # A model of this size has only the limits of each pass.


def within_budget(draft: Draft, size: int, work: Callable[[], T], *, extra_bytes: int = 0) -> T | None:
    """Return the result of `work`, which makes constants of about `size` bytes; or None, and warn."""
    spent = draft.graph.attachment(_Spent)
    if spent.stored is None:
        spent.stored = stored_bytes(draft.original, _UNBUDGETED_BYTES)
    if spent.stored == _UNBUDGETED_BYTES:
        return work()
    start, seconds = thread_time(), SECONDS + _SECONDS_PER_BYTE * spent.stored - spent.seconds
    if seconds > 0 and spent.size + size <= BYTES + _BYTES_PER_BYTE * spent.stored + extra_bytes:
        spent.size += size
        try:
            with suppress(Overspent), watchdog(seconds):
                return work()
        finally:
            spent.seconds += thread_time() - start
    message = "some constants stay unfolded: computing them would cost far more than the model's size justifies"
    if all(warning.message != message for warning in draft.warnings):
        draft.warn("too-large", message)
    return None


class _Spent:
    def __init__(self, _graph: Graph) -> None:
        self.seconds, self.size = 0.0, 0
        self.stored: int | None = None  # The original's size.
