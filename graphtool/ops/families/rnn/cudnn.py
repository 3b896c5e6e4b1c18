"""The shapes of cuDNN's recurrent layers, which run only on a GPU."""

from graphtool.ops.facts import Fact
from graphtool.ops.registry import shape_rule
from graphtool.tensors.shapes import Dims, Shape, with_rank

_OPAQUE_OUTPUTS = {"CudnnRNN": 1, "CudnnRNNV2": 2, "CudnnRNNV3": 2}


@shape_rule(*_OPAQUE_OUTPUTS)
def layer_shape(x: Fact, h: Fact, c: Fact, *_others: Fact, op: str, rnn_mode: str, direction: str) -> tuple[Shape, ...]:
    steps, batch, _ = with_rank(x.dims, 3, "input")
    state = with_rank(h.dims, 3, "input_h")
    units = None if state[2] is None else state[2] * (2 if direction == "bidirectional" else 1)
    return (steps, batch, units), state, c.dims if rnn_mode == "lstm" else (), *[None] * _OPAQUE_OUTPUTS[op]


@shape_rule("CudnnRNNBackprop", "CudnnRNNBackpropV2", "CudnnRNNBackpropV3")
def layer_gradient_shape(*inputs: Fact) -> tuple[Shape, ...]:
    return tuple(fact.dims for fact in inputs[:4])


@shape_rule("CudnnRNNParamsSize")
def parameter_count_shape(*_sizes: Fact) -> Dims:
    return (1,)


@shape_rule("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2")
def packed_parameters_shape(*_inputs: Fact | list[Fact]) -> Dims:
    return (None,)
