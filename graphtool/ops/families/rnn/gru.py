"""The fused GRU cell and its gradient."""

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.families.nn.activations import sigmoid
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dims, with_rank


def _check(x: Array, h_prev: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array) -> None:
    with_rank(x.shape, 2, "x")
    with_rank(h_prev.shape, 2, "h_prev")
    (batch, inputs), size = x.shape, h_prev.shape[1]
    expect_shape(h_prev, (batch, size), "h_prev")
    expect_shape(w_ru, (inputs + size, 2 * size), "w_ru")
    expect_shape(w_c, (inputs + size, size), "w_c")
    expect_shape(b_ru, (2 * size,), "b_ru")
    expect_shape(b_c, (size,), "b_c")


@kernel("GRUBlockCell")
def gru_cell(x: Array, h_prev: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array) -> tuple[Array, ...]:
    _check(x, h_prev, w_ru, w_c, b_ru, b_c)
    reset, update = np.split(sigmoid(np.concatenate([x, h_prev], 1) @ w_ru + b_ru), 2, 1)
    candidate = np.tanh(np.concatenate([x, h_prev * reset], 1) @ w_c + b_c)
    return reset, update, candidate, update * (h_prev - candidate) + candidate


@shape_rule("GRUBlockCell")
def gru_cell_shape(x: Fact, h_prev: Fact, *_parameters: Fact) -> tuple[Dims, ...]:
    return ((with_rank(x.dims, 2, "x")[0], with_rank(h_prev.dims, 2, "h_prev")[1]),) * 4


@kernel("GRUBlockCellGrad")
def gru_cell_gradient(
    x: Array, h_prev: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array, *saved: Array
) -> tuple[Array, ...]:
    _check(x, h_prev, w_ru, w_c, b_ru, b_c)
    for name, array in zip(("r", "u", "c", "d_h"), saved):
        expect_shape(array, h_prev.shape, name)
    reset, update, candidate, d_h = saved
    d_candidate = d_h * (1 - update) * (1 - candidate * candidate)
    d_update = d_h * (h_prev - candidate) * update * (1 - update)
    d_x, d_reset_state = np.split(d_candidate @ w_c.T, x.shape[1:], 1)
    d_gates = np.concatenate([d_reset_state * h_prev * reset * (1 - reset), d_update], 1)
    d_x_by_gates, d_h_by_gates = np.split(d_gates @ w_ru.T, x.shape[1:], 1)
    return d_x + d_x_by_gates, d_h_by_gates + d_reset_state * reset + d_h * update, d_candidate, d_gates


@shape_rule("GRUBlockCellGrad")
def gru_cell_gradient_shape(x: Fact, h_prev: Fact, w_ru: Fact, *_others: Fact) -> tuple[Dims, ...]:
    state = gru_cell_shape(x, h_prev)[0]
    return with_rank(x.dims, 2, "x"), state, state, (state[0], with_rank(w_ru.dims, 2, "w_ru")[1])
