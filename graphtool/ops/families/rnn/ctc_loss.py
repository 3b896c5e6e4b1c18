"""The CTC loss, by the forward-backward algorithm in log space. The last class is the blank."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.families.nn.softmax import log_softmax
from graphtool.ops.families.rnn._sequences import batch_size, sequences, without_repeats
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, merge_dim, with_rank


def _arrivals(emissions: Array, states: Array, blank: int, merge_repeated: bool) -> Array:
    """Return the log probability of being in each state at each time, before that time's emission."""
    stay = np.where((states == blank) | merge_repeated, 0, -np.inf)
    skip = np.where((states[2:] != blank) & ~((states[2:] == states[:-2]) & merge_repeated), 0, -np.inf)
    arrivals = np.full(emissions.shape, -np.inf)
    arrivals[0, :2] = 0
    for time, row in enumerate(arrivals[1:]):
        before = arrivals[time] + emissions[time]
        row[:] = before + stay
        row[1:] = np.logaddexp(row[1:], before[:-1])
        row[2:] = np.logaddexp(row[2:], before[:-2] + skip)
    return arrivals


def _loss_and_gradient(logits: Array, labels: Array, merge_repeated: bool) -> tuple[float, Array]:
    logs, blank = log_softmax(logits.astype(np.float64)), logits.shape[1] - 1
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    check_allocation((len(logs), len(states)), 8)
    emissions = logs[:, states]
    forward = _arrivals(emissions, states, blank, merge_repeated)
    backward = _arrivals(emissions[::-1, ::-1], states[::-1], blank, merge_repeated)[::-1, ::-1]
    through = forward + emissions + backward
    total, gradient = np.logaddexp.reduce(through[0]), np.exp(logs)
    if total > -np.inf:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


def _labels_by_example(indices: Array, values: Array, batch: int) -> list[Array]:
    with_rank(values.shape, 1, "labels_values")
    expect_shape(indices, (len(values), 2), "labels_indices")
    examples, positions = indices.T
    in_order = np.where(np.diff(examples) == 0, np.diff(positions), np.diff(examples)) > 0
    if (indices < 0).any() or (examples >= batch).any() or not in_order.all():
        raise OpError(f"labels_indices must be in order, and name examples in [0, {batch})")
    return np.split(values, np.searchsorted(examples, np.arange(1, batch)))


def _without_padding(labels: Array, blank: int) -> Array:
    """Blanks and higher labels may pad the end of a sequence."""
    if not len(labels):
        raise OpError("labels length is zero: every example needs a label")
    real = labels[labels < blank]
    if (real < 0).any() or (labels[: len(real)] >= blank).any():
        raise OpError(f"labels must be in [0, {blank}), but for padding at the end; found {labels[:20].tolist()}")
    return real


@kernel("CTCLoss")
def ctc_loss(
    logits: Array,
    indices: Array,
    values: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[Array, Array]:
    examples = sequences(logits, lengths)
    losses, gradient = np.zeros(len(examples)), np.zeros_like(logits)
    for at, (steps, labels) in enumerate(zip(examples, _labels_by_example(indices, values, len(examples)))):
        labels = _without_padding(
            without_repeats(labels) if preprocess_collapse_repeated else labels, logits.shape[2] - 1
        )
        if len(labels) > len(steps) and ignore_longer_outputs_than_inputs:
            continue
        if len(labels) > len(steps):
            raise OpError(
                f"not enough time for target transition sequence (required: {len(labels)}, available: {len(steps)})",
                hint="ignore_longer_outputs_than_inputs gives such examples a loss of zero",
            )
        if len(steps):
            losses[at], gradient[: len(steps), at] = _loss_and_gradient(steps, labels, ctc_merge_repeated)
    return losses, gradient


@shape_rule("CTCLoss", "CTCLossV2")
def ctc_loss_shape(logits: Fact, indices: Fact, values: Fact, lengths: Fact) -> tuple[Dims, Dims]:
    counts = with_rank(indices.dims, 2, "labels_indices")[0], with_rank(values.dims, 1, "labels_values")[0]
    merge_dim(*counts, "the lengths of labels_indices and labels_values")
    batch, (time, _, classes) = batch_size(logits.dims, lengths.dims), with_rank(logits.dims, 3, "inputs")
    return (batch,), (time, batch, classes)
