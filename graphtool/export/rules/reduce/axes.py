"""Reductions over axes, and the positions of extremes."""

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import broadcast_to
from graphtool.export.rules.array.indices import flat_positions, is_never_negative
from graphtool.export.rules.array.sizes import Size, as_tensor, known_axis, product, rank_of, size_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_FEW_FACTORS = 8


def _axes(b: Translator, x: Tensor, indices: Tensor) -> Tensor:
    """Return the axes counted from the front, since ONNX Runtime mishandles the others if `x` is empty."""
    axes = b.vector(indices)
    return axes if is_never_negative(axes) else b.op("Where", axes < 0, axes + rank_of(b, x), axes)


def _count(b: Translator, x: Tensor, axes: Tensor) -> Size:
    """Return how many elements make up each result."""
    if axes.value is not None:
        return product(size_of(b, x, axis) for axis in axes.value.tolist())
    return b.op("ReduceProd", b.op("Gather", b.shape(x), axes), keepdims=0).with_dims(())


def _may_be_zero(count: Size) -> bool:
    return isinstance(count, Tensor) or count == 0


def _by_scattering(b: Translator, x: Tensor, axes: Tensor, keep_dims: bool, reduction: str) -> Tensor:
    """Add or multiply integers in their own type, along any axes."""
    kept = b.reduce("ReduceMax", x, axes, keep_dims=True)
    places = flat_positions(b, b.shape(kept))
    targets = b.op("Reshape", broadcast_to(b, places, b.shape(x)), [-1])
    start = b.op("Expand", b.constant(int(reduction == "mul"), x.dtype), b.vector(b.op("Size", places).with_dims(())))
    flat = b.op("ScatterElements", start, targets, b.op("Reshape", x, [-1]), reduction=reduction)
    return b.op("Reshape", flat, b.shape(kept if keep_dims else b.reduce("ReduceMax", kept, axes)), allowzero=1)


def _integer_sum(b: Translator, x: Tensor, axes: Tensor, keep_dims: bool) -> Tensor:
    """Sum in 64 bits. ONNX Runtime's ReduceSum goes through float64, and saturates where TensorFlow wraps."""
    source = b.node.inputs[0].node
    is_count = source.op == "Cast" and source.signature.input_dtypes[0].base is dtypes.bool_
    if x.dtype.size < 8 or is_count:
        return b.reduce("ReduceSum", x.cast(dtypes.int64), axes, keep_dims=keep_dims)
    x = x.cast(dtypes.int64)
    if axes.value is None or x.dims is None or not all(x.dims[axis] for axis in axes.value):
        return _by_scattering(b, x, axes, keep_dims, "add")
    for axis in sorted(axes.value.tolist(), reverse=True):
        x = b.op("Gather", b.op("CumSum", x, axis), [-1] if keep_dims else -1, axis=axis)
    return x


@onnx_rule("Sum")
def sum_(b: Translator, x: Tensor, indices: Tensor, *, keep_dims: bool) -> Tensor:
    axes = _axes(b, x, indices)
    if x.dtype.is_integer:
        return _integer_sum(b, x, axes, keep_dims)
    return b.reduce("ReduceSum", x, axes, keep_dims=keep_dims)


@onnx_rule("Mean")
def mean(b: Translator, x: Tensor, indices: Tensor, *, keep_dims: bool) -> Tensor:
    axes = _axes(b, x, indices)
    count = _count(b, x, axes)
    if x.dtype.is_integer:
        wide = dtypes.uint64 if x.dtype is dtypes.uint64 else dtypes.int64
        return _integer_sum(b, x, axes, keep_dims).cast(wide) / b.op("Max", as_tensor(b, count), 1).cast(wide)
    if not _may_be_zero(count):
        return b.reduce("ReduceMean", x, axes, keep_dims=keep_dims)
    x = x.cast(dtypes.float32) if x.dtype.size < 4 else x  # The mean of nothing is NaN, but 0 to ONNX Runtime.
    return b.reduce("ReduceSum", x, axes, keep_dims=keep_dims) / as_tensor(b, count).cast(x.dtype)


@onnx_rule("Prod")
def prod(b: Translator, x: Tensor, indices: Tensor, *, keep_dims: bool) -> Tensor:
    axes = _axes(b, x, indices)
    if not x.dtype.is_integer or axes.dims == (0,):
        return b.reduce("ReduceProd", x, axes, keep_dims=keep_dims)
    # ONNX Runtime's ReduceProd goes through float64, and saturates where TensorFlow wraps.
    count = _count(b, x, axes)
    if axes.value is None or axes.value.size > 1 or isinstance(count, Tensor) or not 0 < count <= _FEW_FACTORS:
        return _by_scattering(b, x.cast(dtypes.int64), axes, keep_dims, "mul")
    axis = axes.value.item()
    return as_tensor(b, product(b.op("Gather", x, [at] if keep_dims else at, axis=axis) for at in range(count)))


@onnx_rule("Max", "Min")
def extreme(b: Translator, x: Tensor, indices: Tensor, *, keep_dims: bool, op: str) -> Tensor:
    axes = _axes(b, x, indices)
    result = b.reduce(f"Reduce{op}", x, axes, keep_dims=keep_dims)
    if result is x:
        return x
    if x.dtype.is_floating:  # ONNX Runtime passes over some NaNs. A sum of magnitudes is NaN only if one of them is.
        magnitudes = b.reduce("ReduceL1", x, axes, keep_dims=keep_dims)
        return b.op("Where", b.op("IsNaN", magnitudes), magnitudes, result)
    if x.dtype not in (dtypes.int32, dtypes.int64) and _may_be_zero(count := _count(b, x, axes)):
        limits = np.iinfo(x.dtype.numpy)  # That of nothing would be the limit of the wider type that it is computed in.
        return b.op("Where", as_tensor(b, count) > 0, result, limits.min if op == "Max" else limits.max)
    return result


@onnx_rule("All", "Any")
def logical(b: Translator, x: Tensor, indices: Tensor, *, keep_dims: bool, op: str) -> Tensor:
    reduction = "ReduceMin" if op == "All" else "ReduceMax"
    return b.reduce(reduction, x.cast(dtypes.int32), _axes(b, x, indices), keep_dims=keep_dims) > 0


@onnx_rule("EuclideanNorm")
def euclidean_norm(b: Translator, x: Tensor, indices: Tensor, *, keep_dims: bool) -> Tensor:
    axes = _axes(b, x, indices)
    if x.dtype.is_integer:
        return b.op("Sqrt", _integer_sum(b, x * x, axes, keep_dims).cast(x.dtype).cast(dtypes.float64))
    return b.reduce(
        "ReduceL2", x if axes.value is not None and axes.value.size else b.op("Abs", x), axes, keep_dims=keep_dims
    )


@onnx_rule("ArgMax", "ArgMin")
def arg_extreme(b: Translator, x: Tensor, dimension: Tensor, *, op: str) -> Tensor:
    if x.dtype.is_floating:  # TensorFlow passes over a NaN; ONNX Runtime picks one that comes first.
        x = b.op("Where", b.op("IsNaN", x), -np.inf if op == "ArgMax" else np.inf, x)
    return b.op(op, x, axis=known_axis(dimension, x.rank), keepdims=0)
