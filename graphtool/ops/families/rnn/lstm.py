"""Fused LSTM cells, for one step or a whole sequence, and their gradients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.families.nn.activations import sigmoid
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, with_rank


class _Step(NamedTuple):
    """The ops' outputs: input gate, cell state, forget gate, output gate, cell input, cell output, hidden state."""

    i: Array
    cs: Array
    f: Array
    o: Array
    ci: Array
    co: Array
    h: Array


class _Cell:
    """A cell's checked parameters. The V2 ops store the forget gate before the cell input, the others after it."""

    def __init__(self, op: str, x: Array, state: Sequence[Array], parameters: Sequence[Array], peephole: bool) -> None:
        with_rank(x.shape, 3 if op.startswith("Block") else 2, "x")
        with_rank(state[0].shape, 2, "cs_prev")
        (batch, self.inputs), self.size = x.shape[-2:], state[0].shape[1]
        self.weights, *peepholes, self.bias = map(widened, parameters)
        for name, part in zip(("cs_prev", "h_prev"), state):
            expect_shape(part, (batch, self.size), name)
        expect_shape(self.weights, (self.inputs + self.size, 4 * self.size), "w")
        expect_shape(self.bias, (4 * self.size,), "b")
        self.peepholes = peepholes if peephole else []
        for vector in self.peepholes:
            expect_shape(vector, (self.size,), "each peephole weight")
        self.order = (0, 2, 1, 3) if op.endswith("V2") else (0, 1, 2, 3)

    def step(self, gates: Array, cs_prev: Array, forget_bias: float, clip: float) -> _Step:
        i, ci, f, o = (gates[:, at * self.size : (at + 1) * self.size] for at in self.order)
        if self.peepholes:
            i, f = i + cs_prev * self.peepholes[0], f + cs_prev * self.peepholes[1]
        i, ci, f = sigmoid(i), np.tanh(ci), sigmoid(f + forget_bias)
        cs = ci * i + cs_prev * f
        if clip > 0:
            cs = cs.clip(-clip, clip)
        o, co = sigmoid(o + cs * self.peepholes[2] if self.peepholes else o), np.tanh(cs)
        return _Step(i, cs, f, o, ci, co, co * o)

    def step_back(self, saved: Sequence[Array], cs_prev: Array, cs_grad: Array, h_grad: Array) -> tuple[Array, ...]:
        """Return the gradients for the previous cell state, the gates, and the three peephole weights as one array."""
        i, cs, f, o, ci, co = saved
        d_o = o * (1 - o) * h_grad * co
        d_cs = (1 - co * co) * h_grad * o + cs_grad
        if self.peepholes:
            d_cs += d_o * self.peepholes[2]
        d_i, d_ci, d_f = i * (1 - i) * d_cs * ci, (1 - ci * ci) * d_cs * i, f * (1 - f) * d_cs * cs_prev
        d_gates = np.concatenate([(d_i, d_ci, d_f, d_o)[at] for at in self.order], 1)
        if not self.peepholes:
            return d_cs * f, d_gates, np.zeros((3, self.size), d_cs.dtype)
        d_cs_prev = d_cs * f + d_i * self.peepholes[0] + d_f * self.peepholes[1]
        return d_cs_prev, d_gates, np.stack([d_i * cs_prev, d_f * cs_prev, d_o * cs]).sum(1)


def _all_shaped(arrays: Sequence[Array], shape: Dims) -> list[Array]:
    for array in arrays:
        expect_shape(array, shape, "each saved output and gradient")
    return [widened(array) for array in arrays]


def _step_count(limit: Array, x: Array) -> int:
    expect_shape(limit, (), "seq_len_max")
    if not 0 <= limit <= len(x):
        raise OpError(f"seq_len_max must be from 0 to the {len(x)} steps of x, but is {limit}")
    return int(limit)


@kernel("LSTMBlockCell")
def lstm_cell(
    x: Array,
    cs_prev: Array,
    h_prev: Array,
    *parameters: Array,
    op: str,
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> tuple[Array, ...]:
    cell = _Cell(op, x, (cs_prev, h_prev), parameters, use_peephole)
    gates = widened(np.concatenate([x, h_prev], 1)) @ cell.weights + cell.bias
    return tuple(cell.step(gates, widened(cs_prev), forget_bias, cell_clip))


@kernel("BlockLSTM", "BlockLSTMV2")
def lstm_sequence(
    limit: Array,
    x: Array,
    cs: Array,
    h: Array,
    *parameters: Array,
    op: str,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float = 0,
) -> tuple[Array, ...]:
    cell = _Cell(op, x, (cs, h), parameters, use_peephole)
    steps, cs, h = _step_count(limit, x), widened(cs), widened(h)
    check_allocation((len(x), *cs.shape), cs.itemsize)
    outputs = np.zeros((len(_Step._fields), len(x), *cs.shape), cs.dtype)
    # What the inputs add to the gates takes one product for all steps.
    from_inputs = np.tensordot(widened(x[:steps]), cell.weights[: cell.inputs], 1) + cell.bias
    for time, gates in enumerate(from_inputs):
        outputs[:, time] = step = cell.step(gates + h @ cell.weights[cell.inputs :], cs, forget_bias, cell_clip)
        cs, h = step.cs, step.h
    return tuple(outputs)


@kernel("LSTMBlockCellGrad")
def lstm_cell_gradient(
    x: Array, cs_prev: Array, h_prev: Array, *rest: Array, op: str, use_peephole: bool
) -> tuple[Array, ...]:
    cell = _Cell(op, x, (cs_prev, h_prev), rest[:5], use_peephole)
    *saved, cs_grad, h_grad = _all_shaped(rest[5:], cs_prev.shape)
    d_cs_prev, d_gates, d_peepholes = cell.step_back(saved, widened(cs_prev), cs_grad, h_grad)
    return d_cs_prev, d_gates, *d_peepholes


@kernel("BlockLSTMGrad", "BlockLSTMGradV2")
def lstm_sequence_gradient(
    limit: Array, x: Array, cs_prev: Array, h_prev: Array, *rest: Array, op: str, use_peephole: bool
) -> tuple[Array, ...]:
    cell = _Cell(op, x, (cs_prev, h_prev), rest[:5], use_peephole)
    *saved, h, cs_grad, h_grad = _all_shaped(rest[5:], (len(x), *cs_prev.shape))
    steps = _step_count(limit, x)
    cs_before, h_before = np.concatenate([widened(cs_prev)[None], saved[1]]), np.concatenate([widened(h_prev)[None], h])
    d_gates = np.zeros((*x.shape[:2], 4 * cell.size), h.dtype)
    d_cs, d_h = np.zeros((2, *cs_prev.shape), h.dtype)
    d_peepholes = np.zeros((3, cell.size), h.dtype)
    for time in reversed(range(steps)):
        at_time = [part[time] for part in saved]
        d_cs, d_gates[time], peeped = cell.step_back(at_time, cs_before[time], d_cs + cs_grad[time], d_h + h_grad[time])
        d_h = d_gates[time] @ cell.weights[cell.inputs :].T
        d_peepholes += peeped
    read = np.concatenate([widened(x[:steps]), h_before[:steps]], 2)
    d_weights = np.tensordot(read, d_gates[:steps], ((0, 1), (0, 1)))
    return d_gates @ cell.weights[: cell.inputs].T, d_cs, d_h, d_weights, *d_peepholes, d_gates.sum((0, 1))


@shape_rule("LSTMBlockCell")
def lstm_cell_shape(x: Fact, cs_prev: Fact, *_others: Fact) -> tuple[Dims, ...]:
    return ((with_rank(x.dims, 2, "x")[0], with_rank(cs_prev.dims, 2, "cs_prev")[1]),) * len(_Step._fields)


@shape_rule("BlockLSTM", "BlockLSTMV2")
def lstm_sequence_shape(_limit: Fact, x: Fact, cs_prev: Fact, *others: Fact) -> tuple[Dims, ...]:
    (gates,) = with_rank(others[-1].dims, 1, "b")
    if gates is not None and gates % 4:
        raise OpError(f"the length of b must be evenly divisible by 4, but is {gates}")
    size = with_rank(cs_prev.dims, 2, "cs_prev")[1] if gates is None else gates // 4
    return ((*with_rank(x.dims, 3, "x")[:2], size),) * len(_Step._fields)


@shape_rule("LSTMBlockCellGrad")
def lstm_cell_gradient_shape(x: Fact, cs_prev: Fact, *_others: Fact) -> tuple[Dims, ...]:
    batch, size = lstm_cell_shape(x, cs_prev)[0]
    return (batch, size), (batch, None if size is None else 4 * size), (size,), (size,), (size,)


@shape_rule("BlockLSTMGrad", "BlockLSTMGradV2")
def lstm_sequence_gradient_shape(_limit: Fact, *inputs: Fact) -> tuple[Dims, ...]:
    ranks = {"x": 3, "cs_prev": 2, "h_prev": 2, "w": 2, "wci": 1, "wcf": 1, "wco": 1, "b": 1}
    return tuple(with_rank(fact.dims, rank, name) for fact, (name, rank) in zip(inputs, ranks.items()))
