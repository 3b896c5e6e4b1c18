import numpy as np
import pytest

from graphtool import GraphError, to_onnx
from tests.builders import placeholder
from tests.export.fusions.formulas import built, normal
from tests.export.harness import exported_ops
from tests.flow_builders import Flow

SIZE = 3


def product(x, rows, gates, seed=0):
    return "MatMul", x, normal(seed + 1, rows, gates * SIZE)[seed]


def dense(parts, gates, seed=0):
    joined = "ConcatV2", *parts, 1, {"N": len(parts)}
    return "BiasAdd", product(joined, len(parts) * SIZE, gates, seed), normal(gates * SIZE)


def split(x, count):
    whole = "Split", 1, x, {"num_split": count, "T": "float32"}
    return [(port, whole) for port in range(count)]


def lstm(x, h, c, order=(0, 1, 2, 3), gate="Sigmoid", peephole=False, clip=False, reads=None):
    parts = split(dense([x, c if reads == "c" else h], 4), 4)
    i, g, f, o = (parts[at] for at in order)
    i = ("AddV2", i, ("Mul", c, normal(SIZE))) if peephole else i
    c = "AddV2", ("Mul", c, (gate, ("AddV2", f, 1.0))), ("Mul", (gate, i), ("Tanh", g))
    c = ("Minimum", c, 0.2) if clip else c
    return ("Mul", ("Tanh", c), (gate, o)), c


def blend(z, kept, new, one=1.0):
    return "AddV2", ("Mul", z, kept), ("Mul", ("Sub", one, z), new)


def gru(x, h, swapped=False, one=1.0, resets="h"):
    r, z = split(("Sigmoid", dense([x, h], 2)), 2)
    new = "Tanh", dense([x, ("Mul", r, h)] if resets == "h" else [("Mul", r, x), h], 1, 1)
    return (blend(z, new, h) if swapped else blend(z, h, new, one),)


def gru_reset_after(x, h):
    xz, xr, xn = split(("BiasAdd", product(x, SIZE, 3), normal(3 * SIZE)), 3)
    hz, hr, hn = split(("BiasAdd", product(h, SIZE, 3, 1), normal(1, 3 * SIZE)[0]), 3)
    new = "Tanh", ("AddV2", xn, ("Mul", ("Sigmoid", ("AddV2", xr, hr)), hn))
    return (blend(("Sigmoid", ("AddV2", xz, hz)), h, new),)


def stacked(x, top, h, c):
    h, c = lstm(x, h, c)
    return *gru(h, top), h, c


def recurrence(cell, states, *, ends=None, count=None, zero_state=False, written=0, last=False, inputs=("x", "start")):
    """Return a graph and the results of a loop over the rows of x. `ends` compares the step with each length."""
    flow = Flow()
    placeholder(flow.graph, "x", (None, None, SIZE))
    placeholder(flow.graph, "start", (None, SIZE))
    placeholder(flow.graph, "lengths", (None,), "int32")
    sequence, start = (built(flow, each, {}) for each in inputs)
    length = built(
        flow, ("StridedSlice", ("Shape", sequence), [0], [1], [1], {"shrink_axis_mask": 1, "Index": "int32"}), {}
    )
    types = {"element_dtype": "float32", "shape_type": "int32"}
    shape, zeros = flow.const(np.int32([-1, SIZE])), flow.op("ZerosLike", start)
    rows = flow.op("TensorListFromTensor", sequence, shape, **types)

    def body(inner, time, results, *before):
        x, made = inner.op("TensorListGetItem", rows, time, shape, element_dtype="float32"), {}
        after = [built(inner, each, made) for each in cell(x, *before)]
        item = after[written]
        if ends:
            has_ended = inner.op(ends, time, "lengths")
            item = inner.op("Select", has_ended, zeros, item, T="float32")
            after = [inner.op("Select", has_ended, *pair, T="float32") for pair in zip(before, after)]
        return [
            inner.op(
                "TensorListSetItem", results, inner.const(np.int32(0)) if last else time, item, element_dtype="float32"
            ),
            *after,
        ]

    starts = [zeros if zero_state else start] * states
    empty = flow.op("TensorListReserve", shape, flow.const(np.int32(1)) if last else length, **types)
    results, *finals = flow.repeat(count or length, body, empty, *starts)
    outputs = [flow.op("TensorListStack", results, flow.op("Shape", start), element_dtype="float32"), *finals]
    return flow.graph, [f"{each}:0" for each in outputs]


def recurrence_ops(cell, states, steps=(4, 1), **options):
    lengths = np.int32([2, 0, 9])
    feeds = [{"x": normal(each, 3, SIZE), "start": normal(3, SIZE), "lengths": lengths} for each in steps]
    return exported_ops(*recurrence(cell, states, **options), *feeds)


CELLS = {
    "lstm": (lstm, 2, {"LSTM"}),
    "other order of gates": (lambda *given: lstm(*given, order=(3, 2, 0, 1)), 2, {"LSTM"}),
    "gru": (gru, 1, {"GRU"}),
    "gru that gates the new value": (lambda *given: gru(*given, swapped=True), 1, {"GRU"}),
    "gru with the reset after": (gru_reset_after, 1, {"GRU"}),
    "simple": (lambda x, h: [("Tanh", dense([x, h], 1))], 1, {"RNN"}),
    "stacked": (stacked, 3, {"LSTM", "GRU"}),
}


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize("options", [{}, {"zero_state": True}, {"ends": "GreaterEqual"}, {"count": 2, "steps": [2, 4]}])
def test_a_cell_in_a_loop_is_a_recurrent_op(name, options):
    cell, states, wanted = CELLS[name]
    assert recurrence_ops(cell, states, **options).keys() & {"LSTM", "GRU", "RNN", "Loop"} == wanted


@pytest.mark.parametrize("zero_state", [False, True])
def test_a_list_may_keep_only_the_last_state(zero_state):
    assert recurrence_ops(lstm, 2, last=True, zero_state=zero_state, steps=[3, 0])["LSTM"] == 1


@pytest.mark.parametrize(("zero_state", "guards"), [(False, 2), (True, 1)])
def test_no_step_leaves_the_initial_state(zero_state, guards):
    ops = recurrence_ops(lstm, 2, zero_state=zero_state, steps=[0])
    assert (ops["LSTM"], ops["Where"]) == (1, guards)


@pytest.mark.parametrize(
    ("cell", "states", "options"),
    [
        (lambda *given: lstm(*given, peephole=True), 2, {}),
        (lambda *given: lstm(*given, clip=True), 2, {}),
        (lambda *given: lstm(*given, gate="Softsign"), 2, {}),
        (lambda *given: lstm(*given, reads="c"), 2, {}),
        (lambda *given: lstm(*given)[::-1], 2, {}),
        (lambda *given: gru(*given, one=0.9), 1, {}),
        (lambda *given: gru(*given, resets="x"), 1, {}),
        (lstm, 2, {"written": 1}),
        (gru, 1, {"count": -1}),
        (lstm, 2, {"ends": "Greater"}),
        (lstm, 2, {"ends": "Equal"}),
    ],
)
def test_what_is_nearly_such_a_cell_stays_a_loop(cell, states, options):
    assert recurrence_ops(cell, states, **options).keys() & {"LSTM", "GRU", "RNN", "Loop"} == {"Loop"}


def test_a_check_refuses_the_empty_batch_that_would_abort_it():
    graph, outputs = recurrence(lstm, 2)
    with pytest.raises(GraphError, match="is empty, and ONNX Runtime cannot run an LSTM"):
        to_onnx(graph, outputs={"y": outputs[0]}).check({"x": normal(2, 0, SIZE), "start": normal(0, SIZE)})
