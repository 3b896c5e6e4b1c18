"""Sizes, axes and other integer operands, each of which is known either now or only when the model runs."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import mul

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import element_count, normalize_axis

Size = Tensor | int  # The tensor is an int64 scalar.
LAST = 2**63 - 1  # As the end of a Slice, it is past any axis.


def fact_of(x: Tensor) -> Fact:
    """Return what is known of a tensor, with the value of a constant that a rule has made."""
    return x.fact if x.value is None else Fact(x.dims, dtype=x.dtype, value=x.value)


def as_size(b: Translator, x: Tensor) -> Size:
    """Return an integer operand that has one element."""
    return int(x.value.item()) if x.value is not None else scalar(b, x).cast(dtypes.int64)


def as_tensor(b: Translator, size: Size) -> Tensor:
    return size if isinstance(size, Tensor) else b.constant(size, dtypes.int64)


def scalar(b: Translator, x: Tensor) -> Tensor:
    """Old graphs give a vector of one where a scalar is wanted."""
    return x if x.rank == 0 else b.op("Reshape", x, [])


def entry(b: Translator, vector: Tensor, at: int) -> Size:
    known = (fact_of(vector).entries() or ())[at : at + 1]
    if known and known[0] is not None:
        return known[0]
    return b.op("Gather", b.vector(vector), at).with_dims(())


def entries(b: Translator, vector: Tensor, what: str) -> list[Size]:
    if (known := fact_of(vector).entries()) is None:
        raise Refusal(f"the length of its {what} is unknown")
    return [entry(b, vector, at) for at in range(len(known))]


def size_of(b: Translator, x: Tensor, axis: int) -> Size:
    return as_size(b, b.shape(x, axis))


def sizes_of(b: Translator, x: Tensor) -> list[Size]:
    return [size_of(b, x, axis) for axis in range(len(x.known_dims()))]


def product(sizes: Iterable[Size]) -> Size:
    factors = [size for size in sizes if isinstance(size, Tensor) or size != 1]
    return reduce(mul, factors or [1])


def count_of(b: Translator, x: Tensor) -> Size:
    count = element_count(x.dims)
    return b.op("Size", x).with_dims(()) if count is None else count


def rank_of(b: Translator, x: Tensor) -> Size:
    return count_of(b, b.shape(x)) if x.rank is None else x.rank


def known_axis(axis: Tensor | int, rank: int | None) -> int:
    """Return a constant axis, counted from the front if the rank is known."""
    position = int(axis.known_value("axis").item()) if isinstance(axis, Tensor) else axis
    return position if rank is None else normalize_axis(position, rank)


def reshaped(b: Translator, x: Tensor, sizes: Sequence[Size] | Tensor) -> Tensor:
    """Reshape to sizes of which any may be zero. A tensor among them may also be a vector of several."""
    parts = [sizes] if isinstance(sizes, Tensor) else sizes
    known: list[int | None] = []
    for part in parts:
        if (more := fact_of(part).entries() if isinstance(part, Tensor) else (part,)) is None:
            return b.op("Reshape", x, b.vector(*parts), allowzero=1)
        known += more
    dims = tuple(None if size == -1 else size for size in known)
    if dims.count(None) < 2 and x.dims == dims:
        return x
    if dims.count(None) < 2 and 0 not in dims:
        return b.op("Reshape", x, [-1 if size is None else size for size in dims])
    target = b.vector(*parts)
    if 0 in known and -1 in known:  # ONNX forbids both at once. TensorFlow works out the -1 by leaving out the zeros.
        available, taken = (b.op("ReduceProd", b.op("Max", each, 1), keepdims=0) for each in (b.shape(x), target))
        target = b.op("Where", target < 0, available / taken, target)
    return b.op("Reshape", x, target, allowzero=1).with_dims(dims)


def along_axis(b: Translator, x: Tensor, axis: int, rank: Size) -> Tensor:
    """Return `x` with axes of size 1 after its own, so that it broadcasts from this axis on in a tensor of `rank`."""
    after = rank - rank_of(b, x) - axis if axis >= 0 else -axis - rank_of(b, x)
    if isinstance(after, int):
        return b.op("Unsqueeze", x, list(range(-after, 0))) if after else x
    return reshaped(b, x, [b.shape(x), b.op("Expand", b.constant(1), b.vector(after)).with_dims((None,))])
