"""Turning CTC logits into label sequences, greedily or by a beam search."""

import heapq
from collections.abc import Sequence

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.nn.softmax import log_softmax
from graphtool.ops.families.rnn._sequences import batch_size, sequences, without_repeats
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims

_NONE = -1


def _as_sparse(rows: Sequence[Array]) -> tuple[Array, Array, Array]:
    lengths = np.array([len(row) for row in rows])
    indices = np.argwhere(np.arange(lengths.max()) < lengths[:, None])
    return indices, np.concatenate(rows), np.array([len(rows), lengths.max()])


@kernel("CTCGreedyDecoder")
def decode_greedily(logits: Array, lengths: Array, *, merge_repeated: bool, blank_index: int) -> tuple[Array, ...]:
    examples, classes = sequences(logits, lengths), logits.shape[2]
    if not -classes <= blank_index < classes:
        raise OpError(f"blank_index must be in [{-classes}, {classes}), but is {blank_index}")
    paths = [without_repeats(steps.argmax(1)) if merge_repeated else steps.argmax(1) for steps in examples]
    costs = np.array([[-steps.max(1).sum()] for steps in examples])
    return *_as_sparse([path[path != blank_index % classes] for path in paths]), costs


@shape_rule("CTCGreedyDecoder")
def decode_greedily_shape(logits: Fact, lengths: Fact) -> tuple[Dims, ...]:
    return (None, 2), (None,), (2,), (batch_size(logits.dims, lengths.dims), 1)


def _survivors(
    before: Array, kept: Array, extended: Array, members: dict[tuple[int, int], int], width: int
) -> list[int]:
    """Return the next beam, best first, as indices into the prefixes as they are followed by all their extensions.

    `members` gives the place of each extension that is in the beam already. The result is not quite the best `width`:
    TensorFlow offers extensions one by one, and does not extend a prefix that its parent found pushed out.
    """
    heap = sorted(zip(kept.tolist(), range(len(kept))))
    heap[:0] = [(-np.inf, _NONE)] * (min(width, len(kept) + extended.size) - len(kept))
    known = np.zeros(extended.shape, bool)
    for step in members:
        known[step] = True
    pushed_out, abandoned = set[int](), set[int]()
    for place, row in enumerate(extended):
        if place in abandoned or before[place] <= heap[0][0]:
            continue
        for label in np.flatnonzero((row > heap[0][0]) | known[place]).tolist():
            if members.get((place, label)) in pushed_out:
                abandoned.add(members[place, label])
            elif row[label] > heap[0][0]:
                pushed_out.add(heapq.heapreplace(heap, (row[label], len(kept) + place * len(row) + label))[1])
    return [at for _, at in sorted(heap, reverse=True) if at != _NONE]


class _Beam:
    """The likeliest prefixes so far, best first. A prefix is a node of a tree whose root, 0, is the empty one."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.steps = [(_NONE, _NONE)]  # Each node's parent and last label.
        self.node_of: dict[tuple[int, int], int] = {}
        self.nodes = [0]
        self.ending_in_blank, self.ending_in_label, self.totals = np.zeros(1), np.full(1, -np.inf), np.zeros(1)

    def advance(self, logs: Array) -> None:
        parents, last = np.array([self.steps[node] for node in self.nodes]).T
        count, (labelled,) = len(self.nodes), np.nonzero(last != _NONE)
        check_allocation((count, len(logs)), 8)
        extended = self.totals[:, None] + logs[:-1]
        # A label follows itself only after a blank; otherwise it prolongs the prefix as it is.
        extended[labelled, last[labelled]] = self.ending_in_blank[labelled] + logs[last[labelled]]
        ending_in_label = self.ending_in_label + logs[last]
        place_of = {node: place for place, node in enumerate(self.nodes)}
        sources = np.array([place_of.get(parent, _NONE) for parent in parents.tolist()])
        merged = sources != _NONE  # These prefixes are extensions of others in the beam.
        ending_in_label[merged] = np.logaddexp(ending_in_label[merged], extended[sources[merged], last[merged]])
        extended[sources[merged], last[merged]] = -np.inf
        ending_in_blank = np.concatenate([self.totals + logs[-1], np.full(extended.size, -np.inf)])
        ending_in_label = np.concatenate([ending_in_label, extended.ravel()])
        totals = np.logaddexp(ending_in_blank, ending_in_label)
        members = {(sources[place], last[place]): place for place in np.flatnonzero(merged).tolist()}
        best = _survivors(self.totals, totals[:count], extended, members, self.width)
        self.nodes = [self.nodes[at] if at < count else self._child(*divmod(at - count, len(logs) - 1)) for at in best]
        self.ending_in_blank, self.ending_in_label, self.totals = (
            ending_in_blank[best],
            ending_in_label[best],
            totals[best],
        )

    def _child(self, place: int, label: int) -> int:
        step = (self.nodes[place], label)
        if step not in self.node_of:
            self.node_of[step] = len(self.steps)
            self.steps.append(step)
        return self.node_of[step]

    def labels(self, place: int) -> Array:
        node, labels = self.nodes[place], []
        while node:
            node, label = self.steps[node]
            labels.append(label)
        return np.array(labels[::-1], np.int64)


def _search(logits: Array, width: int, wanted: int) -> _Beam:
    beam = _Beam(width)
    for logs in log_softmax(logits):
        beam.advance(logs)
    if len(beam.nodes) < wanted:
        raise OpError(f"top_paths is {wanted}, but the beam holds only {len(beam.nodes)} paths")
    return beam


@kernel("CTCBeamSearchDecoder")
def decode_with_beam(
    logits: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> tuple[Sequence[Array] | Array, ...]:
    beams = [_search(steps, beam_width, top_paths) for steps in sequences(logits, lengths)]
    paths = [
        _as_sparse([without_repeats(beam.labels(place)) if merge_repeated else beam.labels(place) for beam in beams])
        for place in range(top_paths)
    ]
    return *zip(*paths), np.array([beam.totals[:top_paths] for beam in beams])


@shape_rule("CTCBeamSearchDecoder")
def decode_with_beam_shape(logits: Fact, lengths: Fact, *, top_paths: int) -> tuple[list[Dims] | Dims, ...]:
    indices, values, shape, (batch, _) = decode_greedily_shape(logits, lengths)
    return [indices] * top_paths, [values] * top_paths, [shape] * top_paths, (batch, top_paths)
