"""What running a small model may cost. A few hundred bytes can ask for hours of work on gigabytes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphToolError, OpError
from graphtool.graph.graph import Graph
from graphtool.graph.size import stored_bytes
from graphtool.model.assets import asset_paths
from graphtool.model.companions import checkpoint_files
from graphtool.system.watchdog import Overspent, watchdog
from graphtool.system.watchdog import require_time as require_time
from graphtool.tensors.limits import is_tensor_limit_set, tensor_limit

SMALL_MODEL_BYTES = 32 * 2**10
SECONDS = 12  # Past the usual limit on a step, which names the loop.
_MEMORY_BYTES = 3 * 2**29
_TENSOR_BYTES = 2**29  # One more op, with its temporaries, runs before the memory is looked at.


@contextmanager
def small_model_budget(
    graphs: Iterable[Graph], feeds: Iterable[Any] = (), *, applies: bool = True, seconds: float = SECONDS
) -> Iterator[None]:
    """Raise OpError if the block costs far more than these small graphs and feeds justify. Larger ones have no budget.

    A caller for whom the user has set a limit on time passes `applies=False`. A tensor limit lifts the one on memory.
    """
    if not applies or not all(map(_is_small, graphs)) or sum(map(_bytes_of, feeds)) >= SMALL_MODEL_BYTES:
        yield
        return
    try:
        if is_tensor_limit_set():
            with watchdog(seconds):
                yield
        else:
            with tensor_limit(_TENSOR_BYTES), watchdog(seconds, _MEMORY_BYTES):
                yield
    except Overspent as spent:
        small = f"the limit for a model of under {SMALL_MODEL_BYTES // 2**10} KiB"
        if spent.resource == "time":
            message = f"running it would take more than {seconds:.0f} s, {small}"
            raise OpError(message, hint="if that is intended, give a longer `timeout=`", code="timeout") from None
        message = f"its tensors take more than {_MEMORY_BYTES / 2**30:g} GiB together, {small}"
        hint = "if that is intended, give `tensor_limit`"
        raise OpError(message, hint=hint, code="tensor-too-large") from None


def _is_small(graph: Graph) -> bool:
    if (size := stored_bytes(graph, SMALL_MODEL_BYTES)) == SMALL_MODEL_BYTES:
        return False
    try:
        files = [*checkpoint_files(graph).values(), *asset_paths(graph).values()]
    except GraphToolError:  # Running reports it, where it matters.
        return False
    present = [file for file in files if file.exists()]
    return size + sum(SMALL_MODEL_BYTES if f.is_dir() else f.stat().st_size for f in present) < SMALL_MODEL_BYTES


def _bytes_of(feed: Any) -> int:
    if isinstance(feed, list | tuple):
        return sum(map(_bytes_of, feed))
    if isinstance(feed, np.ndarray):
        return _bytes_of(feed.ravel().tolist()) if feed.dtype == object else feed.nbytes
    return len(feed) if isinstance(feed, str | bytes) else 4
