"""The fused LSTM and GRU cells."""

from collections.abc import Sequence

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.math.unary import in_float32
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


def _parts(b: Translator, x: Tensor, count: int, size: Tensor) -> list[Tensor]:
    return b.ops("Split", x, b.vector(*[size] * count), axis=-1, count=count)


def _lstm_step(
    b: Translator, x: Tensor, cs: Tensor, h: Tensor, parameters: Sequence[Tensor], op: str, bias: float, clip: float
) -> list[Tensor]:
    """`parameters` are the weights, the three peephole weights if they count, and the bias."""
    weights, *peepholes, offsets = parameters
    i, ci, f, o = _parts(b, b.op("MatMul", b.op("Concat", x, h, axis=1), weights) + offsets, 4, b.shape(cs, 1))
    if op.endswith("V2"):
        ci, f = f, ci
    if peepholes:
        i, f = i + cs * peepholes[0], f + cs * peepholes[1]
    i, ci, f = b.op("Sigmoid", i), b.op("Tanh", ci), b.op("Sigmoid", f + bias if bias else f)
    cs = ci * i + cs * f
    if clip > 0:
        cs = b.op("Clip", cs, -clip, clip)
    o, co = b.op("Sigmoid", o + cs * peepholes[2] if peepholes else o), b.op("Tanh", cs)
    return [i, cs, f, o, ci, co, co * o]


@onnx_rule("LSTMBlockCell")
def lstm_cell(
    b: Translator, *inputs: Tensor, op: str, forget_bias: float, cell_clip: float, use_peephole: bool
) -> tuple[Tensor, ...]:
    x, cs, h, *parameters = map(in_float32, inputs)
    return tuple(_lstm_step(b, x, cs, h, parameters[:: 1 if use_peephole else 4], op, forget_bias, cell_clip))


@onnx_rule("BlockLSTM", "BlockLSTMV2")
def lstm_sequence(
    b: Translator, limit: Tensor, *inputs: Tensor, op: str, cell_clip: float, use_peephole: bool, forget_bias: float = 0
) -> tuple[Tensor, ...]:
    """It is a Loop, since ONNX's LSTM gives neither the gates nor each step's cell state, and clips other values."""
    x, cs, h, *parameters = map(in_float32, inputs)
    if x.dtype is not dtypes.float32:
        raise Refusal(f"TensorFlow has no such op for {x.dtype}")
    parameters, state = parameters[:: 1 if use_peephole else 4], Fact(cs.dims or (None, None), dtype=x.dtype)
    with b.within() as body:
        facts = [Fact((), dtype=dtypes.int64), Fact((), dtype=dtypes.bool_), state, state]
        time, goes_on, cs_before, h_before = (b.add_input(b.unique_name(f"{b.prefix}/in"), fact) for fact in facts)
        step = _lstm_step(b, b.op("Gather", x, time), cs_before, h_before, parameters, op, forget_bias, cell_clip)
        for result in (goes_on, *(each.with_dims(state.dims) for each in (step[1], step[6], *step))):
            b.add_output(b.unique_name(f"{b.prefix}/out"), result)
    operands = map(b.value_of, (limit, b.constant(True), cs, h))
    stacks = b.emit("Loop", list(operands), 2 + len(step), {"body": body})[2:]
    sizes, pads = b.vector(limit, b.shape(cs, [0, 1])), b.vector(0, 0, 0, b.shape(x, 0) - limit, 0, 0)
    # After no steps, a stack has lost its shape.
    shaped = (b.op("Reshape", b.wrapped(each, Fact(dtype=x.dtype)), sizes, allowzero=1) for each in stacks)
    return tuple(b.op("Pad", each, pads) for each in shaped)


@onnx_rule("GRUBlockCell")
def gru_cell(
    b: Translator, x: Tensor, h: Tensor, w_ru: Tensor, w_c: Tensor, b_ru: Tensor, b_c: Tensor
) -> tuple[Tensor, ...]:
    gates = b.op("Sigmoid", b.op("MatMul", b.op("Concat", x, h, axis=1), w_ru) + b_ru)
    reset, update = _parts(b, gates, 2, b.shape(h, 1))
    candidate = b.op("Tanh", b.op("MatMul", b.op("Concat", x, h * reset, axis=1), w_c) + b_c)
    return reset, update, candidate, update * (h - candidate) + candidate
