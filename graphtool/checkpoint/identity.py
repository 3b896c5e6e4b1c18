"""Whether a checkpoint is a bit-for-bit copy of another, so that writing it again can be skipped."""

import numpy as np

from graphtool.checkpoint.reader import Checkpoint
from graphtool.system.progress import tracked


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
