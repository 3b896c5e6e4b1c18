"""How two checkpoints differ."""

from typing import Literal, NamedTuple

import numpy as np

from graphtool.checkpoint.reader import Checkpoint
from graphtool.compare.arrays import differences
from graphtool.system.progress import tracked

_CHUNK = 2**18  # Elements compared at once, which bounds the temporaries.


class KeyChange(NamedTuple):
    """How one key differs.

    `differing` counts elements. `largest` is their greatest absolute difference, where that is a finite number.
    """

    key: str
    kind: Literal["removed", "added", "dtype", "shape", "values"]
    differing: int | None = None
    largest: float | None = None


def compare_checkpoints(first: Checkpoint, second: Checkpoint, rtol: float = 0, atol: float = 0) -> list[KeyChange]:
    """Return a change for each key that differs. NaN equals NaN, and the tolerances apply to floats alone."""
    shared = [key for key in first if key in second]
    with first.all_damage_named(shared), second.all_damage_named(shared):
        keys = tracked(sorted({*first, *second}), "comparing tensors")
        return [change for key in keys if (change := _change(key, first, second, rtol, atol))]


def _change(key: str, first: Checkpoint, second: Checkpoint, rtol: float, atol: float) -> KeyChange | None:
    old, new = first.entries.get(key), second.entries.get(key)
    if old is None or new is None:
        return KeyChange(key, "added" if old is None else "removed")
    if old.dtype is not new.dtype or old.shape != new.shape:
        return KeyChange(key, "shape" if old.dtype is new.dtype else "dtype")
    count, largest = 0, np.float64(0)
    before, after = first[key].reshape(-1), second[key].reshape(-1)
    for start in range(0, len(before), _CHUNK):
        _, gaps = differences(after[start : start + _CHUNK], before[start : start + _CHUNK], rtol, atol)
        count += len(gaps)
        with np.errstate(invalid="ignore"):
            largest = gaps.max(initial=largest)
    return KeyChange(key, "values", count, float(largest) if np.isfinite(largest) else None) if count else None
