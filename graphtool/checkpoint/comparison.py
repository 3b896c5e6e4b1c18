"""How two checkpoints differ."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from graphtool.checkpoint.reader import Checkpoint
from graphtool.system.progress import tracked
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType

_CHUNK = 2**18  # Elements compared at once, which bounds the temporaries.


class KeyChange(NamedTuple):
    """`differing` counts elements. `largest` is their greatest absolute difference, where that is a finite number."""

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


def are_identical(first: Checkpoint, second: Checkpoint) -> bool:
    """Whether both hold the same bits under the same keys, however they are sliced. Raises FileError for damage."""
    if {key: str(e) for key, e in first.entries.items()} != {key: str(e) for key, e in second.entries.items()}:
        return False
    with first.all_damage_named(first.entries), second.all_damage_named(second.entries):
        return all(_is_identical(key, first, second) for key in tracked(first.entries, "comparing tensors"))


def _is_identical(key: str, first: Checkpoint, second: Checkpoint) -> bool:
    entry = first.entries[key]
    if entry.dtype.is_object:
        return np.array_equal(first[key], second[key])
    chunks = (zip(first.chunks(key, piece.part), second.chunks(key, piece.part), strict=True) for piece in entry.pieces)
    return all(np.array_equal(*pair) for pairs in chunks for pair in pairs)


def _change(key: str, first: Checkpoint, second: Checkpoint, rtol: float, atol: float) -> KeyChange | None:
    old, new = first.entries.get(key), second.entries.get(key)
    if old is None or new is None:
        return KeyChange(key, "added" if old is None else "removed")
    if old.dtype is not new.dtype or old.shape != new.shape:
        return KeyChange(key, "shape" if old.dtype is new.dtype else "dtype")
    differing, largest = 0, np.float64(0)
    with np.errstate(all="ignore"):
        for gaps in _gaps(first[key].reshape(-1), second[key].reshape(-1), old.dtype, rtol, atol):
            differing += len(gaps)
            largest = gaps.max(initial=largest)
    return KeyChange(key, "values", differing, float(largest) if np.isfinite(largest) else None) if differing else None


def _gaps(first: Array, second: Array, dtype: DType, rtol: float, atol: float) -> Iterator[Array]:
    """Yield, chunk by chunk, the distances between the elements that differ."""
    wide = np.complex128 if dtype.is_complex else np.float64
    for start in range(0, len(first), _CHUNK):
        old, new = first[start : start + _CHUNK], second[start : start + _CHUNK]
        unequal = old != new
        if dtype.is_object:
            yield np.full(np.count_nonzero(unequal), np.nan)
            continue
        old, new = old[unequal], new[unequal]
        if old.dtype.kind in "iu":  # Large neighbours are one float, so subtract first. Wrapping round does no harm.
            yield (np.maximum(old, new).astype(np.uint64) - np.minimum(old, new).astype(np.uint64)).astype(wide)
            continue
        old, new = old.astype(wide), new.astype(wide)
        gaps = np.abs(new - old)
        yield gaps[~np.isclose(new, old, rtol, atol, equal_nan=True)] if dtype.is_floating or dtype.is_complex else gaps
