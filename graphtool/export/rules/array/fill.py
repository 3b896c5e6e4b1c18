"""Ops that repeat a value or a tensor."""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.select import select_v2
from graphtool.export.rules.array.sizes import LAST, Size, along_axis, as_size, rank_of, scalar
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType


def zero(b: Translator, dtype: DType) -> Tensor:
    if dtype.is_object and dtype is not dtypes.string:
        raise Refusal(f"ONNX has no zero of {dtype}")
    return b.constant(b"" if dtype is dtypes.string else 0, dtype)


@onnx_rule("Fill")
def fill(b: Translator, dims: Tensor, value: Tensor) -> Tensor:
    return b.op("Expand", scalar(b, value), b.vector(dims))


@onnx_rule("Empty")
def empty(b: Translator, shape: Tensor, *, dtype: DType) -> Tensor:
    return fill(b, shape, zero(b, dtype))


@onnx_rule("ZerosLike")
def zeros_like(b: Translator, x: Tensor) -> Tensor:
    return fill(b, b.shape(x), zero(b, x.dtype))


@onnx_rule("OnesLike")
def ones_like(b: Translator, x: Tensor) -> Tensor:
    return fill(b, b.shape(x), b.constant(1, x.dtype))


@onnx_rule("Tile")
def tile(b: Translator, x: Tensor, multiples: Tensor) -> Tensor:
    if multiples.value is not None and (multiples.value == 1).all():
        return x
    return b.op("Tile", x, b.vector(multiples))


@onnx_rule("BroadcastTo")
def broadcast_to(b: Translator, x: Tensor, shape: Tensor) -> Tensor:
    if shape.value is not None and not shape.value.all():  # ONNX Runtime drops an Expand from 1 to a constant 0.
        return b.constant(np.empty(shape.value.tolist(), x.dtype.numpy), x.dtype)
    return b.op("Expand", x, b.vector(shape))


@onnx_rule("OneHot")
def one_hot(b: Translator, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int) -> Tensor:
    """ONNX's OneHot would count a negative index from the end, and has kernels for few types."""
    indices = b.op("Unsqueeze", indices.cast(dtypes.int64), [axis])
    classes = along_axis(b, counting(b, as_size(b, depth)), axis, rank_of(b, indices))
    return select_v2(b, indices.equals(classes), on, off)


def filled_rows(b: Translator, count: Size, like: Tensor, value: Tensor) -> Tensor:
    """Return `count` rows of one value, shaped as those of `like`."""
    if like.dims is None:
        return fill(b, b.vector(count, b.op("Slice", b.shape(like), [1], [LAST]).with_dims((None,))), value)
    result = fill(b, b.vector(count, b.shape(like, range(1, len(like.dims)))), value)
    return result.with_dims((count if isinstance(count, int) else None, *like.dims[1:]))
