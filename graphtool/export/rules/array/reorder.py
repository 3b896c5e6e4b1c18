"""Ops that permute axes, or the elements along them."""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import checked_indices, counting, failing_if
from graphtool.export.rules.array.sizes import LAST, Size, as_tensor, count_of, entries, known_axis, size_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import normalize_axis


@onnx_rule("Transpose", "ConjugateTranspose")
def transpose(b: Translator, x: Tensor, perm: Tensor) -> Tensor:
    given = perm.known_value("permutation").ravel().tolist()
    order = [normalize_axis(axis, len(given)) for axis in given]
    if len(set(order)) < len(order):
        raise Refusal(f"{given} is no permutation")
    return x.transposed(order)


@onnx_rule("InvertPermutation")
def invert_permutation(b: Translator, x: Tensor) -> Tensor:
    order = counting(b, count_of(b, x))
    inverse = b.op("ScatterElements", b.op("Expand", b.constant(-1), b.shape(x)), checked_indices(b, x), order)
    return failing_if(b, inverse < 0, inverse)


@onnx_rule("ReverseV2")
def reverse(b: Translator, x: Tensor, axis: Tensor) -> Tensor:
    if x.rank == 0 or 0 in (x.dims or ()):
        return x
    return sliced(b, x, [(at, -1, -LAST, -1) for at in axis.known_value("axes").ravel().tolist()])


@onnx_rule("Reverse")
def reverse_by_mask(b: Translator, x: Tensor, dims: Tensor) -> Tensor:
    return reverse(b, x, b.constant(np.flatnonzero(dims.known_value("axes"))))


@onnx_rule("ReverseSequence")
def reverse_sequence(b: Translator, x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Tensor:
    lengths = lengths.cast(dtypes.int64)
    if {seq_dim, batch_dim} == {0, 1}:
        return b.op("ReverseSequence", x, lengths, batch_axis=batch_dim, time_axis=seq_dim)
    order = [batch_dim, seq_dim, *(axis for axis in range(len(x.known_dims())) if axis not in (batch_dim, seq_dim))]
    result = b.op("ReverseSequence", x.transposed(order), lengths, batch_axis=0, time_axis=1)
    return result.transposed(np.argsort(order).tolist())


@onnx_rule("Roll")
def roll(b: Translator, x: Tensor, shift: Tensor, axis: Tensor) -> Tensor:
    for step, given in zip(entries(b, shift, "shift"), axis.known_value("axes").ravel().tolist()):
        at = known_axis(given, x.rank)
        size = size_of(b, x, at)
        if isinstance(step, int) and isinstance(size, int):
            seam: Size = -(step % max(size, 1))
        else:
            seam = -b.op("Mod", as_tensor(b, step), b.op("Max", as_tensor(b, size), 1))
        parts = sliced(b, x, [(at, seam, LAST, 1)]), sliced(b, x, [(at, 0, seam, 1)])
        x = b.op("Concat", *parts, axis=at).with_dims(x.dims)
    return x
