"""Ops that cut blocks out of a tensor."""

from collections.abc import Sequence

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import LAST, Size, known_axis, size_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule

Cut = tuple[int, Size, Size, Size]  # An axis, and the start, end and step along it, as ONNX reads them.


def sliced(b: Translator, x: Tensor, cuts: Sequence[Cut]) -> Tensor:
    if not cuts:
        return x
    axes, starts, ends, steps = (b.vector(*column) for column in zip(*cuts))
    is_dense = steps.value is not None and (steps.value == 1).all()
    result = b.op("Slice", x, starts, ends, axes, None if is_dense else steps)
    if x.dims is None:
        return result
    cut = {axis % len(x.dims) for axis, *_ in cuts}
    return result.with_dims(tuple(None if axis in cut else size for axis, size in enumerate(x.dims)))


@onnx_rule("Slice")
def slice_block(b: Translator, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    if x.rank == 0 or (0,) in (begin.dims, size.dims):
        return x
    if begin.value is None or size.value is None:
        b.skips_check()  # ONNX clamps a block that sticks out.
        starts, counts = b.vector(begin), b.vector(size)
        ends = b.op("Where", counts < 0, LAST, starts + counts)
        return b.op("Slice", x, starts, ends, None if x.rank is None else list(range(x.rank)))
    cuts: list[Cut] = []
    for axis, (start, length) in enumerate(zip(begin.value.tolist(), size.value.tolist())):
        available = None if x.dims is None else x.dims[axis]
        if start or length not in (-1, available):
            cuts.append((axis, start, LAST if length == -1 else start + length, 1))
            if start < 0 or available is None or start + max(length, 0) > available:
                b.skips_check()
    return sliced(b, x, cuts)


@onnx_rule("Split")
def split(b: Translator, split_dim: Tensor, x: Tensor, *, num_split: int) -> list[Tensor]:
    if num_split == 1:
        return [x]
    axis = known_axis(split_dim, x.rank)
    size = size_of(b, x, axis)
    # Left to itself, ONNX's Split would make the last piece smaller, where TensorFlow fails.
    lengths = (
        [size // num_split] * num_split if isinstance(size, int) else b.op("Expand", size / num_split, [num_split])
    )
    return b.ops("Split", x, lengths, axis=axis, count=num_split)


@onnx_rule("SplitV")
def split_v(b: Translator, x: Tensor, size_splits: Tensor, split_dim: Tensor, *, num_split: int) -> list[Tensor]:
    if num_split == 1:
        return [x]
    axis, lengths = known_axis(split_dim, x.rank), b.vector(size_splits)
    if lengths.value is None or -1 in lengths.value:
        total = b.op("ReduceSum", lengths) if lengths.value is None else int(lengths.value.sum())
        lengths = b.op("Where", lengths.equals(-1), b.shape(x, axis) - (total + 1), lengths)
    return b.ops("Split", x, lengths, axis=axis, count=num_split)


@onnx_rule("Unpack")
def unpack(b: Translator, x: Tensor, *, num: int, axis: int) -> list[Tensor]:
    axis = known_axis(axis, x.rank)
    if num == 0 or (x.dims is not None and x.dims[axis] == num):
        return [b.op("Gather", x, at, axis=axis) for at in range(num)]
    return [b.op("Squeeze", piece, [axis]) for piece in b.ops("Split", x, [1] * num, axis=axis, count=num)]
