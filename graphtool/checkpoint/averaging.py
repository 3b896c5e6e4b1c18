"""The mean of several checkpoints of one model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from graphtool.checkpoint.derived import fits, is_of_table, write_derived
from graphtool.checkpoint.entries import Piece, Stream
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.slices import Slice
from graphtool.diagnostics import GraphError, UsageError, did_you_mean, plural
from graphtool.tensors.arrays import Array

_BLOCK = 2**14  # Elements widened at once. Larger temporaries would be mapped and unmapped each time.


def average_checkpoints(
    checkpoints: Iterable[str | os.PathLike[str] | Checkpoint], prefix: str | os.PathLike[str]
) -> Path:
    """Write the mean of the checkpoints' floats, with all else as the last one has it. Return the prefix.

    Means are taken in float64, a chunk at a time. Lookup tables come from the last too, since their rows need not
    match. Raises GraphError, and writes nothing, if keys, dtypes or shapes differ.

        average_checkpoints(["train/ckpt-18", "train/ckpt-19", "train/ckpt-20"], "out/mean")
    """
    given = [checkpoints] if isinstance(checkpoints, str | os.PathLike | Checkpoint) else checkpoints
    # There may be more of them than a process can have open files.
    sources = [source if isinstance(source, Checkpoint) else Checkpoint(source, held=False) for source in given]
    if not sources:
        raise UsageError("bad-argument", "there is no checkpoint to average")
    last = sources[-1]
    for source in sources[:-1]:
        _require_alike(source, last)
    entries = dict(last.entries)
    for key in averaged_keys(last):
        pieces = [Piece(piece.part, _Mean(sources, key, piece.part)) for piece in entries[key].pieces]
        entries[key] = entries[key]._replace(pieces=tuple(pieces))
    return write_derived(prefix, entries, sources)


def averaged_keys(checkpoint: Checkpoint) -> list[str]:
    """Return the keys of which `average_checkpoints` takes the mean."""
    entries = checkpoint.entries
    floats = (key for key, entry in entries.items() if entry.dtype.is_floating or entry.dtype.is_complex)
    return [key for key in floats if not is_of_table(key, entries)]


def _require_alike(first: Checkpoint, second: Checkpoint) -> None:
    keys = sorted({*first, *second})
    odd = [
        key
        for key in keys
        if key not in first or key not in second or not fits(key, first.entries[key], second.entries)
    ]
    if not odd:
        return
    key, more = odd[0], f" (and {plural(len(odd) - 1, 'more key')} differing)" if len(odd) > 1 else ""
    if key in first and key in second:
        sides = " but ".join(f"{side.entries[key]} in {str(side.prefix)!r}" for side in (first, second))
        raise GraphError("checkpoint-mismatch", f"{key!r} is {sides}{more}", hint="average checkpoints of one model")
    having, lacking = (first, second) if key in first else (second, first)
    message = f"{key!r} is in {str(having.prefix)!r} but not in {str(lacking.prefix)!r}{more}"
    guess = did_you_mean(key, [other for other in lacking if other not in having])
    raise GraphError("missing-key", message, hint=guess or "drop the key with `rename_checkpoint(drops=...)`")


class _Mean(Stream):
    def __init__(self, sources: Sequence[Checkpoint], key: str, part: Slice) -> None:
        self.dtype = sources[-1].entries[key].dtype
        self._sources, self._key, self._part = sources, key, part

    def __call__(self) -> Array:
        data = np.concatenate([np.empty(0, np.uint8), *map(np.copy, self.chunks())])
        return data.view(self.dtype.numpy).reshape(self._part.shape)

    def chunks(self) -> Iterator[Array]:
        real = np.dtype(f"f{self.dtype.size // 2}") if self.dtype.is_complex else self.dtype.numpy
        # Being strict runs each source to its end, where its checksum is verified.
        for chunks in zip(*(source.chunks(self._key, self._part) for source in self._sources), strict=True):
            arrays = [chunk.view(real) for chunk in chunks]
            mean = np.empty_like(arrays[0])
            for start in range(0, len(mean), _BLOCK):
                mean[start : start + _BLOCK] = _mean([array[start : start + _BLOCK] for array in arrays])
            yield mean.view(np.uint8)


def _mean(arrays: list[Array]) -> Array:
    first, count = arrays[0], len(arrays)
    with np.errstate(all="ignore"):
        total = first.astype(np.float64)
        for array in arrays[1:]:
            total += array.astype(np.float64)
        total /= count
        if first.dtype == np.float64:  # Their sum can overflow, and its rounding must not move a constant.
            total = np.where(np.isfinite(total), total, sum(array / count for array in arrays))
            total = np.where(np.all([array == first for array in arrays], axis=0), first, total)
        return total.astype(first.dtype)
