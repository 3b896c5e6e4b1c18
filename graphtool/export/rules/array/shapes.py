"""Ops that measure tensors, or compute on shapes."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.indices import counting, failing_if
from graphtool.export.rules.array.sizes import as_tensor, count_of, entries, product, rank_of, size_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("Shape")
def shape(b: Translator, x: Tensor) -> Tensor:
    return b.shape(x)


@onnx_rule("ShapeN")
def shapes(b: Translator, tensors: list[Tensor]) -> list[Tensor]:
    return [b.shape(x) for x in tensors]


@onnx_rule("Size")
def size(b: Translator, x: Tensor) -> Tensor:
    return as_tensor(b, count_of(b, x))


@onnx_rule("Rank")
def rank(b: Translator, x: Tensor) -> Tensor:
    return as_tensor(b, rank_of(b, x))


def _aligned(b: Translator, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return two shapes with leading ones, so that they are equally long, and the shape that they broadcast to."""
    rank = b.op("Max", as_tensor(b, size_of(b, first, 0)), size_of(b, second, 0))
    first, second = (b.op("Pad", b.vector(x), b.vector(rank - size_of(b, x, 0), 0), 1) for x in (first, second))
    result = b.op("Where", first.equals(1), second, first)
    return first, second, failing_if(b, ~(second.equals(1) | second.equals(result)), result)


@onnx_rule("BroadcastArgs")
def broadcast_args(b: Translator, first: Tensor, second: Tensor) -> Tensor:
    return _aligned(b, first, second)[2]


@onnx_rule("BroadcastGradientArgs")
def broadcast_gradient_args(b: Translator, first: Tensor, second: Tensor) -> list[Tensor]:
    left, right, result = _aligned(b, first, second)
    differences = b.op("ReduceSum", b.op("Abs", left - right), keepdims=0)
    differ = (differences > 0) | ~as_tensor(b, size_of(b, first, 0)).equals(size_of(b, second, 0))
    axes = counting(b, count_of(b, result))
    return [b.op("Compress", axes, sizes.equals(1) & differ, axis=0) for sizes in (left, right)]


@onnx_rule("ConcatOffset")
def concat_offset(b: Translator, axis: Tensor, shapes: list[Tensor]) -> list[Tensor]:
    rank = size_of(b, shapes[0], 0)
    is_joined = counting(b, rank).equals(b.op("Mod", axis.cast(dtypes.int64), rank)).cast(shapes[0].dtype)
    offsets = [shapes[0] * 0]
    for sizes in shapes[:-1]:
        offsets.append(offsets[-1] + sizes * is_joined)
    return offsets


@onnx_rule("UnravelIndex")
def unravel_index(b: Translator, indices: Tensor, dims: Tensor) -> Tensor:
    rest, coordinates = indices.cast(dtypes.int64), []
    sizes = entries(b, dims, "dims")
    rest = failing_if(b, (rest < 0) | (rest >= product(sizes)), rest)
    for size in reversed(sizes):
        coordinates.append(b.op("Unsqueeze", b.op("Mod", rest, size), [0]))
        rest = rest / size
    return b.op("Concat", *reversed(coordinates), axis=0)
