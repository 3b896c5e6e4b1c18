"""The inputs that all CTC ops share: logits shaped [time, batch, classes], and one length per example."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Shape, merge_dim, with_rank


def batch_size(logits: Shape, lengths: Shape) -> Dim:
    sizes = with_rank(logits, 3, "inputs")[1], with_rank(lengths, 1, "sequence_length")[0]
    return merge_dim(*sizes, "the batch sizes of inputs and sequence_length")


def sequences(logits: Array, lengths: Array) -> list[Array]:
    """Return each example's logits, cut to its length."""
    batch_size(logits.shape, lengths.shape)
    if not logits.size:
        raise OpError(f"inputs must not be empty, but have shape {list(logits.shape)}")
    if (wrong := lengths[(lengths < 0) | (lengths > len(logits))]).size:
        raise OpError(f"sequence_length must be from 0 to {len(logits)}, but holds {wrong[0]}")
    return [logits[:length, example] for example, length in enumerate(lengths)]


def without_repeats(labels: Array) -> Array:
    keep = np.ones(len(labels), bool)
    keep[1:] = labels[1:] != labels[:-1]
    return labels[keep]
