"""LSTM and GRU cells, and CTC."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample
from tools.oracle.cases._forward import results


def cells(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, peephole, clip in product(("float32", "float16"), (False, True), (-1.0, 0.5)):
        shapes = ((3, 2, 4), (2, 3), (2, 3), (7, 12), 3, 3, 3, 12)
        x, *rest = (sample(rng, shape, dtype, -1, 1) for shape in shapes)
        gradients = sample(rng, (2, 3, 2, 3), dtype, -1, 1)
        yield (forward := Case("LSTMBlockCell", x[0], *rest, use_peephole=peephole, cell_clip=clip, forget_bias=0.5))
        yield Case("LSTMBlockCellGrad", x[0], *rest, *results(forward)[:6], *gradients[:, 0], use_peephole=peephole)
        for version in ("", "V2"):
            yield (forward := Case(f"BlockLSTM{version}", np.int64(3), x, *rest, use_peephole=peephole, cell_clip=clip))
            steps = np.int64(3 if clip < 0 else 2)
            yield Case(f"BlockLSTMGrad{version}", steps, x, *rest, *results(forward), *gradients, use_peephole=peephole)
    yield Case("LSTMBlockCell", x[0, :1], *rest)
    for batch, inputs, size in ((1, 1, 1), (2, 4, 3)):
        shapes = ((batch, inputs), (batch, size), (inputs + size, 2 * size), (inputs + size, size), 2 * size, size)
        operands = [sample(rng, shape, low=-1, high=1) for shape in shapes]
        yield (forward := Case("GRUBlockCell", *operands))
        yield Case("GRUBlockCellGrad", *operands, *results(forward)[:3], sample(rng, (batch, size)))
    yield Case("GRUBlockCell", *operands[:5], sample(rng, 1))


def sparse(rows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    indices = [[example, position] for example, row in enumerate(rows) for position in range(len(row))]
    return np.array(indices, "int64"), np.array([label for row in rows for label in row], "int32")


def ctc(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, merge in product(("float32", "float64"), (False, True)):
        logits, lengths = rng.normal(0, 2, (6, 3, 4)).astype(dtype), [6, 4, 5]
        for collapse in (False, True):
            attrs = {"preprocess_collapse_repeated": collapse, "ctc_merge_repeated": merge}
            yield Case("CTCLoss", logits, *sparse([[0, 0, 1], [2], [1, 2, 2]]), lengths, **attrs).within(2e-5)
        for blank in (-1, 0, 4):
            yield Case("CTCGreedyDecoder", logits, [6, 0, 3], merge_repeated=merge, blank_index=blank)
        for width, paths in ((1, 1), (3, 2), (100, 3), (2, 3)):
            attrs = {"beam_width": width, "top_paths": paths, "merge_repeated": merge}
            yield Case("CTCBeamSearchDecoder", logits, lengths, **attrs).within(2e-5)
    for width in range(3, 15):  # Long searches, in which the order of pruning shows.
        logits = sample(rng, (30, 1, 8)) + rng.normal(0, 0.01, (30, 1, 8)).astype("float16")
        yield Case("CTCBeamSearchDecoder", logits, [30], beam_width=width, top_paths=3)
    logits = sample(rng, (3, 2, 3))
    for rows in ([[0], []], [[0, 0, 0], [1]], [[0, 1, 0, 1], [1]], [[0, 2], [1]], [[2, 0], [1]], [[-1], [1]]):
        for ignore in (False, True):
            yield Case("CTCLoss", logits, *sparse(rows), [3, 2], ignore_longer_outputs_than_inputs=ignore)
    for lengths in ([0, 3], [4, 1], [1]):
        yield Case("CTCLoss", logits, *sparse([[0], [1]]), lengths)
        yield Case("CTCGreedyDecoder", logits, lengths)
        yield Case("CTCBeamSearchDecoder", logits, lengths, beam_width=4, top_paths=1)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from cells(rng)
    yield from ctc(rng)
