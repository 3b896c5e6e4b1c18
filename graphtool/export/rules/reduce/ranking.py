"""Ops that order the elements of each row."""

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import fill
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.sizes import Size, as_size, size_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


def _top(b: Translator, x: Tensor, k: Size, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """Of equal elements ONNX, like TensorFlow, puts the earlier first."""
    if isinstance(k, int) and k == 0:  # ONNX's checker wants a positive k.
        nothing = sliced(b, x, [(-1, 0, 0, 1)])
        return nothing, nothing.cast(dtypes.int64)
    values, positions = b.ops("TopK", x, b.vector(k), count=2, largest=None if largest else 0)
    return values, positions


@onnx_rule("TopK")
def top_k(b: Translator, x: Tensor, *, k: int) -> tuple[Tensor, Tensor]:
    return _top(b, x, k)


@onnx_rule("TopKV2")
def top_k_v2(b: Translator, x: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    return _top(b, x, as_size(b, k))


@onnx_rule("NthElement")
def nth_element(b: Translator, x: Tensor, n: Tensor, *, reverse: bool) -> Tensor:
    return b.op("Gather", _top(b, x, as_size(b, n) + 1, largest=reverse)[0], -1, axis=-1)


def _how_many(b: Translator, is_counted: Tensor, axis: int) -> Tensor:
    return b.reduce("ReduceSum", is_counted.cast(dtypes.int64), [axis])


@onnx_rule("InTopKV2")
def in_top_k_v2(b: Translator, predictions: Tensor, targets: Tensor, k: Tensor) -> Tensor:
    """A target that is out of range, or whose row is not finite, is in no top."""
    is_target = counting(b, size_of(b, predictions, 1)).equals(b.op("Unsqueeze", targets.cast(dtypes.int64), [1]))
    scores = b.reduce("ReduceSum", b.op("Where", is_target, predictions, 0), [1], keep_dims=True)
    is_valid = (_how_many(b, is_target, 1) > 0) & _how_many(b, ~(b.op("Abs", predictions) < np.inf), 1).equals(0)
    return is_valid & (_how_many(b, predictions > scores, 1) < k.cast(dtypes.int64))


@onnx_rule("InTopK")
def in_top_k(b: Translator, predictions: Tensor, targets: Tensor, *, k: int) -> Tensor:
    return in_top_k_v2(b, predictions, targets, b.constant(k))


@onnx_rule("LowerBound", "UpperBound")
def bound(b: Translator, sorted_inputs: Tensor, values: Tensor, *, op: str) -> Tensor:
    """Unroll the binary search, whose number of steps follows from the length of the rows."""
    length = sorted_inputs.known_size(1)
    first = fill(b, b.shape(values), b.constant(0))
    remaining = first + length
    for _ in range(length.bit_length()):
        half = remaining / 2
        middle = b.op("GatherElements", sorted_inputs, b.op("Min", first + half, length - 1), axis=1)
        is_beyond = (remaining > 0) & (middle < values if op == "LowerBound" else ~(values < middle))
        first = b.op("Where", is_beyond, first + half + 1, first)
        remaining = b.op("Where", is_beyond, remaining - half - 1, half)
    return first
